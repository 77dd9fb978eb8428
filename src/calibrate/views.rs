//! Collects one view of the marker for each place that the arm stops at.

use std::collections::VecDeque;

use anyhow::{Result, anyhow, ensure};
use image::DynamicImage;
use nalgebra::Isometry3;

use super::{Sighting, sight};
use crate::camera::{Image, Intrinsics, Message, Rig, Stream, TransformTree};

/// Metres and radians within which the arm has not moved, and beyond which it is at a new place.
const STILL: [f64; 2] = [0.0005, 0.001];
const NEW_PLACE: [f64; 2] = [0.02, 0.05];
/// A camera's stamps may be late, so the arm must have stood for this many images.
const STILL_IMAGES: usize = 4;
/// With this many views from a standing arm, the others are not used.
const ENOUGH_STILL: usize = 8;
/// More views add nothing but time.
const MAX_VIEWS: usize = 200;
/// How many images wait for their transform.
const WAITING: usize = 30;

/// The marker and the arm at one moment.
#[derive(Clone, Debug)]
pub struct View {
    /// The image's path or stamp.
    pub name: String,
    /// The tool's pose in the arm's base frame.
    pub tool: Isometry3<f64>,
    /// The marker.
    pub sighting: Sighting,
}

/// The views so far.
pub struct Views {
    /// The base and the tool.
    frames: [String; 2],
    rig: Rig,
    tree: TransformTree,
    waiting: VecDeque<Image>,
    /// The arm's last pose, and for how many images it has had it.
    standing: Option<(Isometry3<f64>, usize)>,
    still: Vec<View>,
    passing: Vec<View>,
    /// The frame of the images, once one has been used.
    pub optical_frame: Option<String>,
    /// Why the last image gave no view.
    pub trouble: String,
}

fn is_within(a: &Isometry3<f64>, b: &Isometry3<f64>, [metres, radians]: [f64; 2]) -> bool {
    (a.translation.vector - b.translation.vector).norm() < metres && a.rotation.angle_to(&b.rotation) < radians
}

impl Views {
    /// For an arm with these frames in tf.
    pub fn new(rig: Rig, base_frame: &str, tool_frame: &str) -> Self {
        Self {
            frames: [base_frame.into(), tool_frame.into()],
            rig,
            tree: TransformTree::lasting(),
            waiting: VecDeque::new(),
            standing: None,
            still: Vec::new(),
            passing: Vec::new(),
            optical_frame: None,
            trouble: "no colour image has arrived".into(),
        }
    }

    /// How many views of a standing arm there are.
    pub fn still_count(&self) -> usize {
        self.still.len()
    }

    /// Takes in a message of the camera or of tf.
    pub fn add_message(&mut self, message: Message) {
        match message {
            Message::Image(Stream::Colour, image) => self.waiting.push_back(image),
            Message::Image(..) => {}
            Message::Info(stream, info) => self.rig.add_info(stream, &info),
            Message::Transforms { transforms, is_static } => {
                for one in &transforms {
                    self.tree.add(one, is_static, one.header.stamp).unwrap_or_else(|cause| self.trouble = cause);
                }
            }
        }
        while let Some(image) = self.waiting.pop_front() {
            if let Err(cause) = self.add_posed(&image) {
                self.trouble = cause;
                if self.waiting.len() < WAITING
                    && self.waiting.back().is_none_or(|newest| self.tool_at(newest).is_err())
                {
                    return self.waiting.push_front(image);
                }
            }
        }
    }

    fn tool_at(&self, image: &Image) -> Result<Isometry3<f64>, String> {
        self.tree.lookup(&self.frames[0], &self.frames[1], image.header.stamp)
    }

    /// An error means that the image's transform or calibration has not come yet.
    fn add_posed(&mut self, image: &Image) -> Result<(), String> {
        let (tool, camera) = (self.tool_at(image)?, self.rig.intrinsics(Stream::Colour)?.clone());
        self.tree.advance_to(image.header.stamp);
        self.optical_frame = Some(self.rig.optical_frame(&image.header).into());
        let (name, decode) = (format!("{:.3}", image.header.stamp.as_secs_f64()), || Ok(image.pixels.colour()?.into()));
        self.add(&name, tool, &camera, decode).unwrap_or_else(|error| self.trouble = error.to_string());
        Ok(())
    }

    /// Takes in an image, which is decoded only if the arm is at a new place.
    pub fn add(
        &mut self,
        name: &str,
        tool: Isometry3<f64>,
        camera: &Intrinsics,
        decode: impl FnOnce() -> Result<DynamicImage>,
    ) -> Result<()> {
        let before = self.standing.filter(|(pose, _)| is_within(pose, &tool, STILL));
        let (_, images) = *self.standing.insert(before.map_or((tool, 1), |(pose, images)| (pose, images + 1)));
        let views = if images >= STILL_IMAGES { &mut self.still } else { &mut self.passing };
        // A place without the marker is tried again now and then.
        let is_due = images == 1 || images % (3 * STILL_IMAGES) == STILL_IMAGES;
        if is_due && views.len() < MAX_VIEWS && !views.iter().any(|view| is_within(&view.tool, &tool, NEW_PLACE)) {
            let image = decode()?.into_luma8();
            camera.check_size("colour", image.dimensions()).map_err(|error| anyhow!("{name}: {error}"))?;
            match sight(&image, camera) {
                Some(sighting) => views.push(View { name: name.into(), tool, sighting }),
                None => self.trouble = format!("the whole marker is not to be seen in {name}"),
            }
        }
        Ok(())
    }

    /// The views to solve from.
    pub fn finish(self) -> Result<Vec<View>> {
        ensure!(!self.still.is_empty() || !self.passing.is_empty(), "there is no view of the marker: {}", self.trouble);
        Ok(if self.still.len() >= ENOUGH_STILL.min(self.passing.len()) { self.still } else { self.passing })
    }
}
