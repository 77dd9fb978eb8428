//! Finds photos that are in two splits, which would flatter every score.

use std::path::Path;

use anyhow::Result;
use tomatobot::background::{in_order, usual_threads};
use tomatobot::photo;

use super::LabelledPhoto;

const SIDE: u32 = 8;
/// Of 128 bits. Resizing and recompressing change a few; another view of the same plant changes dozens.
const MAX_DIFFERENT_BITS: u32 = 10;

/// Whether each cell of a coarse grid is brighter than the next one across, and than the next one down.
fn fingerprint(path: &Path) -> Result<u128> {
    let grid = photo::open(path)?.thumbnail_exact(SIDE + 1, SIDE + 1).into_luma8();
    let cells = (0..SIDE * SIDE).map(|cell| (cell % SIDE, cell / SIDE));
    let bits = cells.flat_map(|(x, y)| [(x + 1, y), (x, y + 1)].map(|next| grid[(x, y)][0] > grid[next][0]));
    Ok(bits.fold(0, |all, bit| all << 1 | u128::from(bit)))
}

pub fn copies_across_splits(photos: &[LabelledPhoto]) -> Result<Vec<[&Path; 2]>> {
    if photos.iter().all(|photo| photo.split == photos[0].split) {
        return Ok(Vec::new());
    }
    let mut prints = Vec::new();
    in_order(
        photos,
        usual_threads(),
        |(): &mut (), photo| (photo, fingerprint(&photo.path)),
        |(photo, print)| print.map(|print| prints.push((photo, print))),
    )?;
    let first_copy = |&(photo, print): &(&'_ LabelledPhoto, u128)| {
        prints.iter().position(|(other, theirs)| {
            other.split < photo.split && (print ^ theirs).count_ones() <= MAX_DIFFERENT_BITS
        })
    };
    Ok(prints.iter().filter_map(|entry| Some([prints[first_copy(entry)?].0.path.as_path(), &entry.0.path])).collect())
}
