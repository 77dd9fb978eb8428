//! A `.bag` as librealsense records it. Its own playback drops frames and refuses a cut file, so this reads the file.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::ros1::Ros1Bag;
use super::wire::Reader;
use super::{Bag, Messages, Skipped};
use crate::camera::{Header, Image, Info, Message, Pixels, RawImage, Stream, Transform};

const FRAMES: [&str; 2] = ["camera_color_optical_frame", "camera_depth_optical_frame"];
/// The two sensors run free of each other, so a partner may be most of a frame away. A dropped one's neighbour is further.
const TOLERANCE_FRAMES: f64 = 0.75;

pub struct RealsenseBag {
    path: PathBuf,
    rate: u32,
}

/// Topics are `/device_0/sensor_N/STREAM/REST`.
fn stream_of(topic: &str) -> Option<(Stream, &str)> {
    let of = |name, stream| topic.split_once(name).map(|(_, rest)| (stream, rest));
    of("/Color_0/", Stream::Colour).or_else(|| of("/Depth_0/", Stream::Depth))
}

impl RealsenseBag {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut bag, mut rates) = (Ros1Bag::open(path)?, [0; 2]);
        let lacking =
            |rates: [u32; 2]| format!("it has no RealSense {} stream", if rates[0] == 0 { "colour" } else { "depth" });
        while rates.contains(&0) {
            let next = bag.next_message().map_err(|error| error.context(lacking(rates)))?;
            let Some((topic, data)) = next else { break };
            if let Some((stream, "info")) = stream_of(topic) {
                rates[stream as usize] = Reader::ros1(&data).u32()?;
            }
        }
        ensure!(!rates.contains(&0), "{} (`rosbags-convert` makes MCAP of other ROS 1 bags)", lacking(rates));
        Ok(Self { path: path.into(), rate: rates[0].max(rates[1]) })
    }
}

impl Bag for RealsenseBag {
    fn messages(&self) -> Messages<'_> {
        let (mut bag, mut depth_unit) = (Some(Ros1Bag::open(&self.path)), None);
        let mut next = move || {
            let Some(mut open) = bag.take().transpose()? else { return Ok(None) };
            while let Some((topic, data)) = open.next_message()? {
                if let Some(message) = translate(topic, Reader::ros1(&data), &mut depth_unit)? {
                    bag = Some(Ok(open));
                    return Ok(Some(message));
                }
            }
            anyhow::Ok(None)
        };
        let explain = |error: anyhow::Error| match error.downcast_ref().map(std::io::Error::kind) {
            Some(ErrorKind::UnexpectedEof) => Skipped::Cut(self.path.display().to_string()),
            _ => Skipped::Damaged(error.context(format!("cannot read all of {}", self.path.display()))),
        };
        Box::new(std::iter::from_fn(move || next().map_err(explain).transpose()))
    }

    fn tolerance(&self) -> Option<Duration> {
        Some(Duration::from_secs_f64(TOLERANCE_FRAMES / f64::from(self.rate)))
    }
}

fn translate(topic: &str, mut reader: Reader, depth_unit: &mut Option<f32>) -> Result<Option<Message>> {
    if ["/option/Depth Units/value", "/option/Depth_Units/value"].iter().any(|option| topic.ends_with(option)) {
        *depth_unit = Some(f32::from_le_bytes(reader.number()?));
    }
    let Some((stream, rest)) = stream_of(topic) else { return Ok(None) };
    let frame = FRAMES[stream as usize].to_owned();
    Ok(Some(match rest {
        "image/data" => {
            let (Header { stamp, .. }, raw) = reader.raw_image()?;
            // Newer files repeat the unit after each image's pixels.
            let own = reader.number().ok().map(f32::from_le_bytes).filter(|&unit| unit > 0.0);
            let unit = own.or(*depth_unit).filter(|unit| (1e-6..=1e-2).contains(unit));
            ensure!(unit.is_some() || stream == Stream::Colour, "it gives no depth unit");
            let pixels = Pixels::Raw(RawImage { depth_unit: unit.unwrap_or(raw.depth_unit), ..raw });
            Message::Image(stream, Image { header: Header { stamp, frame }, pixels })
        }
        "info/camera_info" => {
            let info = reader.info()?;
            let model = if info.model.contains("Brown Conrady") { "plumb_bob".into() } else { info.model };
            Message::Info(stream, Info { model, ..info })
        }
        // It takes points from one stream that the device chose to this one.
        _ if rest.starts_with("tf/") => {
            let pose = Transform::isometry(reader.pose()?).map_err(anyhow::Error::msg)?.inverse();
            let header = Header { stamp: Duration::ZERO, frame: rest.replace("tf/", "reference_") };
            let transforms = vec![Transform { header, child: frame, pose: Transform::numbers(&pose) }];
            Message::Transforms { transforms, is_static: true }
        }
        _ => return Ok(None),
    }))
}
