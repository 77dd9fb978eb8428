//! Our types as ROS messages.

use std::time::Duration;

use image::RgbImage;
use nalgebra::{Isometry3, Matrix3, Point3, UnitQuaternion};
use r2r::geometry_msgs::msg::{Point, Pose, PoseWithCovariance, Quaternion, Vector3};
use r2r::sensor_msgs::msg::Image;
use r2r::std_msgs::msg::{ColorRGBA, Header};
use r2r::vision_msgs::msg as vision;
use r2r::visualization_msgs::msg::Marker;

use crate::detect::Detection;
use crate::locate::{Location, Patch};
use crate::report::draw::class_colour;
use crate::track::Target;

/// A stamp in a frame.
pub fn header(frame: &str, stamp: Duration) -> Header {
    Header { stamp: r2r::Clock::to_builtin_time(&stamp), frame_id: frame.into() }
}

pub(super) fn duration(span: Duration) -> r2r::builtin_interfaces::msg::Duration {
    r2r::builtin_interfaces::msg::Duration { sec: span.as_secs() as i32, nanosec: span.subsec_nanos() }
}

pub(super) fn point(point: &Point3<f64>) -> Point {
    Point { x: point.x, y: point.y, z: point.z }
}

/// A shift or a size.
pub fn vector(vector: &nalgebra::Vector3<f64>) -> Vector3 {
    Vector3 { x: vector.x, y: vector.y, z: vector.z }
}

/// A place and a turn.
pub fn pose(pose: &Isometry3<f64>) -> Pose {
    let [x, y, z, w] = pose.rotation.coords.into();
    Pose { position: point(&pose.translation.vector.into()), orientation: Quaternion { x, y, z, w } }
}

/// A patch has its x along its length and its z out of its face.
fn placed(location: &Location) -> Pose {
    let turn = |Patch { normal, along, .. }| {
        let axes = Matrix3::from_columns(&[*along, normal.cross(&along), *normal]);
        UnitQuaternion::from(nalgebra::Rotation3::from_matrix_unchecked(axes))
    };
    pose(&Isometry3::from_parts(location.position.into(), location.patch.map_or(UnitQuaternion::identity(), turn)))
}

fn size(location: &Location) -> Vector3 {
    let flat = |Patch { extent: [length, width], .. }| [length, width, 0.2 * width];
    vector(&location.patch.map_or([2.0 * location.radius; 3], flat).into())
}

fn hypothesis(class: &str, score: f64, pose: PoseWithCovariance) -> vision::ObjectHypothesisWithPose {
    vision::ObjectHypothesisWithPose { hypothesis: vision::ObjectHypothesis { class_id: class.into(), score }, pose }
}

/// The class that it is called comes first.
pub(super) fn detection(header: &Header, found: &Detection, target: Option<u64>) -> vision::Detection2D {
    let classes =
        std::iter::once(&found.called).chain(found.scores.iter().filter(|other| other.class != found.called.class));
    let ([x, y], [size_x, size_y]) = (found.bbox.centre().map(f64::from), found.bbox.size().map(f64::from));
    vision::Detection2D {
        header: header.clone(),
        results: classes
            .map(|class| hypothesis(&class.class, class.score.into(), PoseWithCovariance::default()))
            .collect(),
        bbox: vision::BoundingBox2D {
            center: vision::Pose2D { position: vision::Point2D { x, y }, theta: 0.0 },
            size_x,
            size_y,
        },
        id: target.map(|id| id.to_string()).unwrap_or_default(),
    }
}

/// Stamped with its last view. The class that it was called most often comes first.
pub(super) fn target(frame: &str, target: &Target) -> vision::Detection3D {
    let (place, location) = (placed(&target.location), &target.location);
    // Six by six, of which the position is the upper left corner.
    let covariance =
        (0..36).map(|index| location.covariance.get((index / 6, index % 6)).copied().unwrap_or(0.0)).collect();
    let uncertain = PoseWithCovariance { pose: place.clone(), covariance };
    vision::Detection3D {
        header: header(frame, target.last_seen),
        results: target
            .opinions()
            .iter()
            .map(|(class, opinion)| hypothesis(class, opinion.score, uncertain.clone()))
            .collect(),
        bbox: vision::BoundingBox3D { center: place, size: size(location) },
        id: target.id.to_string(),
    }
}

/// A ball in its class's colour, faint unless it is due.
pub(super) fn marker(header: &Header, target: &Target, is_due: bool) -> Marker {
    let [r, g, b] = class_colour(target.class()).map(|channel| f32::from(channel) / 255.0);
    Marker {
        header: header.clone(),
        ns: "targets".into(),
        id: target.id as i32,
        type_: Marker::SPHERE as i32,
        pose: placed(&target.location),
        scale: size(&target.location),
        color: ColorRGBA { r, g, b, a: if is_due { 0.95 } else { 0.5 } },
        ..Marker::default()
    }
}

pub(super) fn image(header: Header, image: RgbImage) -> Image {
    let (width, height) = image.dimensions();
    Image { header, width, height, encoding: "rgb8".into(), is_bigendian: 0, step: 3 * width, data: image.into_raw() }
}
