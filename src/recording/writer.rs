//! Writes messages as an MCAP rosbag, under the node's own topic names.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use mcap::records::MessageHeader;
use mcap::{Compression, WriteOptions};

use super::rosbag::{CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, TRANSFORMS};
use crate::camera::{Header, Image, Info, Message, Pixels, RawImage, Transform};

/// A kill loses at most this much of a recording.
const FLUSH_EVERY: Duration = Duration::from_secs(1);
const CHUNK_BYTES: u64 = 16 << 20;
/// So that `ros2 bag play` serves static transforms to late listeners.
const LATCHED: &str = "- {history: keep_last, depth: 100, reliability: reliable, durability: transient_local, \
    deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness: automatic, \
    liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions: false}";
const DEFINITIONS: [(&str, &str); 11] = [
    (
        IMAGE,
        "std_msgs/Header header;uint32 height;uint32 width;string encoding;uint8 is_bigendian;uint32 step;uint8[] data",
    ),
    (COMPRESSED_IMAGE, "std_msgs/Header header;string format;uint8[] data"),
    (
        CAMERA_INFO,
        "std_msgs/Header header;uint32 height;uint32 width;string distortion_model;float64[] d;float64[9] k;\
        float64[9] r;float64[12] p;uint32 binning_x;uint32 binning_y;sensor_msgs/RegionOfInterest roi",
    ),
    (TRANSFORMS, "geometry_msgs/TransformStamped[] transforms"),
    (
        "geometry_msgs/TransformStamped",
        "std_msgs/Header header;string child_frame_id;geometry_msgs/Transform transform",
    ),
    ("geometry_msgs/Transform", "geometry_msgs/Vector3 translation;geometry_msgs/Quaternion rotation"),
    ("geometry_msgs/Vector3", "float64 x;float64 y;float64 z"),
    ("geometry_msgs/Quaternion", "float64 x;float64 y;float64 z;float64 w"),
    ("sensor_msgs/RegionOfInterest", "uint32 x_offset;uint32 y_offset;uint32 height;uint32 width;bool do_rectify"),
    ("std_msgs/Header", "builtin_interfaces/Time stamp;string frame_id"),
    ("builtin_interfaces/Time", "int32 sec;uint32 nanosec"),
];

/// A type's fields, then those of every type that it uses. Each comes after its users in `DEFINITIONS`.
fn schema(kind: &str) -> String {
    let mut text = String::new();
    for (name, fields) in DEFINITIONS {
        if text.lines().any(|line| line.split([' ', '[']).next() == Some(name)) {
            text += &format!("{}\nMSG: {name}\n", "=".repeat(80));
        } else if name != kind {
            continue;
        }
        text += &(fields.replace(';', "\n") + "\n");
    }
    text
}

/// A rosbag that is being written.
pub struct Writer {
    mcap: mcap::Writer<BufWriter<File>>,
    channels: HashMap<&'static str, u16>,
    /// The static transforms so far, by child.
    fixed: HashMap<String, (String, [f64; 7])>,
    flushed: Duration,
}

impl Writer {
    /// Never replaces a file.
    pub fn create(path: &Path) -> Result<Self> {
        let options =
            WriteOptions::new().profile("ros2").compression(Some(Compression::Lz4)).chunk_size(Some(CHUNK_BYTES));
        // Chunks then reach the file whole, so one that is cut off is plainly so.
        let mcap = options.disable_seeking(true).create(BufWriter::new(File::create_new(path)?))?;
        Ok(Self { mcap, channels: HashMap::new(), fixed: HashMap::new(), flushed: Duration::ZERO })
    }

    /// Adds a message that arrived at `time`.
    pub fn write(&mut self, message: &Message, time: Duration) -> Result<()> {
        let mut cdr = Cdr(vec![0, 1, 0, 0]);
        let (topic, kind) = match message {
            Message::Image(stream, image) => {
                let is_compressed = matches!(image.pixels, Pixels::Compressed(_));
                cdr.image(image)?;
                (stream.image_topic(is_compressed), if is_compressed { COMPRESSED_IMAGE } else { IMAGE })
            }
            Message::Info(stream, info) => {
                cdr.info(info);
                (stream.info_topic(), CAMERA_INFO)
            }
            Message::Transforms { transforms, is_static } => {
                if *is_static && !self.has_news(transforms) {
                    return Ok(());
                }
                cdr.transforms(transforms);
                (if *is_static { "tf_static" } else { "tf" }, TRANSFORMS)
            }
        };
        let (channel_id, log_time) = (self.channel(topic, kind)?, time.as_nanos() as u64);
        self.mcap.write_to_known_channel(
            &MessageHeader { channel_id, sequence: 0, log_time, publish_time: log_time },
            &cdr.0,
        )?;
        self.flush_if_due(time)
    }

