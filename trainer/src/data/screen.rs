//! Finds boxes that belong to no object, as a mix-up between label files leaves them.

use anyhow::Result;
use tomatobot::detect::{Detector, RuntimeOptions, models};
use tomatobot::photo;

use super::{Label, LabelledPhoto};

/// A box is unsupported if nothing that the model believes in even this much overlaps it this well.
const FAINT_SCORE: f32 = 0.3;
const SUPPORT_IOU: f32 = 0.55;
/// Models miss small objects, and an odd large one, so only this many boxes of this area put a photo in doubt.
const SUSPICIOUS_COUNT: usize = 3;
const MIN_AREA: f32 = 25.0 * 25.0;

/// Drops the unsupported boxes of each doubtful photo, and says which photos those were.
pub fn screen(photos: &mut [LabelledPhoto], model: &str, options: RuntimeOptions) -> Result<Vec<String>> {
    let mut detector = models::open(model, options)?;
    photos.iter_mut().filter_map(|photo| screen_photo(photo, &mut detector).transpose()).collect()
}

fn screen_photo(photo: &mut LabelledPhoto, detector: &mut Detector) -> Result<Option<String>> {
    if photo.labels.len() < SUSPICIOUS_COUNT {
        return Ok(None);
    }
    let (seen, info) = (detector.candidates(&photo::open(&photo.path)?.into_rgb8())?, detector.info());
    let scale = photo.scale_to(info.preprocessing.long_side);
    let is_phantom = |label: &Label| {
        let mut believed = seen
            .boxes
            .iter()
            .zip(seen.scores.chunks(info.classes.len()))
            .filter(|(_, scores)| scores.iter().sum::<f32>() > FAINT_SCORE);
        let is_known = info.classes.iter().any(|class| *class.name == label.class);
        is_known
            && label.bbox.area() * scale * scale > MIN_AREA
            && !believed.any(|(bbox, _)| bbox.iou(&label.bbox) > SUPPORT_IOU)
    };
    let (phantoms, all) = (photo.labels.iter().filter(|label| is_phantom(label)).count(), photo.labels.len());
    if phantoms < SUSPICIOUS_COUNT {
        return Ok(None);
    }
    photo.labels.retain(|label| !is_phantom(label));
    Ok(Some(format!("{}: the model sees nothing in {phantoms} of its {all} boxes", photo.path.display())))
}
