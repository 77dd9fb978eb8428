//! A recording in a folder: `color/`, `depth/`, `camera_info.yaml` and perhaps `poses.txt`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use image::DynamicImage;
use nalgebra::Isometry3;

use super::poses::{Poses, seconds};
use super::{Shot, Shots, Skipped};
use crate::camera::{DepthImage, Frames, Intrinsics, RgbdFrame, nearest};
use crate::config::Config;
use crate::{photo, text};

/// A folder's index.
pub struct Folder {
    colour: BTreeMap<Duration, PathBuf>,
    depth: BTreeMap<Duration, PathBuf>,
    /// The colour camera.
    pub intrinsics: Intrinsics,
    poses: Option<Poses>,
}

impl Folder {
    pub(super) fn open(folder: &Path, needs_depth: bool) -> Result<Self> {
        let poses = Some(folder.join("poses.txt"))
            .filter(|path| path.symlink_metadata().is_ok())
            .map(|path| Poses::parse(&text::read(&path)?));
        let depth = needs_depth.then(|| stamped_images(&folder.join("depth")));
        Ok(Self {
            colour: stamped_images(&folder.join("color")).context("color/")?,
            depth: depth.transpose().context("depth/")?.unwrap_or_default(),
            intrinsics: Intrinsics::read(&folder.join("camera_info.yaml"))?,
            poses: poses.transpose().context("poses.txt")?,
        })
    }

    /// Each colour image in order of time, with its line of `poses.txt` if there is one.
    pub fn posed_images(&self) -> impl Iterator<Item = (&Path, Option<Isometry3<f64>>)> {
        self.colour.iter().map(|(&stamp, path)| (&**path, self.poses.as_ref().and_then(|poses| poses.at(stamp))))
    }

    pub(super) fn shots(&self, config: &Config, posed: bool) -> Result<Shots<'_>> {
        if let Some(frame) = config.wanted_frames().needed.iter().find(|&frame| posed && *frame != config.world_frame) {
            bail!(
                "the configuration names the frame {frame}, and a folder knows only the world frame, {}",
                config.world_frame
            );
        }
        let (moves, tolerance) = (self.poses.is_some(), config.sync_tolerance);
        let world_frame = if moves { config.world_frame.clone() } else { config.camera.own_frame("") };
        let known =
            Frames([&world_frame, &config.world_frame].map(|name| (name.clone(), Isometry3::identity())).into());
        let shot = move |(&stamp, colour): (_, &PathBuf)| self.shot(stamp, colour, tolerance, known.clone());
        Ok(Shots { world_frame, moves, frames: Box::new(self.colour.iter().map(shot)) })
    }

    fn shot(&self, stamp: Duration, colour: &Path, tolerance: Duration, frames: Frames) -> Result<Shot, Skipped> {
        let name = colour.to_string_lossy().into_owned();
        let missing =
            |what| Skipped::Incomplete { name: name.clone(), cause: format!("there is no {what} for its time") };
        let (_, depth) = nearest(&self.depth, stamp)
            .filter(|(other, _)| other.abs_diff(stamp) <= tolerance)
            .ok_or_else(|| missing("depth image"))?;
        let pose = self
            .poses
            .as_ref()
            .map_or(Some(Isometry3::identity()), |poses| poses.at(stamp))
            .ok_or_else(|| missing("pose"))?;
        let read = || {
            let (colour, depth) = (photo::open(colour)?.into_rgb8(), read_depth(depth)?);
            RgbdFrame::new(stamp, colour, depth, self.intrinsics.clone(), pose).with_context(|| name.clone())
        };
        Ok(Shot { frame: read().map_err(Skipped::Damaged)?, name, frames })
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
    Ok(DepthImage::from_millimetres(&image)?)
}
