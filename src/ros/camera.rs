//! Turns the camera's four topics into frames, and knows why when it cannot.

use std::time::{Duration, Instant};

use nalgebra::Isometry3;
use r2r::sensor_msgs::msg::{CameraInfo, Image};

use super::messages::duration;
use super::tf::TransformTree;
use crate::camera::{FrameError, Intrinsics, RawImage, RgbdFrame, Synchroniser};
use crate::config::Config;

/// An image topic is silent after this long without a message.
pub const SILENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum Stream {
    Colour,
    Depth,
}

impl Stream {
    pub fn image_topic(self) -> &'static str {
        ["color/image_raw", "depth/image_raw"][self as usize]
    }

    pub fn info_topic(self) -> &'static str {
        ["color/camera_info", "depth/camera_info"][self as usize]
    }
}

/// A pair of images with all that is needed to make a frame of them, which the worker does.
pub struct Capture {
    colour: Image,
    depth: Image,
    pub geometry: Geometry,
}

pub struct Geometry {
    pub optical_frame: String,
    intrinsics: Intrinsics,
    /// The depth camera and its place in the colour frame, unless depth is aligned already.
    unaligned: Option<(Intrinsics, Isometry3<f64>)>,
    pose: Isometry3<f64>,
    pub to_workspace: Isometry3<f64>,
}

fn raw(image: &Image) -> RawImage<'_> {
    RawImage {
        size: (image.width, image.height),
        encoding: &image.encoding,
        big_endian: image.is_bigendian != 0,
        step: image.step,
        data: &image.data,
    }
}

impl Capture {
    pub fn frame(&self) -> Result<RgbdFrame, FrameError> {
        let Geometry { intrinsics, unaligned, pose, .. } = &self.geometry;
        let (colour, mut depth) = (raw(&self.colour).colour()?, raw(&self.depth).depth()?);
        if let Some((own, to_colour)) = unaligned {
            // Checked first, as registering takes the memory that the calibration asks for.
            intrinsics.check_size("colour", colour.dimensions())?;
            depth = depth.registered(own, to_colour, intrinsics)?;
        }
        RgbdFrame::new(duration(&self.colour.header.stamp), colour, depth, intrinsics.clone(), *pose)
    }
}

pub struct Camera {
    config: Config,
    sync: Synchroniser<Image>,
    /// By stream.
    intrinsics: [Option<Result<Intrinsics, FrameError>>; 2],
    heard: [Option<Instant>; 2],
    /// How far from the node's clock each stream's last stamp was, if too far.
    untimely: [Option<String>; 2],
}

impl Camera {
    pub fn new(config: &Config) -> Self {
        let sync = Synchroniser::new(config.sync_tolerance);
        Self { config: config.clone(), sync, intrinsics: [None, None], heard: [None; 2], untimely: [None, None] }
    }

    /// Drops the waiting images, as when time has jumped back.
    pub fn restart(&mut self) {
        self.sync = Synchroniser::new(self.config.sync_tolerance);
    }

    pub fn add_info(&mut self, stream: Stream, info: &CameraInfo) {
        self.intrinsics[stream as usize] =
            Some(Intrinsics::new((info.width, info.height), &info.k, &info.distortion_model, &info.d));
    }

    pub fn add_image(&mut self, stream: Stream, image: Image, now: Duration) {
        let stamp = duration(&image.header.stamp);
        self.heard[stream as usize] = Some(Instant::now());
        self.untimely[stream as usize] = self.untimely(stream, stamp, now);
        match stream {
            _ if self.untimely[stream as usize].is_some() => {}
            Stream::Colour => self.sync.add_colour(stamp, image),
            Stream::Depth => self.sync.add_depth(stamp, image),
        }
    }

    fn untimely(&self, stream: Stream, stamp: Duration, now: Duration) -> Option<String> {
        let (gap, side) = (stamp.abs_diff(now), if stamp < now { "behind" } else { "ahead of" });
        (gap > self.config.max_frame_age).then(|| {
            format!(
                "{} is stamped {gap:.1?} {side} the node's clock, past max_frame_age (is use_sim_time right?)",
                stream.image_topic()
            )
        })
    }

    /// The newest pair that has its calibration and its transforms, or why the waiting pairs lack them.
    pub fn capture(&mut self, tree: &TransformTree) -> Result<Option<Capture>, String> {
        let Self { config, sync, intrinsics, .. } = self;
        let calibration = |stream: Stream| match &intrinsics[stream as usize] {
            Some(known) => known.as_ref().map_err(|error| format!("{}: {error}", stream.info_topic())),
            None => Err(format!("nothing has arrived on {}", stream.info_topic())),
        };
        let pair = sync.take(|stamp, colour, depth| {
            let (intrinsics, of_depth) = (calibration(Stream::Colour)?, calibration(Stream::Depth)?);
            let optical_frame = config.optical_frame.as_ref().unwrap_or(&colour.header.frame_id);
            let to_colour = match &depth.header.frame_id {
                same if *same == colour.header.frame_id => Isometry3::identity(),
                own => tree.lookup(optical_frame, own, stamp)?,
            };
            let is_aligned = of_depth == intrinsics && to_colour == Isometry3::identity();
            let workspace_frame = config.workspace.as_ref().and_then(|workspace| workspace.frame.as_ref());
            Ok::<_, String>(Geometry {
                optical_frame: optical_frame.clone(),
                intrinsics: intrinsics.clone(),
                unaligned: (!is_aligned).then(|| (of_depth.clone(), to_colour)),
                pose: tree.lookup(&config.world_frame, optical_frame, stamp)?,
                to_workspace: tree.lookup(
                    workspace_frame.unwrap_or(&config.world_frame),
                    &config.world_frame,
                    stamp,
                )?,
            })
        })?;
        Ok(pair.map(|(colour, depth, geometry)| Capture { colour, depth, geometry }))
    }

    /// What is wrong with the images themselves, if anything.
    pub fn fault(&self) -> Option<String> {
        let is_silent = |stream: &Stream| self.heard[*stream as usize].is_none_or(|heard| heard.elapsed() > SILENCE);
        let silent: Vec<_> =
            [Stream::Colour, Stream::Depth].into_iter().filter(is_silent).map(Stream::image_topic).collect();
        if !silent.is_empty() {
            return Some(format!("nothing is arriving on {}", silent.join(" or ")));
        }
        let skewed = || {
            self.sync
                .skew()
                .map(|skew| format!("colour and depth stamps have a skew of {skew:.0?}, past sync_tolerance"))
        };
        self.untimely.iter().flatten().next().cloned().or_else(skewed)
    }
}
