//! Depth images, and their registration to another camera.

use image::{ImageBuffer, Luma};
use nalgebra::{Isometry3, Point3};

use super::{FrameError, Intrinsics, RawImage};

/// One depth pixel covers at most this many colour pixels each way; a point at the lens would cover them all.
const MAX_SPLAT: f64 = 16.0;

/// In metres. Drivers mark "too near" and "too far" with values outside this.
const MEASURABLE: std::ops::Range<f32> = 0.005..1000.0;

/// Metres along the optical axis, for each pixel.
#[derive(Clone, Debug, PartialEq)]
pub struct DepthImage {
    size: (u32, u32),
    /// Zero where there is no measurement.
    metres: Vec<f32>,
}

impl DepthImage {
    /// Takes the values row by row. Zero, NaN and impossible ones are no measurement (REP 117).
    pub fn new(size: (u32, u32), mut metres: Vec<f32>) -> Result<Self, FrameError> {
        if metres.len() as u64 != u64::from(size.0) * u64::from(size.1) {
            return Err(FrameError::Pixels(format!(
                "{} depth values do not fill {}x{} pixels",
                metres.len(),
                size.0,
                size.1
            )));
        }
        metres.iter_mut().for_each(|value| *value = if MEASURABLE.contains(value) { *value } else { 0.0 });
        Ok(Self { size, metres })
    }

    /// From an image of millimetres.
    pub fn from_millimetres(image: &ImageBuffer<Luma<u16>, Vec<u16>>) -> Result<Self, FrameError> {
        Self::new(
            image.dimensions(),
            image.iter().map(|&value| Self::from_units(value, RawImage::MILLIMETRE)).collect(),
        )
    }

    /// The metres that a 16-bit value stands for. Cameras write the largest for "too far".
    pub(super) fn from_units(value: u16, unit: f32) -> f32 {
        if value == u16::MAX { 0.0 } else { f32::from(value) * unit }
    }

    /// As a `32FC1` image, in which no measurement is NaN (REP 117).
    pub fn to_raw(&self) -> RawImage {
        let bytes = self.metres.iter().flat_map(|&metres| if metres > 0.0 { metres } else { f32::NAN }.to_le_bytes());
        RawImage::packed(self.size, "32FC1", bytes.collect())
    }

    /// Width and height.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// Row by row, with zero where there is no measurement.
    pub fn metres(&self) -> &[f32] {
        &self.metres
    }

    /// The measurement in the pixel that holds this point, if there is one.
    #[inline]
    pub fn at(&self, [u, v]: [f64; 2]) -> Option<f64> {
        let is_inside = (0.0..f64::from(self.size.0)).contains(&u) && (0.0..f64::from(self.size.1)).contains(&v);
        is_inside
            .then(|| f64::from(self.metres[v as usize * self.size.0 as usize + u as usize]))
            .filter(|&metres| metres > 0.0)
    }

    /// Whether no pixel has a measurement.
    pub fn is_empty(&self) -> bool {
        self.metres.iter().all(|&metres| metres == 0.0)
    }

    /// The same surfaces as the `colour` camera sees them. The nearest wins where several land on one pixel.
    pub fn registered(
        &self,
        own: &Intrinsics,
        to_colour: &Isometry3<f64>,
        colour: &Intrinsics,
    ) -> Result<Self, FrameError> {
        own.check_size("depth", self.size)?;
        let (width, height) = (colour.size().0 as usize, colour.size().1 as usize);
        let mut metres = vec![0f32; width * height];
        // A depth pixel's footprint, a little enlarged so that rounding leaves no seams.
        let half_side = (0.55 * colour.focal() / own.focal()).min(MAX_SPLAT / 2.0);
        let (rotation, shift) = (to_colour.rotation.to_rotation_matrix(), to_colour.translation.vector);
        for (row, depths) in self.metres.chunks(self.size.0 as usize).enumerate() {
            for (column, &depth) in depths.iter().enumerate().filter(|&(_, &depth)| depth > 0.0) {
                let point = Point3::from(
                    rotation * own.ray([column as f64 + 0.5, row as f64 + 0.5]) * f64::from(depth) + shift,
                );
                let Some([u, v]) = colour.project(&point) else { continue };
                let covered = |centre: f64, length: usize| {
                    ((centre - half_side + 0.5) as usize).min(length)..((centre + half_side + 0.5) as usize).min(length)
                };
                for y in covered(v, height) {
                    for nearest in &mut metres[y * width..][covered(u, width)] {
                        if *nearest == 0.0 || (point.z as f32) < *nearest {
                            *nearest = point.z as f32;
                        }
                    }
                }
            }
        }
        Ok(Self { size: colour.size(), metres })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Ball, camera, depth_of};

    #[test]
    fn depth_from_a_coarser_camera_to_one_side_lands_on_the_colour_pixels() {
        let own = Intrinsics::new((424, 240), &[300.0, 0.0, 211.5, 0.0, 300.0, 119.5, 0.0, 0.0, 1.0], "", &[]).unwrap();
        let to_colour = Isometry3::new([0.015, 0.0, 0.002].into(), [0.0, 0.01, 0.0].into());
        let ball = Ball { centre: Point3::new(0.05, 0.02, 0.5), radius: 0.04 };
        let seen = depth_of(&own, &[Ball { centre: to_colour.inverse() * ball.centre, ..ball }]);
        let (registered, wanted) =
            (seen.registered(&own, &to_colour, &camera()).unwrap(), depth_of(&camera(), &[ball]));
        let pixels = (200..330).flat_map(|v| (310..450).map(move |u| [f64::from(u), f64::from(v)]));
        let wrong =
            pixels.filter(|&at| registered.at(at).is_none_or(|depth| (depth - wanted.at(at).unwrap()).abs() > 0.004));
        // Only the rim, and the wall that the ball hid from the depth camera.
        assert!(wrong.count() < 130 * 140 / 10);
    }
}
