//! YOLO: a text file for each photo, in shares of its size, with the class names in `data.yaml` or `classes.txt`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tomatobot::detect::BBox;
use tomatobot::text::number;

use super::{Entry, Format};
use crate::data::Label;

/// labelImg's list of classes.
pub const CLASS_LIST: &str = "classes.txt";
/// How many folders up the names may be: `labels/train/` and `train/labels/` need three.
const SEARCH_DEPTH: usize = 4;

type ClassNames = BTreeMap<usize, String>;

/// The class names that hold in each folder of label files.
#[derive(Default)]
pub struct Names(HashMap<PathBuf, ClassNames>);

impl Names {
    pub fn near(&mut self, label_file: &Path) -> Result<&ClassNames> {
        let folder = std::path::absolute(label_file)?.with_file_name("");
        if !self.0.contains_key(&folder) {
            let found = folder.ancestors().take(SEARCH_DEPTH).find_map(names_in);
            let names = found.with_context(|| format!("no data.yaml or {CLASS_LIST} near it names the classes"))??;
            self.0.insert(folder.clone(), names);
        }
        Ok(&self.0[&folder])
    }
}

fn names_in(folder: &Path) -> Option<Result<ClassNames>> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "names must be a list, or a map from numbers to names")]
    enum Listed {
        InOrder(Vec<String>),
        Numbered(ClassNames),
    }
    #[derive(Deserialize)]
    struct DataYaml {
        names: Listed,
    }
    let path = ["data.yaml", "data.yml", "dataset.yaml", CLASS_LIST]
        .iter()
        .map(|name| folder.join(name))
        .find(|path| path.is_file())?;
    let read = || -> Result<_> {
        let text = tomatobot::text::read(&path)?;
        if path.ends_with(CLASS_LIST) {
            return Ok(text.trim_end().lines().map(String::from).enumerate().collect());
        }
        Ok(match serde_norway::from_str::<DataYaml>(&text)?.names {
            Listed::InOrder(names) => names.into_iter().enumerate().collect(),
            Listed::Numbered(names) => names,
        })
    };
    Some(read().with_context(|| path.display().to_string()))
}

pub fn parse(text: &str, path: &Path, names: &ClassNames) -> Result<Entry> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let labels = lines.map(|(number, line)| label(line, names).with_context(|| format!("line {number}")));
    Ok(Entry::new(Format::Yolo, path, [1.0, 1.0], labels.collect::<Result<_>>()?))
}

fn label(line: &str, names: &ClassNames) -> Result<Label> {
    let values = line.split_whitespace().map(|field| Ok(number(field)? as f32)).collect::<Result<Vec<_>>>()?;
    let (index, shares) = (values[0], &values[1..]);
    let class = names.get(&(index as usize)).filter(|_| index >= 0.0 && index.fract() == 0.0);
    let class = class.with_context(|| format!("class {index} has no name"))?;
    ensure!(
        shares.iter().all(|share| (-0.5..=1.5).contains(share)),
        "coordinates must be shares of the photo's size, 0 to 1"
    );
    match *shares {
        // A fifth number is a detector's confidence.
        [x, y, width, height] | [x, y, width, height, _] => {
            Ok(Label::boxed(class, BBox::around([x, y], [width, height])))
        }
        _ if shares.len() >= 6 && shares.len().is_multiple_of(2) => {
            Ok(Label::outlined(class, shares.as_chunks().0.to_vec()))
        }
        _ => bail!("expected a class and a box or polygon, not {} numbers", values.len()),
    }
}
