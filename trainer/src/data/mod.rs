//! Labelled photos, and the training crops drawn from them.

mod copies;
mod crop;
mod equalise;
mod folder;
mod foreground;
mod kmeans;
mod labels;
mod paste;
mod sampler;
mod screen;
mod shrink;
mod teacher;

use std::collections::BTreeSet;
use std::path::PathBuf;

use tomatobot::detect::BBox;

pub use copies::copies_across_splits;
pub use folder::{DataSet, Renames};
pub use kmeans::anchor_levels;
pub use sampler::{Sample, Sampler, Truth};
pub use screen::screen;
pub use shrink::shrunk;
pub use teacher::teach;

/// One object of a label file.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub class: String,
    pub bbox: BBox,
    /// Its polygons, where the data set has them.
    pub outline: Vec<Vec<[f32; 2]>>,
    /// A teacher's probability for each class, in sorted order, if it saw the object.
    pub opinion: Vec<f32>,
}

impl Label {
    pub fn boxed(class: &str, bbox: BBox) -> Self {
        Self { class: class.trim().into(), bbox, outline: Vec::new(), opinion: Vec::new() }
    }

    /// The label whose box just holds these points.
    pub fn around(class: &str, points: &[[f32; 2]]) -> Self {
        let grow = |[x0, y0, x1, y1]: [f32; 4], &[x, y]: &[f32; 2]| [x0.min(x), y0.min(y), x1.max(x), y1.max(y)];
        Self::boxed(class, points.iter().fold([f32::MAX, f32::MAX, f32::MIN, f32::MIN], grow).into())
    }

    pub fn outlined(class: &str, points: Vec<[f32; 2]>) -> Self {
        let boxed = Self::around(class, &points);
        Self { outline: vec![points], ..boxed }
    }

    /// The same object after a mirroring, a quarter turn or a scaling of its photo.
    pub fn mapped(&self, map: impl Fn([f32; 2]) -> [f32; 2]) -> Self {
        let BBox { x0, y0, x1, y1 } = self.bbox;
        let outline = self.outline.iter().map(|polygon| polygon.iter().copied().map(&map).collect()).collect();
        Self { outline, opinion: self.opinion.clone(), ..Self::around(&self.class, &[map([x0, y0]), map([x1, y1])]) }
    }
}

/// What a photo is for, by the folder that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Split {
    Training,
    Validation,
    Test,
}

/// A photo on disk and its labels. Pixels are read when needed, so memory stays flat.
#[derive(Clone, Debug)]
pub struct LabelledPhoto {
    pub path: PathBuf,
    /// Upright, as are the labels.
    pub size: (u32, u32),
    pub source: String,
    pub split: Split,
    pub labels: Vec<Label>,
}

impl LabelledPhoto {
    /// The factor by which the detector resizes this photo.
    pub fn scale_to(&self, long_side: u32) -> f32 {
        long_side as f32 / self.size.0.max(self.size.1) as f32
    }
}

/// The names that occur in the labels, sorted.
pub fn class_names(photos: &[LabelledPhoto]) -> Vec<String> {
    let names: BTreeSet<_> = photos.iter().flat_map(|photo| &photo.labels).map(|label| &label.class).collect();
    names.into_iter().cloned().collect()
}

/// At most `count` items, evenly spaced.
pub fn spread<T>(items: &[T], count: usize) -> Vec<&T> {
    let count = count.min(items.len());
    (0..count).map(|index| &items[index * items.len() / count]).collect()
}
