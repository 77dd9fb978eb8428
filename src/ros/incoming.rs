//! ROS messages as our types.

use std::time::Duration;

use r2r::geometry_msgs::msg::TransformStamped;
use r2r::sensor_msgs::msg as sensor;
use r2r::tf2_msgs::msg::TFMessage;

use crate::camera::{CompressedImage, Header, Image, Info, Message, Pixels, RawImage, Transform};
use crate::plan::Reach;

/// A time before the epoch counts as the epoch.
pub fn time(sec: i32, nanosec: u32) -> Duration {
    Duration::from_secs(sec.max(0) as u64) + Duration::from_nanos(nanosec.into())
}

fn header(header: r2r::std_msgs::msg::Header) -> Header {
    Header { stamp: time(header.stamp.sec, header.stamp.nanosec), frame: header.frame_id }
}

pub fn point(point: &r2r::geometry_msgs::msg::Point) -> nalgebra::Point3<f64> {
    [point.x, point.y, point.z].into()
}

pub fn reach(reach: r2r::tomatobot_msgs::msg::Reach) -> Reach {
    let (origin, side) = (point(&reach.origin), reach.side as usize);
    Reach { frame: reach.header.frame_id, origin, cell: reach.cell, side, cells: reach.cells }
}

pub fn image(image: sensor::Image) -> Image {
    let packed = RawImage::packed((image.width, image.height), &image.encoding, image.data);
    let raw = RawImage { big_endian: image.is_bigendian != 0, step: image.step, ..packed };
    Image { header: header(image.header), pixels: Pixels::Raw(raw) }
}

pub fn compressed_image(image: sensor::CompressedImage) -> Image {
    let compressed = CompressedImage { format: image.format, data: image.data };
    Image { header: header(image.header), pixels: Pixels::Compressed(compressed) }
}

pub fn info(info: sensor::CameraInfo) -> Info {
    Info {
        header: header(info.header),
        size: (info.width, info.height),
        k: info.k,
        model: info.distortion_model,
        d: info.d,
    }
}

pub fn transforms(message: TFMessage, is_static: bool) -> Message {
    let transform = |one: TransformStamped| {
        let (t, r) = (one.transform.translation, one.transform.rotation);
        Transform { header: header(one.header), child: one.child_frame_id, pose: [t.x, t.y, t.z, r.x, r.y, r.z, r.w] }
    };
    Message::Transforms { transforms: message.transforms.into_iter().map(transform).collect(), is_static }
}
