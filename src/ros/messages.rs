//! Our types as ROS messages.

use std::time::Duration;

use image::RgbImage;
use nalgebra::{Matrix3, UnitQuaternion};
use r2r::geometry_msgs::msg::{Point, Pose, PoseWithCovariance, Quaternion, Vector3};
use r2r::sensor_msgs::msg::Image;
use r2r::std_msgs::msg::{ColorRGBA, Header};
use r2r::tomatobot_msgs::action::Pick;
use r2r::vision_msgs::msg as vision;
use r2r::visualization_msgs::msg::Marker;

use crate::detect::Detection;
use crate::locate::{Location, Patch};
use crate::plan::PickGoal;
use crate::report::draw::class_colour;
use crate::track::Target;

pub fn header(frame: &str, stamp: Duration) -> Header {
    Header { stamp: r2r::Clock::to_builtin_time(&stamp), frame_id: frame.into() }
}

fn point([x, y, z]: [f64; 3]) -> Point {
    Point { x, y, z }
}

fn vector([x, y, z]: [f64; 3]) -> Vector3 {
    Vector3 { x, y, z }
}

/// A patch has its x along its length and its z out of its face.
fn pose(location: &Location) -> Pose {
    let turn = |Patch { normal, along, .. }| {
        let axes = Matrix3::from_columns(&[*along, normal.cross(&along), *normal]);
        UnitQuaternion::from(nalgebra::Rotation3::from_matrix_unchecked(axes))
    };
    let [x, y, z, w] = location.patch.map_or(UnitQuaternion::identity(), turn).coords.into();
    Pose { position: point(location.position.into()), orientation: Quaternion { x, y, z, w } }
}

fn size(location: &Location) -> Vector3 {
    vector(
        location
            .patch
            .map_or([2.0 * location.radius; 3], |Patch { extent: [length, width], .. }| [length, width, 0.2 * width]),
    )
}

fn hypothesis(class: &str, score: f64, pose: PoseWithCovariance) -> vision::ObjectHypothesisWithPose {
    vision::ObjectHypothesisWithPose { hypothesis: vision::ObjectHypothesis { class_id: class.into(), score }, pose }
}

/// The class that it is called comes first.
pub fn detection(header: &Header, found: &Detection, target: Option<u64>) -> vision::Detection2D {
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
pub fn target(frame: &str, target: &Target) -> vision::Detection3D {
    let (place, location) = (pose(&target.location), &target.location);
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

/// A ball in its class's colour, faint once it has had a goal.
pub fn marker(header: &Header, target: &Target) -> Marker {
    let [r, g, b] = class_colour(target.class()).map(|channel| f32::from(channel) / 255.0);
    Marker {
        header: header.clone(),
        ns: "targets".into(),
        id: target.id as i32,
        type_: Marker::SPHERE as i32,
        pose: pose(&target.location),
        scale: size(&target.location),
        color: ColorRGBA { r, g, b, a: if target.attempted { 0.3 } else { 0.9 } },
        ..Marker::default()
    }
}

pub fn image(header: Header, image: RgbImage) -> Image {
    let (width, height) = image.dimensions();
    Image { header, width, height, encoding: "rgb8".into(), is_bigendian: 0, step: 3 * width, data: image.into_raw() }
}

pub fn pick(goal: &PickGoal, deadline: Duration) -> Pick::Goal {
    Pick::Goal {
        header: header(&goal.frame, goal.stamp),
        target_id: goal.target,
        class_name: goal.class.clone(),
        position: point(goal.position),
        radius: goal.radius,
        view: vector(goal.view),
        deadline: r2r::Clock::to_builtin_time(&deadline),
    }
}
