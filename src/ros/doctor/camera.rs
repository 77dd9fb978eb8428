//! One camera's topics, images and transforms.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use nalgebra::Vector3;

use super::findings::Findings;
use super::graph::Graph;
use crate::camera::{CameraConfig, Capture, Message, Pixels, Registrar, Source, Stream, TransformTree};
use crate::config::Config;
use crate::ros::camera::{Camera, below};

/// A camera with fewer frames a second is at times taken for blind.
const MIN_RATE: f64 = 2.0;
const MAX_LOST: f64 = 0.2;
/// An optical axis that is nearer to straight up than this cosine is more likely a body frame's z.
const UPWARD: f64 = 0.8;

pub struct Examination {
    name: String,
    source: Source,
    camera: Camera,
    /// By stream: the stamps, the last image's encoding, and whether a calibration has come.
    stamps: [BTreeSet<Duration>; 2],
    encodings: [String; 2],
    has_info: [bool; 2],
    capture: Option<Capture>,
    /// Why a pair of images last had to wait.
    lack: Option<String>,
}

impl Examination {
    pub fn new(name: &str, camera: &CameraConfig, config: &Config) -> Result<Self> {
        let (stamps, encodings, has_info, capture, lack) = Default::default();
        let (source, camera) = (camera.source, Camera::new(name, camera, config)?);
        Ok(Self { name: name.into(), source, camera, stamps, encodings, has_info, capture, lack })
    }

    pub fn hear(&mut self, message: Result<Message, String>, now: Duration) {
        match &message {
            Ok(Message::Image(stream, image)) => {
                self.stamps[*stream as usize].insert(image.header.stamp);
                self.encodings[*stream as usize].clone_from(match &image.pixels {
                    Pixels::Raw(raw) => &raw.encoding,
                    Pixels::Compressed(compressed) => &compressed.format,
                });
            }
            Ok(Message::Info(stream, _)) => self.has_info[*stream as usize] = true,
            _ => {}
        }
        self.camera.hear(message, now);
    }

    pub fn try_capture(&mut self, tree: &TransformTree, now: Duration) {
        match self.camera.capture(tree, now) {
            Ok(None) => {}
            Ok(capture) => self.capture = capture,
            Err(cause) => self.lack = Some(cause),
        }
    }

    pub fn report(&self, graph: &Graph, config: &Config, findings: &mut Findings) {
        let part = &below(&self.name, "camera");
        if let Some(fault) = self.camera.device_fault.as_ref().filter(|_| self.stamps[0].is_empty()) {
            return findings.problem(
                part,
                fault,
                "plug it into USB 3, and stop whatever else has it open, as the node may",
            );
        }
        let heard = Stream::BOTH.map(|stream| self.report_stream(part, stream, graph, findings));
        let clocks =
            "synchronise the hosts' clocks and the driver's two streams, or set use_sim_time or sync_tolerance";
        match (self.camera.fault(), &self.capture, &self.lack) {
            _ if heard != [true; 2] => {}
            (Some(fault), ..) => findings.problem(part, fault, clocks),
            (_, Some(capture), _) => report_frame(part, capture, config, findings),
            (.., Some(lack)) if lack.contains("not calibrated") => findings.problem(
                part,
                lack,
                "calibrate the camera, and give its driver the file, or name it in camera.intrinsics",
            ),
            (.., Some(lack)) => {
                let mend = "publish each frame from one parent (robot_state_publisher, odometry), or set world_frame or camera.hand_eye";
                findings.problem("tf", lack, mend)
            }
            _ => findings.problem(part, "no colour image had a depth image of its time", clocks),
        }
    }

    /// Says whether its images and calibration have come.
    fn report_stream(&self, part: &str, stream: Stream, graph: &Graph, findings: &mut Findings) -> bool {
        let (is_compressed, stamps) = (self.source == Source::Compressed, &self.stamps[stream as usize]);
        let [topic, info] =
            [stream.image_topic(is_compressed), stream.info_topic()].map(|topic| below(&self.name, topic));
        let has_info = self.has_info[stream as usize] || self.capture.is_some();
        if !has_info {
            graph.explain_silence(part, &info, "CameraInfo", findings);
        }
        if stamps.is_empty() {
            graph.explain_silence(part, &topic, if is_compressed { "CompressedImage" } else { "Image" }, findings);
            return false;
        }
        let mut gaps: Vec<_> =
            stamps.iter().zip(stamps.iter().skip(1)).map(|(one, next)| (*next - *one).as_secs_f64()).collect();
        gaps.sort_by(f64::total_cmp);
        let rate = gaps.len() as f64 / gaps.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let reliability = if graph.is_best_effort(&topic) { "best effort" } else { "reliable" };
        let source = if self.source == Source::Realsense {
            "RealSense".into()
        } else {
            format!("{} ({reliability})", graph.resolve(&topic))
        };
        let line = format!("{source}: {} at {rate:.1} Hz", self.encodings[stream as usize]);
        // The short gaps show the rate that the camera really has.
        let lost = gaps.get(gaps.len() / 4).map_or(0.0, |usual| 1.0 - usual * rate);
        if rate < MIN_RATE {
            findings.warning(
                part,
                line,
                format!("have the driver send {MIN_RATE} frames a second or more, each with its own stamp"),
            );
        } else {
            findings.ok(part, line);
        }
        if lost > MAX_LOST {
            graph.explain_losses(part, &topic, lost, findings);
        }
        has_info
    }
}

fn report_frame(part: &str, capture: &Capture, config: &Config, findings: &mut Findings) {
    let frame = match capture.frame(&mut Registrar::default()) {
        Ok(frame) => frame,
        Err(cause) => {
            return findings.problem(
                part,
                cause,
                "set the driver's format, or remap each image and its own camera_info",
            );
        }
    };
    let (camera, skew) = (frame.intrinsics(), capture.colour.header.stamp.abs_diff(capture.depth.header.stamp));
    match frame.blindness() {
        Some(cause) => findings.problem(part, cause, "check the lens, the light and the distance to the plants"),
        None => {
            let ((width, height), focal) = (camera.size(), camera.focal());
            findings.ok(part, format!("{width}x{height}, a focal length of {focal:.0} pixels, stamps {skew:.0?} apart"))
        }
    }
    let (optical, world) = (&capture.geometry.optical_frame, &config.world_frame);
    let mend = "if it is a body frame, with x forward, name the one with z forward and y down in camera.optical_frame";
    match ((frame.pose() * Vector3::z()).z > UPWARD && optical != world, optical.contains("optical")) {
        (true, false) => {
            findings.problem("tf", format!("the z of {optical} points up, so it is no optical frame"), mend)
        }
        (true, true) => findings.warning("tf", format!("the z of {optical} points up"), mend),
        (false, false) => findings.warning("tf", format!("{optical} is not named as an optical frame"), mend),
        (false, true) => findings.ok("tf", format!("{world} to {optical}")),
    }
    let lacks = |frame: &str| capture.geometry.frames.pose(Some(frame)).is_none();
    if lacks(&config.trolley.frame) {
        let what = format!("there is no {}, so the trolley's motion is judged by the camera's", config.trolley.frame);
        findings.warning("tf", what, "publish it, or set trolley.frame");
    }
    if config.sprays() && lacks(&config.journal.frame) {
        let what = format!("there is no {}, so nothing is sprayed", config.journal.frame);
        findings.problem("tf", what, "start localisation, or set journal.frame to a frame that outlasts a restart");
    }
}
