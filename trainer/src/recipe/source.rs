//! How far the labels of one source can be believed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// Classes that may be in its photos without a box.
    pub unlabelled: Vec<String>,
    /// Labels that stand for any of several classes.
    pub merged: BTreeMap<String, Vec<String>>,
    /// How often one of its photos is drawn.
    pub weight: f64,
}

impl Default for Source {
    fn default() -> Self {
        Self { unlabelled: Vec::new(), merged: BTreeMap::new(), weight: 1.0 }
    }
}

impl Source {
    /// Whether every object of this class has a box, under this name or a merged one.
    pub fn boxes(&self, class: &str) -> bool {
        !self.unlabelled.iter().any(|name| name == class)
    }

    /// Whether its labels can judge detections of this class.
    pub fn scores(&self, class: &str) -> bool {
        self.boxes(class) && !self.merged.values().flatten().any(|name| name == class)
    }

    /// Whether an object with this label may be of this class.
    pub fn allows(&self, label: &str, class: &str) -> bool {
        self.merged.get(label).map_or(label == class, |names| names.iter().any(|name| name == class))
    }
}

#[cfg(test)]
mod tests {
    use crate::recipe::Recipe;

    #[test]
    fn a_merged_label_allows_both_classes_and_scores_neither() {
        let source = Recipe::load("organs").unwrap().source("tpf");
        assert!(source.allows("red", "turning") && !source.allows("green", "turning"));
        assert!(source.boxes("turning") && !source.boxes("flower"));
        assert_eq!(["flower", "green", "turning", "red"].map(|c| source.scores(c)), [false, true, false, false]);
    }
}
