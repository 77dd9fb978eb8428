//! Finds the photos and label files below a folder, pairs them, and holds each pair against the other.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::metadata::Orientation;
use tomatobot::background::{in_order, usual_threads};
use tomatobot::detect::BBox;
use tomatobot::photo;
use walkdir::WalkDir;

use super::labels::{Entry, Format, Reader};
use super::{LabelledPhoto, Split};

/// Folders that keep photos and labels apart without saying which photo is meant.
const CONTAINERS: [&str; 7] = ["images", "jpegimages", "img", "labels", "annotations", "ann", "xml"];
/// Rounding and one-based coordinates put a box this far outside without anything being wrong.
const EDGE_SLACK_PIXELS: f32 = 2.0;

#[derive(Clone, Default, clap::Args)]
pub struct Renames {
    /// Call the class OLD by the name NEW, which may merge classes; OLD= drops its boxes
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_rename)]
    rename: Vec<(String, String)>,
}

fn parse_rename(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(old, new)| (old.trim().into(), new.trim().into())).context("expected OLD=NEW")
}

#[derive(Default)]
pub struct DataSet {
    pub photos: Vec<LabelledPhoto>,
    /// Each file that was left out or mended, and why.
    pub problems: Vec<String>,
    /// Photos that no label file mentions. They are left out, as they may show anything.
    pub unlabelled: usize,
}

impl DataSet {
    /// Reads a data set for use: names its problems on stderr, and fails if no box is left.
    pub fn open(root: &Path, renames: &Renames) -> Result<Self> {
        let set = Self::read(root, renames)?;
        set.problems.iter().for_each(|problem| eprintln!("{problem}"));
        if set.unlabelled > 0 {
            eprintln!("left out {} photos without a label file", set.unlabelled);
        }
        let has_boxes = set.photos.iter().any(|photo| !photo.labels.is_empty());
        ensure!(has_boxes, "{} holds no photo with boxes in VOC, COCO, YOLO or LabelMe format", root.display());
        Ok(set)
    }

    pub fn read(root: &Path, renames: &Renames) -> Result<Self> {
        ensure!(root.is_dir(), "{} is not a folder", root.display());
        let mut set = Self::default();
        let (mut index, mut others) = (PhotoIndex::default(), Vec::new());
        for found in WalkDir::new(root).follow_links(true).sort_by_file_name() {
            match found {
                Ok(file) if !file.file_type().is_file() => {}
                Ok(file) if photo::is_photo(file.path()) => index.insert(file.into_path()),
                Ok(file) => others.push(file.into_path()),
                Err(error) => set.problems.push(format!("skipped: {error}")),
            }
        }
        let mut reader = Reader::default();
        let mut claims: BTreeMap<&Path, Vec<(&Path, Entry)>> = BTreeMap::new();
        for file in &others {
            let has_photo = index.by_place.contains_key(&place(&file.with_extension("")));
            for entry in reader.read(file, has_photo).inspect_err(|error| set.skip(file, error)).unwrap_or_default() {
                match index.find(&entry) {
                    Ok(photo) => claims.entry(photo).or_default().push((file, entry)),
                    Err(error) => set.skip(file, &error),
                }
            }
        }
        set.unlabelled = index.by_place.values().map(Vec::len).sum::<usize>() - claims.len();
        let best =
            |(path, claims): (_, Vec<(_, Entry)>)| Some((path, claims.into_iter().min_by_key(|one| one.1.format)?));
        let pairs: Vec<(&Path, _)> = claims.into_iter().filter_map(best).collect();
        // Only decoding a photo shows that it is whole.
        let measure = |path| {
            photo::open_oriented(path).map(|(image, orientation)| ((image.width(), image.height()), orientation))
        };
        in_order(
            &pairs,
            usual_threads(),
            |(): &mut (), pair| (pair, measure(pair.0)),
            |(&(path, (file, ref entry)), measured)| {
                // Roboflow and COCO name the split in the label file's path too.
                let split =
                    [path, file].map(|path| split_of(path.strip_prefix(root).unwrap_or(path))).into_iter().max();
                let add = || set.add(path, measured?, file, entry, split.unwrap_or(Split::Training));
                if let Err(error) = add() {
                    set.skip(file, &error);
                }
                Ok(())
            },
        )?;
        set.rename(renames);
        set.merge_spellings();
        Ok(set)
    }

    /// The photos of one split.
    pub fn only(&self, split: Split) -> Vec<LabelledPhoto> {
        self.photos.iter().filter(|photo| photo.split == split).cloned().collect()
    }

    /// The first of these splits that has a box.
    pub fn first_of(&self, splits: [Split; 3]) -> Vec<LabelledPhoto> {
        let has_boxes = |photos: &Vec<LabelledPhoto>| photos.iter().any(|photo| !photo.labels.is_empty());
        splits.into_iter().map(|split| self.only(split)).find(has_boxes).unwrap_or_default()
    }

    fn skip(&mut self, file: &Path, error: &anyhow::Error) {
        self.problems.push(format!("skipped {}: {error:#}", file.display()));
    }

