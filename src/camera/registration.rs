//! Depth as another camera sees it.

use nalgebra::{Isometry3, Point3};

use super::{DepthImage, FrameError, Intrinsics};

/// One depth pixel covers at most this many colour pixels each way.
const MAX_SPLAT: f64 = 16.0;

/// From the depth camera's frame to the colour camera's pixels, but for its lens. The GPU's kernel reads it too.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Projection {
    pub size: [u32; 2],
    /// Row by row.
    pose: [[f32; 4]; 3],
    focal: [f32; 2],
    centre: [f32; 2],
    /// Of a depth pixel's footprint, a little enlarged so that rounding leaves no seams.
    half_side: f32,
}

impl Projection {
    pub fn new(own: &Intrinsics, to_colour: &Isometry3<f64>, colour: &Intrinsics) -> Self {
        let (pose, [focal, centre]) = (to_colour.to_matrix().cast::<f32>(), colour.pinhole());
        let half_side = (0.55 * colour.focal() / own.focal()).min(MAX_SPLAT / 2.0) as f32;
        let pose = std::array::from_fn(|row| std::array::from_fn(|column| pose[(row, column)]));
        Self { size: colour.size().into(), pose, focal, centre, half_side }
    }

    #[inline]
    fn point(&self, [right, down]: [f32; 2], depth: f32) -> [f32; 3] {
        let along = |row: [f32; 4]| (row[0] * right + row[1] * down + row[2]) * depth + row[3];
        [along(self.pose[0]), along(self.pose[1]), along(self.pose[2])]
    }

    /// The nearest boundary between pixels. Unlike a cast, this takes a few vector instructions.
    #[inline]
    fn edge(&self, axis: usize, at: f32) -> u32 {
        const WHOLE_NUMBERS: f32 = 8_388_608.0;
        let (at, length) = (if at > 0.0 { at } else { 0.0 }, self.size[axis] as f32);
        ((if at < length { at } else { length }) + WHOLE_NUMBERS).to_bits() - WHOLE_NUMBERS.to_bits()
    }
}

/// Registers depth images, and keeps the rays of their cameras.
#[derive(Default)]
pub struct Registrar {
    /// Whether to use the GPU, for the lenses that its kernel knows.
    pub uses_gpu: bool,
    cameras: Vec<Known>,
}

struct Known {
    intrinsics: Intrinsics,
    rays: Vec<f32>,
    /// There once the GPU has agreed with the CPU on a frame of this camera.
    #[cfg(feature = "cuda")]
    uploaded: Option<cudarc::driver::CudaSlice<f32>>,
}

impl Registrar {
    /// How many cameras it keeps.
    const CAMERAS: usize = 8;

    /// The same surfaces as the `colour` camera sees them. The nearest wins where several land on one pixel.
    pub fn register(
        &mut self,
        depth: &DepthImage,
        own: &Intrinsics,
        to_colour: &Isometry3<f64>,
        colour: &Intrinsics,
    ) -> Result<DepthImage, FrameError> {
        own.check_size("depth", depth.size())?;
        let index = self.cameras.iter().position(|known| known.intrinsics == *own).unwrap_or_else(|| {
            self.cameras.truncate(Self::CAMERAS - 1);
            let known = Known {
                intrinsics: own.clone(),
                rays: own.all_rays(),
                #[cfg(feature = "cuda")]
                uploaded: None,
            };
            self.cameras.insert(0, known);
            0
        });
        let (known, projection) = (&mut self.cameras[index], Projection::new(own, to_colour, colour));
        #[cfg(feature = "cuda")]
        if let Some(lens) = colour.polynomial().filter(|_| self.uses_gpu) {
            let registered = known.on_gpu(depth, projection, lens, colour);
            return registered
                .map_err(|error| FrameError::Pixels(format!("cannot register depth on the GPU: {error}")));
        }
        known.on_cpu(depth, projection, colour)
    }
}

impl Known {
    #[cfg(feature = "cuda")]
    fn on_gpu(
        &mut self,
        depth: &DepthImage,
        to: Projection,
        lens: [f32; 8],
        colour: &Intrinsics,
    ) -> anyhow::Result<DepthImage> {
        let (gpu, is_proven) = (crate::gpu::Gpu::first()?, self.uploaded.is_some());
        let rays = self.uploaded.take().map_or_else(|| gpu.upload(&self.rays), Ok)?;
        let registered = DepthImage::new(colour.size(), gpu.register(depth.metres(), &rays, to, lens)?)?;
        anyhow::ensure!(
            is_proven || registered.agrees_with(&self.on_cpu(depth, to, colour)?),
            "it differs from the CPU"
        );
        self.uploaded = (is_proven || !registered.is_empty()).then_some(rays);
        Ok(registered)
    }

