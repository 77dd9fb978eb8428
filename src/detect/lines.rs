//! Detections as JSON lines, one line an image: what `detect --json` writes and `--detections` reads.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{BBox, ClassScore, Detection};

/// Entries whose boxes overlap this much are one object, scored as several classes.
const SAME_OBJECT_IOU: f32 = 0.8;

/// One line.
#[derive(Debug, Serialize, Deserialize)]
pub struct Line<T = Entry> {
    /// The photo's path.
    pub image: String,
    /// What is in it.
    pub detections: Vec<T>,
}

/// One class of one object.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The class.
    pub class: String,
    /// The belief in it.
    pub score: f32,
    /// Corners in pixels of the upright photo.
    #[serde(rename = "box")]
    pub bbox: BBox,
    /// The object's number within the photo.
    #[serde(skip_deserializing)]
    pub object: usize,
    /// The object's score for every class.
    #[serde(skip_deserializing)]
    pub scores: BTreeMap<String, f32>,
}

impl Entry {
    /// Lists `detection`, the photo's object number `object`, under one of its classes.
    pub fn new(object: usize, detection: &Detection, class: &ClassScore) -> Self {
        let scores = detection.scores.iter().map(|s| (s.class.to_string(), (s.score * 1e4).round() / 1e4)).collect();
        Self { class: class.class.to_string(), score: class.score, bbox: detection.bbox, object, scores }
    }
}

/// Reads lines, and files their objects under the image's file stem. A class is one of `known` in any case of letters.
pub fn parse(text: &str, known: &[String]) -> Result<HashMap<String, Vec<Detection>>, String> {
    let mut by_stem = HashMap::new();
    let lines = (1..).zip(text.lines());
    for (number, line) in lines.filter(|(_, line)| !line.trim().is_empty()) {
        let mut line: Line = serde_json::from_str(line).map_err(|error| format!("line {number}: {error}"))?;
        for Entry { class, .. } in &mut line.detections {
            *class = known
                .iter()
                .find(|name| name.eq_ignore_ascii_case(class.trim()))
                .map_or(class.trim(), |name| name)
                .into();
        }
        let unsound = |entry: &&Entry| !(0.0..=1.0).contains(&entry.score) || !entry.bbox.area().is_normal();
        if let Some(Entry { score, bbox, .. }) = line.detections.iter().find(unsound) {
            let corners = <[f32; 4]>::from(*bbox);
            return Err(format!(
                "line {number}: expected a score of 0 to 1 and a box [x0, y0, x1, y1], not {score} and {corners:?}"
            ));
        }
        let stem = stem(&line.image);
        if by_stem.insert(stem.to_owned(), merge(line.detections)).is_some() {
            return Err(format!("line {number}: an earlier line is also about {stem}"));
        }
    }
    Ok(by_stem)
}

/// A file's name without its folder, in either system's spelling, and without a photo's extension.
pub fn stem(image: &str) -> &str {
    let name = image.rsplit(['/', '\\']).next().unwrap_or(image);
    name.rsplit_once('.').filter(|_| crate::photo::is_photo(Path::new(name))).map_or(name, |(stem, _)| stem)
}

fn merge(mut entries: Vec<Entry>) -> Vec<Detection> {
    entries.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut objects: Vec<Detection> = Vec::new();
    for entry in entries {
        let score = ClassScore { class: entry.class.into(), score: entry.score };
        match objects.iter_mut().find(|object| object.bbox.iou(&entry.bbox) > SAME_OBJECT_IOU) {
            Some(object) if object.scores.iter().any(|known| known.class == score.class) => {}
            Some(object) => object.scores.push(score),
            None => objects.push(Detection { bbox: entry.bbox, called: score.clone(), scores: vec![score] }),
        }
    }
    objects
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = r#"{"image": "c:\\row\\1.25.png", "detections": [
        {"class": "green", "score": 0.6, "box": [0, 0, 20, 20]}, {"class": "Red ", "score": 0.7, "box": [0, 0, 20, 21]}]}"#;

    #[test]
    fn one_fruit_scored_as_two_classes_is_one_object_with_both_scores() {
        let objects = &parse(&format!("{}\r\n\r\n", LINE.replace('\n', "")), &["red".into()]).unwrap()["1.25"];
        assert_eq!((objects.len(), &*objects[0].called.class, objects[0].scores.len()), (1, "red", 2));
    }

    #[test]
    fn a_bad_line_is_refused_by_number() {
        let line = LINE.replace('\n', "");
        for text in
            [line.replace("0.6", "60"), line.replace("0, 0, 20, 20", "30, 30, 20, 20"), line[..50].into(), line.clone()]
        {
            assert!(parse(&format!("{line}\n{text}"), &[]).unwrap_err().starts_with("line 2"), "{text}");
        }
    }
}
