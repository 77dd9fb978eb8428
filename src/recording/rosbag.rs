//! A ROS 2 bag in MCAP files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::mcap_file::{Record, records};
use super::topics::{Chosen, Survey};
use super::wire::Reader;
use super::{Bag, Messages, Skipped, Topics};
use crate::camera::{Image, Message, Stream};

pub const SQLITE: &str = "it is an SQLite rosbag: convert it to MCAP with `ros2 bag convert`";
pub const IMAGE: &str = "sensor_msgs/msg/Image";
pub const COMPRESSED_IMAGE: &str = "sensor_msgs/msg/CompressedImage";
pub const CAMERA_INFO: &str = "sensor_msgs/msg/CameraInfo";
pub const TRANSFORMS: &str = "tf2_msgs/msg/TFMessage";
/// Once a camera is found, other topics have this many nanoseconds to show up.
const SURVEY: u64 = 2_000_000_000;

pub struct Rosbag {
    parts: Vec<PathBuf>,
    topics: Chosen,
}

/// The files of a bag's folder, in the order of their numbers.
pub fn parts(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let has = |file: &PathBuf, ending| file.extension().is_some_and(|own| own == ending);
    ensure!(!files.iter().any(|file| has(file, "db3")), SQLITE);
    ensure!(!files.iter().any(|file| has(file, "zstd")), "its files are compressed whole: unpack them with `zstd -d`");
    files.retain(|file| {
        has(file, "mcap") && !file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    files.sort_by_key(|file| (file.as_os_str().len(), file.clone()));
    ensure!(!files.is_empty(), "it holds neither color/, depth/ and camera_info.yaml, nor .mcap files");
    Ok(files)
}

impl Rosbag {
    pub fn open(parts: Vec<PathBuf>, asked: &Topics, needs_depth: bool) -> Result<Self> {
        let (mut survey, mut end, mut trouble) = (Survey::default(), None, None);
        for record in parts.iter().flat_map(|path| records(path)) {
            let Ok(record) = record.map_err(|skipped| trouble = Some(skipped)) else { continue };
            if end.is_some_and(|end| record.log_time > end) {
                break;
            }
            let topic = &record.channel.topic;
            match &*record.channel.kind {
                CAMERA_INFO => survey.add_info(topic),
                IMAGE | COMPRESSED_IMAGE if !survey.has_images(topic) => {
                    let image = image(&record).with_context(|| format!("cannot read the first message on {topic}"))?;
                    survey.add_images(topic, image.pixels.stream());
                }
                _ => continue,
            }
            end = end.or_else(|| survey.has_camera(asked, needs_depth).then(|| record.log_time.saturating_add(SURVEY)));
        }
        let explain = |error| match trouble {
            Some(Skipped::Damaged(damage)) => damage,
            Some(_) => anyhow!("it is cut off, and before the cut {error}"),
            None => error,
        };
        Ok(Self { topics: survey.choose(asked, needs_depth).map_err(explain)?, parts })
    }

    fn message(&self, record: &Record) -> Result<Option<Message>> {
        let topic = &record.channel.topic;
        let stream = |topics: &[Option<String>; 2]| {
            Stream::BOTH.into_iter().find(|&s| topics[s as usize].as_ref() == Some(topic))
        };
        Ok(match (stream(&self.topics.images), stream(&self.topics.infos), topic.rsplit('/').next()) {
            (Some(stream), ..) => Some(Message::Image(stream, image(record)?)),
            (_, Some(stream), _) => Some(Message::Info(stream, Reader::cdr(&record.data)?.info()?)),
            (.., Some(name @ ("tf" | "tf_static"))) if &*record.channel.kind == TRANSFORMS => {
                Some(Message::Transforms {
                    transforms: Reader::cdr(&record.data)?.transforms()?,
                    is_static: name != "tf",
                })
            }
            _ => None,
        })
    }
}

impl Bag for Rosbag {
    fn messages(&self) -> Messages<'_> {
        let read = |record: Record| {
            let place = || format!("the message on {} at {:.3} s", record.channel.topic, record.log_time as f64 / 1e9);
            self.message(&record).with_context(place).map_err(Skipped::Damaged)
        };
        let is_shared = self.topics.infos[0] == self.topics.infos[1];
        let with_twin = move |message| {
            let twin = match &message {
                Ok(Message::Info(_, info)) if is_shared => Some(Ok(Message::Info(Stream::Depth, info.clone()))),
                _ => None,
            };
            std::iter::once(message).chain(twin)
        };
        let all = self.parts.iter().flat_map(|path| records(path));
        Box::new(all.filter_map(move |record| record.and_then(read).transpose()).flat_map(with_twin))
    }
}

fn image(record: &Record) -> Result<Image> {
    Reader::cdr(&record.data)?.image(&*record.channel.kind == COMPRESSED_IMAGE)
}
