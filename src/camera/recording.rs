//! A recording in a folder: `color/`, `depth/`, `camera_info.yaml` and perhaps `poses.txt`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use image::DynamicImage;
use nalgebra::Isometry3;

use super::poses::{Poses, seconds};
use super::sync::nearest;
use super::{DepthImage, Intrinsics, RgbdFrame};
use crate::{photo, text};

/// Why a colour image of a recording gave no frame.
#[derive(Debug, thiserror::Error)]
pub enum Skipped {
    /// Its depth image or pose was never recorded, as happens when a camera drops frames.
    #[error("skipped {}: there is no {what} for its time", colour.display())]
    Incomplete {
        /// The colour image.
        colour: PathBuf,
        /// What is missing.
        what: &'static str,
    },
    /// A file is damaged or does not fit the others.
    #[error("{0:#}")]
    Damaged(anyhow::Error),
}

/// A recording's index. Images are read one frame at a time.
pub struct Recording {
    colour: BTreeMap<Duration, PathBuf>,
    depth: BTreeMap<Duration, PathBuf>,
    intrinsics: Intrinsics,
    poses: Option<Poses>,
}

impl Recording {
    /// Lists the images, and reads the calibration and the poses.
    pub fn open(folder: &Path) -> Result<Self> {
        let read = || {
            ensure!(folder.metadata()?.is_dir(), "it is not a folder with color/, depth/ and camera_info.yaml");
            let calibration =
                || Ok::<_, anyhow::Error>(Intrinsics::from_yaml(&text::read(&folder.join("camera_info.yaml"))?)?);
            let poses = Some(folder.join("poses.txt"))
                .filter(|path| path.symlink_metadata().is_ok())
                .map(|path| Poses::parse(&text::read(&path)?));
            Ok(Self {
                colour: stamped_images(&folder.join("color")).context("color/")?,
                depth: stamped_images(&folder.join("depth")).context("depth/")?,
                intrinsics: calibration().context("camera_info.yaml")?,
                poses: poses.transpose().context("poses.txt")?,
            })
        };
        read().with_context(|| format!("cannot read the recording {}", folder.display()))
    }

    /// Whether it has poses. Without them, the optical frame is the world.
    pub fn moves(&self) -> bool {
        self.poses.is_some()
    }

    /// The colour images' paths, in order of time.
    pub fn colour_images(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.colour.values().map(PathBuf::as_path)
    }

    /// Each colour image in order of time, with its frame. Depth pairs with it within `tolerance`.
    pub fn frames(&self, tolerance: Duration) -> impl Iterator<Item = (&Path, Result<RgbdFrame, Skipped>)> {
        self.colour.iter().map(move |(&stamp, colour)| (colour.as_path(), self.frame(stamp, colour, tolerance)))
    }

    fn frame(&self, stamp: Duration, colour: &Path, tolerance: Duration) -> Result<RgbdFrame, Skipped> {
        let missing = |what| Skipped::Incomplete { colour: colour.into(), what };
        let (_, depth) = nearest(&self.depth, stamp)
            .filter(|(other, _)| other.abs_diff(stamp) <= tolerance)
            .ok_or_else(|| missing("depth image"))?;
        let pose = self
            .poses
            .as_ref()
            .map_or(Some(Isometry3::identity()), |poses| poses.at(stamp))
            .ok_or_else(|| missing("pose"))?;
        let read = || {
            let frame = RgbdFrame::new(
                stamp,
                photo::open(colour)?.into_rgb8(),
                read_depth(depth)?,
                self.intrinsics.clone(),
                pose,
            );
            frame.with_context(|| colour.display().to_string())
        };
        read().map_err(Skipped::Damaged)
    }
}

fn stamped_images(folder: &Path) -> Result<BTreeMap<Duration, PathBuf>> {
    let mut images = BTreeMap::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if photo::is_photo(&path) {
            let stamp = seconds(&path.file_stem().unwrap_or_default().to_string_lossy())
                .context("images must be named SECONDS.png or SECONDS.jpg")?;
            if let Some(other) = images.insert(stamp, path) {
                bail!("two images have the time of {}", other.display());
            }
        }
    }
    ensure!(!images.is_empty(), "it holds no image");
    Ok(images)
}

fn read_depth(path: &Path) -> Result<DepthImage> {
    let DynamicImage::ImageLuma16(image) = photo::open(path)? else {
        bail!("{} is not a 16-bit grey image of millimetres", path.display())
    };
    Ok(DepthImage::new(image.dimensions(), image.iter().copied().map(DepthImage::from_millimetres).collect())?)
}
