//! What one frame says of the space in front of the camera, coarse enough to keep.

use nalgebra::{Isometry3, Point3};

use super::{Surface, foliage};
use crate::camera::{Intrinsics, RgbdFrame};
use crate::locate::Form;
use crate::perception::Observation;

/// A block of pixels spans one part in this many of its distance.
const BLOCKS_PER_RADIAN: f64 = 150.0;
/// No arm reaches further from a camera, in metres.
const RANGE: f32 = 1.6;
/// Neighbouring blocks whose depths differ by more than this share are on two surfaces.
const STEP: f32 = 0.02;
/// Neighbouring pixels whose depths differ by less than this share are on one.
const LEVEL: f32 = 0.004;
/// Nothing this near a fruit is taken for a leaf, as its calyx and stalk are there.
const CALYX: f32 = 0.01;
/// The longest baseline of the usual stereo cameras, which sets how wide a shadow can be.
const BASELINE: f32 = 0.06;

/// The nearest surface in each block of a frame's pixels.
pub struct DepthView {
    pub(super) pose: Isometry3<f64>,
    /// That of the first view which this one stands in for. Without it, a slow camera would never leave a trail.
    pub(super) first_pose: Isometry3<f64>,
    intrinsics: Intrinsics,
    block: usize,
    columns: usize,
    /// Zero where nothing is known.
    depths: Vec<f32>,
    /// From the camera to surfaces within reach, along the world's axes.
    pub(super) surfaces: Vec<Surface>,
    /// Those of them that have a ripe tomato's colour, in the world.
    pub(super) red: Vec<Point3<f64>>,
    /// And those that could be on a ripening one.
    pub(super) reddish: Vec<Point3<f64>>,
}

impl DepthView {
    /// Condenses a frame in which these were found.
    pub fn of(frame: &RgbdFrame, observations: &[Observation]) -> Self {
        let (intrinsics, pose) = (frame.intrinsics().clone(), *frame.pose());
        let block = ((intrinsics.focal() / BLOCKS_PER_RADIAN).round() as usize).max(1);
        let columns = (intrinsics.size().0 as usize).div_ceil(block);
        let (mut depths, pixels) = nearest_in_blocks(frame, block, columns);
        let is_solid = |index: usize| {
            let depth = depths[index];
            // Stereo blurs an edge into points that float between its two sides.
            let floats = |stride: usize| {
                let side = |at: usize| {
                    depths.get(at).map_or(0.0, |&other| if other > 0.0 { other / depth - 1.0 } else { 0.0 })
                };
                let (before, after) = (side(index.wrapping_sub(stride)), side(index + stride));
                before.min(after) < -STEP && before.max(after) > STEP
            };
            // A thin stalk beside something nearer is between two depths too, but is level for a pixel or two.
            let is_level = |[right, down]: [f64; 2]| {
                let beside =
                    |sign: f64| [0, 1].map(|axis| f64::from(pixels[index][axis]) + 0.5 + sign * [right, down][axis]);
                let is_same = |other: f64| (other as f32 / depth - 1.0).abs() < LEVEL;
                [-1.0, 1.0].into_iter().filter_map(|sign| frame.depth().at(beside(sign))).any(is_same)
            };
            depth > 0.0
                && depth < RANGE
                && (!floats(1) || is_level([1.0, 0.0]))
                && (!floats(columns) || is_level([0.0, 1.0]))
        };
        let fruit = observations.iter().filter(|seen| seen.form == Form::Fruit).filter_map(|seen| seen.location.ok());
        let fruit: Vec<_> =
            fruit.map(|place| (place.position.coords.cast::<f32>(), (place.radius as f32 + CALYX).powi(2))).collect();
        let (mut points, mut red, mut may_be_leaf) = (Vec::new(), Vec::new(), vec![false; depths.len()]);
        let mut reddish = Vec::new();
        for (index, &[x, y]) in pixels.iter().enumerate().filter(|&(index, _)| is_solid(index)) {
            let point = intrinsics.ray([f64::from(x) + 0.5, f64::from(y) + 0.5]) * f64::from(depths[index]);
            let ([r, g, b], near) = (frame.colour()[(x, y)].0.map(u16::from), point.cast::<f32>());
            red.extend((r > 60 && r > 2 * g.max(b)).then(|| pose * Point3::from(point)));
            reddish.extend((r > 40 && 4 * r > 5 * g && 2 * r > 3 * b).then(|| pose * Point3::from(point)));
            let is_green = g > r.max(b);
            may_be_leaf[index] =
                is_green && fruit.iter().all(|(centre, reach)| (near - centre).norm_squared() > *reach);
            points.push((index, near, is_green));
        }
        let is_leaf = foliage::leaves(&depths, &may_be_leaf, columns, (intrinsics.focal() / block as f64) as f32);
        let turn = pose.rotation.to_rotation_matrix().cast::<f32>();
        let surfaces = points
            .into_iter()
            .map(|(index, point, is_green)| Surface { offset: turn * point, is_leaf: is_leaf[index], is_green })
            .collect();
        let disparity = intrinsics.focal() as f32 * BASELINE / block as f32;
        depths.chunks_mut(columns).for_each(|row| fill_shadows(row, disparity));
        Self { pose, first_pose: pose, intrinsics, block, columns, depths, surfaces, red, reddish }
    }

