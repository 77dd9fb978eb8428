//! Recordings: a folder of images, an MCAP rosbag, or a RealSense `.bag`. All are read one frame at a time.

mod assemble;
mod folder;
mod mcap_file;
mod poses;
mod realsense_bag;
mod ros1;
mod rosbag;
mod topics;
mod wire;
mod writer;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub use folder::Folder;
pub use poses::{at_moment, seconds};
pub use topics::Topics;
pub use writer::Writer;

use crate::camera::{Frames, Message, RgbdFrame, Rig};
use crate::config::Config;
use assemble::Assembler;
use realsense_bag::RealsenseBag;
use rosbag::Rosbag;

/// The largest record or chunk of a file that is read.
const MAX_RECORD_BYTES: usize = 1 << 30;

/// Why a part of a recording gave nothing.
#[derive(Debug, thiserror::Error)]
pub enum Skipped {
    /// Something that the frame needs was never recorded, as happens when a camera drops frames.
    #[error("skipped {name}: {cause}")]
    Incomplete {
        /// The colour image.
        name: String,
        /// What is missing.
        cause: String,
    },
    /// The file ends in mid-write.
    #[error("{0} is cut off, and was played up to the cut")]
    Cut(String),
    /// A file is damaged or does not fit the others.
    #[error("{0:#}")]
    Damaged(anyhow::Error),
}

/// One frame of a recording.
pub struct Shot {
    /// The colour image's path, or in a bag its stamp in seconds.
    pub name: String,
    /// The images and the camera.
    pub frame: RgbdFrame,
    /// The frames that the configuration names, as far as the recording has them.
    pub frames: Frames,
}

/// A bag's messages, in the file's order.
pub type Messages<'a> = Box<dyn Iterator<Item = Result<Message, Skipped>> + 'a>;

/// A file of messages.
pub trait Bag {
    /// Starts from the beginning.
    fn messages(&self) -> Messages<'_>;

    /// How far apart its colour and depth stamps may be, if it knows better than the configuration.
    fn tolerance(&self) -> Option<std::time::Duration> {
        None
    }
}

/// An opened recording.
pub enum Recording {
    /// Images in files.
    Folder(Folder),
    /// Messages.
    Bag(Box<dyn Bag>),
}

/// A recording's frames, and the frame that they are posed in.
pub struct Shots<'a> {
    /// The world's name, or the optical frame's if the camera has no poses.
    pub world_frame: String,
    /// Whether the camera has poses.
    pub moves: bool,
    /// In order of time, unless the recorded clock was reset.
    pub frames: Box<dyn Iterator<Item = Result<Shot, Skipped>> + 'a>,
}

impl Recording {
    /// Tells the kind by the content. `needs_depth` is false for a calibration.
    pub fn open(path: &Path, topics: &Topics, needs_depth: bool) -> Result<Self> {
        let open = || {
            let mut start = Vec::new();
            if path.metadata()?.is_dir() {
                if path.join("color").exists() {
                    return Ok(Self::Folder(Folder::open(path, needs_depth)?));
                }
                return Ok(Self::Bag(Box::new(Rosbag::open(rosbag::parts(path)?, topics, needs_depth)?)));
            }
            std::fs::File::open(path)?.take(16).read_to_end(&mut start)?;
            Ok(Self::Bag(match &start[..] {
                start if start.starts_with(mcap::MAGIC) => {
                    Box::new(Rosbag::open(vec![path.into()], topics, needs_depth)?)
                }
                start if start.starts_with(ros1::MAGIC) => Box::new(RealsenseBag::open(path)?),
                start if start.starts_with(b"SQLite") => bail!("{}", rosbag::SQLITE),
                _ => bail!("it is not an MCAP rosbag, a RealSense .bag or a folder"),
            }))
        };
        open().with_context(|| format!("cannot read the recording {}", path.display()))
    }

    /// Its frames. Unless `posed`, a bag's are given in the optical frame, and need no transform to a world.
    pub fn shots(&self, config: &Config, posed: bool) -> Result<Shots<'_>> {
        match self {
            Self::Folder(folder) => folder.shots(config, posed),
            Self::Bag(bag) => Assembler::shots(&**bag, Rig::new(&config.camera)?, config, posed),
        }
    }
}
