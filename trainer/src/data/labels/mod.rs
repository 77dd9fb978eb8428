//! The label formats. Each reader says only what its file says; `folder` holds that against the photos.

mod json;
mod voc;
mod yolo;

use std::path::{Path, PathBuf};

use anyhow::Result;
use tomatobot::text;

use super::Label;

/// Where one photo has labels in several formats, the first of these is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Voc,
    LabelMe,
    Coco,
    Yolo,
}

/// What a label file says about one photo.
#[derive(Debug)]
pub struct Entry {
    pub format: Format,
    /// Where the photo should be, without an extension.
    pub photo: PathBuf,
    /// The image size that the coordinates refer to, if the file gives one.
    pub size: Option<[f32; 2]>,
    pub source: String,
    pub labels: Vec<Label>,
}

impl Entry {
    fn new(format: Format, photo: &Path, size: [f32; 2], labels: Vec<Label>) -> Self {
        // Some tools write a size of zero.
        let size = size.iter().all(|&side| side > 0.0).then_some(size);
        Self { format, photo: photo.with_extension(""), size, source: String::new(), labels }
    }
}

#[derive(Default)]
pub struct Reader {
    names: yolo::Names,
}

impl Reader {
    /// Reads any file of a data set. One that holds no labels, such as a README, gives no entries.
    pub fn read(&mut self, path: &Path, has_photo: bool) -> Result<Vec<Entry>> {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let in_labels_folder =
            || path.iter().rev().take(3).any(|part| part == "labels") && !path.ends_with(yolo::CLASS_LIST);
        Ok(match path.extension().and_then(|extension| extension.to_str()).map(str::to_lowercase).as_deref() {
            _ if is_hidden => Vec::new(),
            Some("xml") => vec![voc::parse(&text::read(path)?, path)?],
            Some("json") => json::parse(&text::read(path)?, path)?,
            Some("txt") if has_photo || in_labels_folder() => {
                vec![yolo::parse(&text::read(path)?, path, self.names.near(path)?)?]
            }
            _ => Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const VOC: &str = "<annotation><object><name>red</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>8</ymax></bndbox></object></annotation>";
    const COCO: &str = r#"{"images":[{"id":1,"file_name":"a.jpg"}],"categories":[{"id":1,"name":"red"}],"annotations":[{"image_id":1,"category_id":1,"bbox":[1,2,8,6]}]}"#;
    const YOLO: &str = "0 0.5 0.5 0.8 0.6\n0 0.1 0.1 0.9 0.1 0.5 0.9\n";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_file_gives_an_error_or_finite_boxes(at in 0usize..200, junk in "([<>/{}\\[\\], 0-9.-]|nan|1e99){0,3}") {
            let damage = |text: &str| format!("{}{junk}{}", &text[..at % text.len()], &text[at % text.len() + 1..]);
            let (path, names) = (Path::new("a"), [(0, "red".to_owned())].into());
            let entries = json::parse(&damage(COCO), path).into_iter().flatten().chain(voc::parse(&damage(VOC), path)).chain(yolo::parse(&damage(YOLO), path, &names));
            for label in entries.flat_map(|entry| entry.labels) {
                prop_assert!(<[f32; 4]>::from(label.bbox).iter().all(|corner| corner.is_finite()));
            }
        }
    }
}
