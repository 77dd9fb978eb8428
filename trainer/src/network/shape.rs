//! What the data decides about a network.

use serde::{Deserialize, Serialize};
use tomatobot::detect::anchors::AnchorLevel;

use crate::data::{self, LabelledPhoto};
use crate::recipe::Recipe;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub classes: Vec<String>,
    /// For each class, its objectness output. In Faster R-CNN, classes that the same sources box share
    /// one, so that unlabelled flowers in fruit photos are not learnt as background. YOLO has only one.
    pub groups: Vec<usize>,
    pub anchors: Vec<AnchorLevel>,
}

impl Shape {
    pub fn of(photos: &[LabelledPhoto], recipe: &Recipe) -> Self {
        let classes = data::class_names(photos);
        let mut patterns: Vec<Vec<bool>> = Vec::new();
        let group = |class: &String| {
            let boxed =
                |photo: &LabelledPhoto| recipe.network.roi_head.is_none() || recipe.source(&photo.source).boxes(class);
            let pattern = photos.iter().map(boxed).collect();
            patterns.iter().position(|known| *known == pattern).unwrap_or_else(|| {
                patterns.push(pattern);
                patterns.len() - 1
            })
        };
        let groups = classes.iter().map(group).collect();
        Self { classes, groups, anchors: data::anchor_levels(photos, &recipe.network) }
    }

    pub fn group_count(&self) -> usize {
        self.groups.iter().max().map_or(0, |last| last + 1)
    }

    /// The entries of a per-class list that belong to this group.
    pub fn of_group<'a>(&'a self, group: usize, by_class: &'a [bool]) -> impl Iterator<Item = bool> + 'a {
        by_class.iter().zip(&self.groups).filter(move |&(_, &g)| g == group).map(|(&flag, _)| flag)
    }
}
