//! One live camera: pairs its newest images, and knows why when it cannot.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::camera::{CameraConfig, Capture, Image, Message, Rig, Source, Stream, Synchroniser, TransformTree};
use crate::config::Config;

/// An image topic is silent after this long without a message.
pub const SILENCE: Duration = Duration::from_secs(1);
/// How many unused images of each stream wait for a partner or a transform: half a second at 30 Hz.
const WAITING: usize = 16;

/// A frame waits this long for a transform that it can do without.
const PATIENCE: Duration = Duration::from_millis(250);

/// A name below a camera's or an arm's, which is empty for an only one.
pub fn below(camera: &str, name: &str) -> String {
    if camera.is_empty() { name.into() } else { format!("{camera}/{name}") }
}

pub struct Camera {
    rig: Rig,
    sync: Synchroniser<Image>,
    max_frame_age: Duration,
    /// By stream.
    topics: [String; 2],
    heard: [Option<Instant>; 2],
    /// How far from the node's clock each stream's last stamp was, if too far.
    untimely: [Option<String>; 2],
    /// Why a device that we open ourselves gives no images.
    pub device_fault: Option<String>,
}

impl Camera {
    pub fn new(name: &str, camera: &CameraConfig, config: &Config) -> Result<Self> {
        let mut rig = Rig::new(camera)?;
        (rig.world_frame, rig.wanted) = (Some(config.world_frame.clone()), config.wanted_frames());
        Ok(Self {
            rig,
            sync: Synchroniser::new(config.sync_tolerance, WAITING),
            max_frame_age: config.max_frame_age,
            topics: Stream::BOTH.map(|stream| below(name, stream.image_topic(camera.source == Source::Compressed))),
            heard: [None; 2],
            untimely: [None, None],
            device_fault: (camera.source == Source::Realsense).then(|| "RealSense: no frames are arriving".into()),
        })
    }

    /// Drops the waiting images, as when time has jumped back.
    pub fn restart(&mut self) {
        self.sync.restart();
    }

    /// Looks this frame up too from now on, where it can.
    pub fn want(&mut self, frame: &str) {
        self.rig.wanted.optional.insert(frame.into());
    }

    /// Takes in an image, a calibration, or why a device has none.
    pub fn hear(&mut self, message: Result<Message, String>, now: Duration) {
        match message {
            Ok(Message::Image(stream, image)) => self.add_image(stream, image, now),
            Ok(Message::Info(stream, info)) => self.rig.add_info(stream, &info),
            Ok(Message::Transforms { .. }) => {}
            Err(cause) => self.device_fault = Some(cause),
        }
    }

    fn add_image(&mut self, stream: Stream, image: Image, now: Duration) {
        let stamp = image.header.stamp;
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
        let topic = &self.topics[stream as usize];
        (gap > self.max_frame_age).then(|| {
            format!("{topic} is stamped {gap:.1?} {side} the node's clock, past max_frame_age (is use_sim_time right?)")
        })
    }

    /// The newest pair that has its calibration and its transforms, or why the waiting pairs lack them.
    pub fn capture(&mut self, tree: &TransformTree, now: Duration) -> Result<Option<Capture>, String> {
        let pair = self.sync.take(|colour, depth| {
            let mut geometry = self.rig.geometry(tree, &colour.header, &depth.header)?;
            geometry.awaited.take().filter(|_| now < colour.header.stamp + PATIENCE).map_or(Ok(geometry), Err)
        })?;
        Ok(pair.map(|(colour, depth, geometry)| Capture { colour, depth, geometry }))
    }

    /// What is wrong with the images themselves, if anything.
    pub fn fault(&self) -> Option<String> {
        let is_silent = |(_, heard): &(_, Option<Instant>)| heard.is_none_or(|heard| heard.elapsed() > SILENCE);
        let silent: Vec<_> = self.topics.iter().zip(self.heard).filter(is_silent).map(|(topic, _)| &**topic).collect();
        if !silent.is_empty() {
            return self
                .device_fault
                .clone()
                .or_else(|| Some(format!("nothing is arriving on {}", silent.join(" or "))));
        }
        let skewed = || {
            self.sync
                .skew()
                .map(|skew| format!("colour and depth stamps have a skew of {skew:.0?}, past sync_tolerance"))
        };
        self.untimely.iter().flatten().next().cloned().or_else(skewed)
    }
}