    fn add(
        &mut self,
        path: &Path,
        (size, orientation): ((u32, u32), Orientation),
        file: &Path,
        entry: &Entry,
        split: Split,
    ) -> Result<()> {
        let (to_upright, bounds) = (to_upright(entry, size, orientation)?, BBox::of_image(size));
        let mut labels = Vec::new();
        for mut label in entry.labels.iter().map(|label| label.mapped(&to_upright)) {
            let (drawn, cut) = (<[f32; 4]>::from(label.bbox), label.bbox.clipped_to(&bounds));
            if cut.area() <= 0.0
                || drawn.iter().zip(<[f32; 4]>::from(cut)).any(|(a, b)| (a - b).abs() > EDGE_SLACK_PIXELS)
            {
                let action = if cut.area() > 0.0 { "cut" } else { "dropped" };
                let (file, (width, height)) = (file.display(), size);
                self.problems.push(format!(
                    "{file}: {action} the box {drawn:.0?}, which is empty or outside the {width}x{height} photo"
                ));
            }
            label.bbox = cut;
            labels.extend((cut.area() > 0.0).then_some(label));
        }
        ensure!(labels.is_empty() == entry.labels.is_empty(), "none of its boxes is in the photo");
        self.photos.push(LabelledPhoto { path: path.into(), size, source: entry.source.clone(), split, labels });
        Ok(())
    }

    /// Names that differ only in case are one class, typed by different hands.
    fn merge_spellings(&mut self) {
        let mut spellings = HashMap::new();
        // Sorted, so the last of each kind has the fewest capitals.
        for name in super::class_names(&self.photos) {
            if let Some(other) = spellings.insert(name.to_lowercase(), name.clone()) {
                self.problems.push(format!("took the class {other:?} for {name:?}"));
            }
        }
        let labels = self.photos.iter_mut().flat_map(|photo| &mut photo.labels);
        labels.for_each(|label| label.class = spellings[&label.class.to_lowercase()].clone());
    }

    fn rename(&mut self, renames: &Renames) {
        let known = super::class_names(&self.photos);
        for (old, _) in renames.rename.iter().filter(|(old, _)| !known.contains(old)) {
            self.problems.push(format!("--rename: no box is called {old:?}; the classes are {known:?}"));
        }
        for photo in &mut self.photos {
            photo.labels.retain_mut(|label| {
                if let Some((_, new)) = renames.rename.iter().find(|(old, _)| *old == label.class) {
                    label.class.clone_from(new);
                }
                !label.class.is_empty()
            });
        }
    }
}

/// The map from a label file's coordinates to the upright photo's pixels.
fn to_upright(
    entry: &Entry,
    size: (u32, u32),
    orientation: Orientation,
) -> Result<impl Fn([f32; 2]) -> [f32; 2] + use<>> {
    let (width, height) = (size.0 as f32, size.1 as f32);
    let [across, down] = entry.size.unwrap_or([width, height]);
    let has_shape = |aspect: f32| (across / down / aspect - 1.0).abs() < 0.02;
    // A tool that ignores EXIF shows the photo on its side, which the size that it writes gives away.
    let turn = match orientation {
        _ if entry.format == Format::Yolo || has_shape(width / height) => |x, y| [x, y],
        Orientation::Rotate90 if has_shape(height / width) => |x, y: f32| [1.0 - y, x],
        Orientation::Rotate270 if has_shape(height / width) => |x: f32, y| [y, 1.0 - x],
        _ => bail!("its labels are for a {across}x{down} image, and the photo is {width}x{height}"),
    };
    Ok(move |[x, y]: [f32; 2]| {
        let [x, y] = turn(x / across, y / down);
        // To a thousandth of a pixel, which undoes the rounding of the division.
        [x * width, y * height].map(|pixels| ((f64::from(pixels) * 1e3).round() / 1e3) as f32)
    })
}

fn split_of(relative: &Path) -> Split {
    let folders = relative.parent().into_iter().flatten().map(|name| name.to_string_lossy().to_lowercase());
    let named = |name: String| match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "val" | "valid" | "validation" => Split::Validation,
        "test" => Split::Test,
        _ => Split::Training,
    };
    folders.map(named).max().unwrap_or(Split::Training)
}

/// A path without its container folders, so that `labels/train/a` and `images/train/a` are one place.
fn place(path: &Path) -> PathBuf {
    let folders = path.parent().into_iter().flatten();
    folders
        .filter(|name| !CONTAINERS.iter().any(|container| name.eq_ignore_ascii_case(container)))
        .chain(path.file_name())
        .collect()
}

#[derive(Default)]
struct PhotoIndex {
    by_place: HashMap<PathBuf, Vec<PathBuf>>,
    by_stem: HashMap<OsString, Vec<PathBuf>>,
}

impl PhotoIndex {
    fn insert(&mut self, path: PathBuf) {
        self.by_stem.entry(path.file_stem().unwrap_or_default().into()).or_default().push(path.clone());
        self.by_place.entry(place(&path.with_extension(""))).or_default().push(path);
    }

    /// A COCO file does not say which folder holds its photos, so a unique name is enough there.
    fn find(&self, entry: &Entry) -> Result<&Path> {
        let name = entry.photo.file_name().unwrap_or_default();
        let anywhere = || self.by_stem.get(name).filter(|_| entry.format == Format::Coco);
        match self.by_place.get(&place(&entry.photo)).or_else(anywhere).map(Vec::as_slice) {
            Some([only]) => Ok(only),
            Some([one, other, ..]) => Err(anyhow!("both {} and {} could be its photo", one.display(), other.display())),
            _ => Err(anyhow!("there is no photo called {}", name.display())),
        }
    }
}

#[cfg(test)]
mod tests;
