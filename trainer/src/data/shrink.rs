//! Smaller copies of large photos, so that training does not decode 12 megapixels for every crop.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::Result;
use image::codecs::jpeg::JpegEncoder;
use tomatobot::background::in_order;
use tomatobot::detect::{Letterbox, PADDING, Preprocessing};
use tomatobot::photo;

use super::LabelledPhoto;
use crate::files::replace;
use crate::recipe::Recipe;

/// Replaces each photo that is larger than training ever shows it by a copy in `cache`, which a resumed run reuses.
pub fn shrunk(photos: &[LabelledPhoto], recipe: &Recipe, cache: &Path, threads: usize) -> Result<Vec<LabelledPhoto>> {
    let long_side =
        (recipe.network.long_side as f32 * recipe.augment.scale.map_or(1.0, |[_, most]| most.max(1.0))) as u32;
    let how = Preprocessing { long_side, multiple: 1, padding: PADDING };
    let shrink = |letterbox: &mut Letterbox, photo: &LabelledPhoto| -> Result<_> {
        if photo.scale_to(long_side) > 0.9 {
            return Ok(photo.clone());
        }
        let mut identity = DefaultHasher::new();
        (&photo.path, photo.path.metadata()?.modified()?, long_side).hash(&mut identity);
        let path = cache.join(format!("{:016x}.jpg", identity.finish()));
        if !path.exists() {
            let small = letterbox.of(&photo::open(&photo.path)?.into_rgb8(), how);
            let mut jpeg = Vec::new();
            JpegEncoder::new_with_quality(&mut jpeg, 95).encode_image(small)?;
            std::fs::create_dir_all(cache)?;
            replace(&path, |path| Ok(std::fs::write(path, jpeg)?))?;
        }
        let size = image::image_dimensions(&path)?;
        let (across, down) = (size.0 as f32 / photo.size.0 as f32, size.1 as f32 / photo.size.1 as f32);
        let labels = photo.labels.iter().map(|label| label.mapped(|[x, y]| [x * across, y * down])).collect();
        Ok(LabelledPhoto { path, size, labels, ..photo.clone() })
    };
    let mut all = Vec::new();
    in_order(photos, threads, shrink, |small| small.map(|small| all.push(small)))?;
    Ok(all)
}