    /// Puts what has waited long enough on disk.
    pub fn flush_if_due(&mut self, time: Duration) -> Result<()> {
        if time.abs_diff(self.flushed) >= FLUSH_EVERY {
            self.flushed = time;
            self.mcap.flush()?;
        }
        Ok(())
    }

    /// Writes the index.
    pub fn finish(mut self) -> Result<()> {
        self.mcap.finish()?;
        Ok(self.mcap.into_inner().into_inner()?.sync_all()?)
    }

    fn has_news(&mut self, transforms: &[Transform]) -> bool {
        let is_new = |one: &&Transform| {
            let link = (one.header.frame.clone(), one.pose);
            self.fixed.insert(one.child.clone(), link.clone()) != Some(link)
        };
        transforms.iter().filter(is_new).count() > 0
    }

    fn channel(&mut self, topic: &'static str, kind: &str) -> Result<u16> {
        if !self.channels.contains_key(topic) {
            let schema = self.mcap.add_schema(kind, "ros2msg", schema(kind).as_bytes())?;
            let qos = BTreeMap::from([(
                "offered_qos_profiles".into(),
                if topic == "tf_static" { LATCHED } else { "[]" }.into(),
            )]);
            self.channels.insert(topic, self.mcap.add_channel(schema, &format!("/{topic}"), "cdr", &qos)?);
        }
        Ok(self.channels[topic])
    }
}

/// A little-endian message, after the four bytes that say so.
struct Cdr(Vec<u8>);

impl Cdr {
    fn number<const SIZE: usize>(&mut self, bytes: [u8; SIZE]) {
        self.0.resize(4 + (self.0.len() - 4).next_multiple_of(SIZE), 0);
        self.0.extend(bytes);
    }

    fn counts(&mut self, counts: &[u32]) {
        counts.iter().for_each(|count| self.number(count.to_le_bytes()));
    }

    fn doubles(&mut self, values: &[f64]) {
        values.iter().for_each(|value| self.number(value.to_le_bytes()));
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.counts(&[bytes.len() as u32]);
        self.0.extend(bytes);
    }

    fn text(&mut self, text: &str) {
        self.bytes(format!("{text}\0").as_bytes());
    }

    fn header(&mut self, header: &Header) {
        self.counts(&[header.stamp.as_secs() as u32, header.stamp.subsec_nanos()]);
        self.text(&header.frame);
    }

    fn image(&mut self, image: &Image) -> Result<()> {
        self.header(&image.header);
        match &image.pixels {
            Pixels::Compressed(compressed) => {
                self.text(&compressed.format);
                self.bytes(&compressed.data);
            }
            // ROS has no finer unit than the millimetre for whole numbers.
            Pixels::Raw(raw) if raw.depth_unit != RawImage::MILLIMETRE => self.raw(&raw.depth()?.to_raw()),
            Pixels::Raw(raw) => self.raw(raw),
        }
        Ok(())
    }

    fn raw(&mut self, raw: &RawImage) {
        self.counts(&[raw.size.1, raw.size.0]);
        self.text(&raw.encoding);
        self.number([u8::from(raw.big_endian)]);
        self.counts(&[raw.step]);
        self.bytes(&raw.data);
    }

    fn info(&mut self, info: &Info) {
        self.header(&info.header);
        self.counts(&[info.size.1, info.size.0]);
        self.text(&info.model);
        self.counts(&[info.d.len() as u32]);
        let (unrotated, projection) =
            ([1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0], info.k.chunks(3).flat_map(|row| [row, &[0.0]].concat()));
        self.doubles(&[&info.d[..], &info.k, &unrotated, &projection.collect::<Vec<_>>()].concat());
        // No binning, and no region of interest.
        self.counts(&[0; 6]);
        self.number([0]);
    }

    fn transforms(&mut self, transforms: &[Transform]) {
        self.counts(&[transforms.len() as u32]);
        for transform in transforms {
            self.header(&transform.header);
            self.text(&transform.child);
            self.doubles(&transform.pose);
        }
    }
}