    fn on_cpu(&self, depth: &DepthImage, to: Projection, colour: &Intrinsics) -> Result<DepthImage, FrameError> {
        let (width, (rights, downs)) = (depth.size().0 as usize, self.rays.split_at(self.rays.len() / 2));
        let (mut metres, mut row) = (vec![0f32; to.size[0] as usize * to.size[1] as usize], Row::new(width));
        let is_pinhole = colour.polynomial() == Some([0.0; 8]);
        for ((depths, rights), downs) in depth.metres().chunks(width).zip(rights.chunks(width)).zip(downs.chunks(width))
        {
            if is_pinhole {
                row.land(&to, [rights, downs, depths], |[x, y, z]| {
                    [x / z * to.focal[0] + to.centre[0], y / z * to.focal[1] + to.centre[1]]
                });
            } else {
                row.land(&to, [rights, downs, depths], |point| {
                    colour.project(&Point3::from(point).cast()).map_or([f32::MIN; 2], |[u, v]| [u as f32, v as f32])
                });
            }
            match (2.0 * to.half_side).ceil() as usize {
                ..=2 => row.paint(2, &mut metres, to.size[0]),
                3 => row.paint(3, &mut metres, to.size[0]),
                side => row.paint(side, &mut metres, to.size[0]),
            }
        }
        DepthImage::new(colour.size(), metres)
    }
}

/// Where each pixel of one row of depth lands: its first and last boundaries across and down, and its new depth.
struct Row {
    edges: [Vec<u32>; 4],
    depths: Vec<f32>,
}

impl Row {
    fn new(width: usize) -> Self {
        Self { edges: std::array::from_fn(|_| vec![0; width]), depths: vec![0.0; width] }
    }

    /// Has no branch, so that it is vectorised.
    #[inline]
    fn land(&mut self, to: &Projection, given: [&[f32]; 3], project: impl Fn([f32; 3]) -> [f32; 2]) {
        let ([left, right, top, bottom], to) = (&mut self.edges, *to);
        let outputs = left.iter_mut().zip(right).zip(top.iter_mut().zip(bottom)).zip(&mut self.depths);
        for ((((left, right), (top, bottom)), z), ((&x, &y), &depth)) in
            outputs.zip(given[0].iter().zip(given[1]).zip(given[2]))
        {
            let point = to.point([x, y], depth);
            let [u, v] = project(point);
            let u = if (depth > 0.0) & (point[2] > 0.0) { u } else { f32::MIN };
            (*left, *right) = (to.edge(0, u - to.half_side), to.edge(0, u + to.half_side));
            (*top, *bottom, *z) = (to.edge(1, v - to.half_side), to.edge(1, v + to.half_side), point[2]);
        }
    }

    /// Always takes `side` steps each way, repeating the last pixel, as a footprint's size cannot be predicted.
    #[inline(always)]
    fn paint(&self, side: usize, metres: &mut [f32], width: u32) {
        let [left, right, top, bottom] = &self.edges;
        for (((&left, &right), (&top, &bottom)), depth) in
            left.iter().zip(right).zip(top.iter().zip(bottom)).zip(&self.depths)
        {
            if (left >= right) | (top >= bottom) {
                continue;
            }
            // Positive floats order as their bits do, and the subtraction puts zero last.
            let key = depth.to_bits() - 1;
            for row in (0..side as u32).map(|step| (top + step).min(bottom - 1) as usize * width as usize) {
                for column in (0..side as u32).map(|step| (left + step).min(right - 1) as usize) {
                    let nearest = &mut metres[row + column];
                    *nearest = f32::from_bits(nearest.to_bits().wrapping_sub(1).min(key) + 1);
                }
            }
        }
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
        let registered = Registrar::default().register(&seen, &own, &to_colour, &camera()).unwrap();
        let wanted = depth_of(&camera(), &[ball]);
        let pixels = (200..330).flat_map(|v| (310..450).map(move |u| [f64::from(u), f64::from(v)]));
        let wrong =
            pixels.filter(|&at| registered.at(at).is_none_or(|depth| (depth - wanted.at(at).unwrap()).abs() > 0.004));
        // Only the rim, and the wall that the ball hid from the depth camera.
        assert!(wrong.count() < 130 * 140 / 10);
    }
}
