//! Tells leaves, which give way, from stems and fruit: only a leaf is green, flat and wider than a stem.

use nalgebra::Vector3;

use super::Surface;

/// What is in a cube of this side next to one with a leaf in it is next to that leaf.
const CUBE: f32 = 0.028;
/// Half the least width of a leaflet's middle, and how far from that it surely goes on, in metres.
const HALF_WIDTH: f32 = 0.012;
const REACH: f32 = 0.018;
/// Over that width, a fruit bulges by more than this.
const MAX_BULGE: f32 = 0.0018;
/// Neighbouring blocks whose depths differ by more than this share are not one leaf.
const STEP: f32 = 0.015;

/// For each block of depths, whether it is on a leaf. Only those that `may_be` can be. `scale` is blocks a radian.
pub fn leaves(depths: &[f32], may_be: &[bool], columns: usize, scale: f32) -> Vec<bool> {
    let at = |index: usize, [right, down]: [isize; 2]| {
        let column = (index % columns).checked_add_signed(right).filter(|&column| column < columns)?;
        Some((index / columns).checked_add_signed(down)? * columns + column)
            .filter(|&other| may_be.get(other) == Some(&true))
    };
    let is_middle = |&index: &usize| {
        let (depth, blocks) = (depths[index], HALF_WIDTH * scale / depths[index]);
        let [straight, slanted] = [blocks, 0.71 * blocks].map(|blocks| (blocks.round() as isize).max(1));
        let bulge = |[right, down]: [isize; 2]| {
            let [one, other] =
                [at(index, [right, down])?, at(index, [-right, -down])?].map(|side| depths[side] - depth);
            (one.abs().max(other.abs()) < 2.0 * HALF_WIDTH).then_some((one + other) / 2.0)
        };
        let across = [[straight, 0], [0, straight], [slanted, slanted], [slanted, -slanted]];
        across.into_iter().map(bulge).sum::<Option<f32>>().is_some_and(|sum| sum / 4.0 < MAX_BULGE)
    };
    let mut front: Vec<_> = (0..depths.len()).filter(|&index| may_be[index]).filter(is_middle).collect();
    let mut is_leaf = vec![false; depths.len()];
    front.iter().for_each(|&index| is_leaf[index] = true);
    for step in (1..).map(|step| step as f32).take_while(|step| *step < 40.0) {
        let spread = |index: usize| {
            let sides = [[1, 0], [-1, 0], [0, 1], [0, -1]].into_iter().filter_map(move |side| at(index, side));
            sides.filter(move |&other| {
                step * depths[other] < REACH * scale && (depths[other] / depths[index] - 1.0).abs() < STEP
            })
        };
        front =
            front.into_iter().flat_map(spread).filter(|&other| !std::mem::replace(&mut is_leaf[other], true)).collect();
    }
    is_leaf
}

/// Small leaflets, leaf stalks and blurred edges are not recognised as leaf. This takes them for one where they are
/// next to a leaf and `is_clear_of_stalks`.
pub fn complete_leaves(surfaces: &mut [Surface], is_clear_of_stalks: impl Fn(&Vector3<f32>) -> bool) {
    let cube = |surface: &Surface| <[i32; 3]>::from(surface.offset.map(|metres| (metres / CUBE).floor() as i32));
    let mut leafy: Vec<_> = surfaces.iter().filter(|surface| surface.is_leaf).map(cube).collect();
    leafy.sort_unstable();
    leafy.dedup();
    for surface in surfaces.iter_mut().filter(|surface| !surface.is_leaf && is_clear_of_stalks(&surface.offset)) {
        let [x, y, z] = cube(surface);
        let has_leaf = |[x, y]: [i32; 2]| {
            leafy
                .get(leafy.partition_point(|&other| other < [x, y, z - 1]))
                .is_some_and(|&other| other <= [x, y, z + 1])
        };
        surface.is_leaf = (0..9).any(|column| has_leaf([x + column / 3 - 1, y + column % 3 - 1]));
    }
}