    /// Where the camera was.
    pub fn camera(&self) -> Point3<f64> {
        self.pose.translation.vector.into()
    }

    /// How far a point is in front of the surface on its line of sight; `Some(None)` if that has no depth, and
    /// `None` outside the image.
    pub(super) fn lead(&self, point: &Point3<f64>) -> Option<Option<f64>> {
        let (point, (width, height)) = (self.pose.inverse_transform_point(point), self.intrinsics.size());
        let [u, v] = self.intrinsics.project(&point)?;
        ((0.0..width.into()).contains(&u) && (0.0..height.into()).contains(&v)).then(|| {
            let depth = self.depths[v as usize / self.block * self.columns + u as usize / self.block];
            (depth > 0.0).then(|| f64::from(depth) - point.z)
        })
    }
}

/// Each block's least depth, and the pixel that has it.
fn nearest_in_blocks(frame: &RgbdFrame, block: usize, columns: usize) -> (Vec<f32>, Vec<[u32; 2]>) {
    let width = frame.intrinsics().size().0 as usize;
    let (mut depths, mut pixels) = (Vec::new(), Vec::new());
    for (band, rows) in frame.depth().metres().chunks(width * block).enumerate() {
        // Positive floats order as their bits do, and the subtraction puts zero last. The lowest bits hold the row.
        let mut keys = vec![u32::MAX; width];
        for (y, row) in rows.chunks(width).enumerate() {
            let key = |depth: &f32| (depth.to_bits().wrapping_sub(1) & !0xff) | (y as u32 & 0xff);
            keys.iter_mut().zip(row).for_each(|(least, depth)| *least = key(depth).min(*least));
        }
        for (column, run) in keys.chunks(block).enumerate().take(columns) {
            let (x, key) = run.iter().enumerate().min_by_key(|&(_, key)| key).map_or((0, 0), |(x, &key)| (x, key));
            let (x, y) = (column * block + x, (key & 0xff) as usize);
            depths.push(rows[y * width + x]);
            pixels.push([x as u32, (band * block + y) as u32]);
        }
    }
    (depths, pixels)
}

/// A gap that the step between its ends explains is a stereo shadow, and is free as far as the nearer end.
fn fill_shadows(row: &mut [f32], disparity: f32) {
    let mut last: Option<usize> = None;
    for index in 0..row.len() {
        if row[index] > 0.0 {
            if let Some(start) = last.filter(|start| index - start > 1) {
                let (left, right) = (row[start], row[index]);
                if (index - start) as f32 <= 4.0 + disparity * (1.0 / left - 1.0 / right).abs() {
                    row[start + 1..index].fill(left.min(right));
                }
            }
            last = Some(index);
        }
    }
}
