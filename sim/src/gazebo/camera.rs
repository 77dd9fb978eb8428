//! Gazebo's RGB-D camera, with a real one's errors.

use anyhow::{Context, Result};
use image::RgbImage;
use rand::RngExt;
use tomatobot::camera::Intrinsics;

use super::Gazebo;
use crate::render::{Millimetres, WALL};
use crate::stereo;

const SIZE: (u32, u32) = (640, 480);
/// Of each colour value, in grey levels.
const GRAIN: i16 = 3;

/// A pinhole camera with this focal length in pixels.
#[derive(Clone, Copy)]
pub struct Camera(pub f64);

pub struct Picture {
    pub colour: RgbImage,
    pub depth: Millimetres,
}

impl Camera {
    /// The trolley's.
    pub const WIDE: Self = Self(crate::greenhouse::EYE_FOCAL);

    /// Gazebo's own calibration has the centre half a pixel off.
    pub fn matrix(self) -> Vec<f64> {
        vec![self.0, 0.0, f64::from(SIZE.0 - 1) / 2.0, 0.0, self.0, f64::from(SIZE.1 - 1) / 2.0, 0.0, 0.0, 1.0]
    }

    pub fn intrinsics(self) -> Result<Intrinsics> {
        Ok(Intrinsics::new(SIZE, &self.matrix(), "plumb_bob", &[])?)
    }

    /// The sensor, for a link that is its optical frame. Gazebo's cameras look along x.
    pub fn sdf(self) -> String {
        let (width, height, quarter) = (SIZE.0, SIZE.1, std::f64::consts::FRAC_PI_2);
        let field = 2.0 * (f64::from(width) / 2.0 / self.0).atan();
        format!(
            r#"<sensor name="camera" type="rgbd_camera"><topic>camera</topic><pose>0 0 0 0 -{quarter} {quarter}</pose>
            <camera><triggered>true</triggered><trigger_topic>/camera/trigger</trigger_topic><horizontal_fov>{field}</horizontal_fov>
            <image><width>{width}</width><height>{height}</height><anti_aliasing>0</anti_aliasing></image>
            <clip><near>0.08</near><far>6</far></clip></camera></sensor>"#
        )
    }

    /// A model called `camera` that is nothing else.
    pub fn alone(self) -> String {
        format!(r#"<model name="camera"><static>true</static><link name="optical">{}</link></model>"#, self.sdf())
    }

    pub fn take(self, gazebo: &mut Gazebo, rng: &mut impl RngExt) -> Result<Picture> {
        let [colour, depth] = gazebo.render()?;
        let sharp = RgbImage::from_raw(SIZE.0, SIZE.1, colour.data).context("Gazebo's image has another size")?;
        // A lens softens the edges that a renderer leaves jagged.
        let mut colour = image::imageops::blur(&sharp, 0.6);
        colour
            .iter_mut()
            .for_each(|value| *value = (i16::from(*value) + rng.random_range(-GRAIN..=GRAIN)).clamp(0, 255) as u8);
        let metres =
            depth.data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).clamp(0.08, 2.0 * WALL as f32));
        Ok(Picture { depth: stereo::measure(&metres.collect::<Vec<_>>(), &colour, self.0 as f32, 2, rng), colour })
    }
}
