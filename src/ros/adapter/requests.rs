//! Goals as our types, in the base's frame. Anyone may send one, so each number is checked.

use std::time::Duration;

use nalgebra::{Isometry3, Point3, Vector3};
use r2r::builtin_interfaces::msg::Time;
use r2r::geometry_msgs::msg::Pose;
use r2r::tomatobot_msgs::action::Pick;
use r2r::tomatobot_msgs::msg;

use crate::camera::Transform;
use crate::plan::{self, Ball, Surroundings};
use crate::ros::incoming;

pub fn pose(Pose { position: t, orientation: r }: &Pose) -> Result<Isometry3<f64>, String> {
    Transform::isometry([t.x, t.y, t.z, r.x, r.y, r.z, r.w]).map_err(|cause| format!("a pose is not valid: {cause}"))
}

pub fn vector(vector: &r2r::geometry_msgs::msg::Vector3) -> Result<Vector3<f64>, String> {
    let vector = Vector3::new(vector.x, vector.y, vector.z);
    if vector.sum().is_finite() { Ok(vector) } else { Err("a vector is not finite".into()) }
}

/// Zero is never.
pub fn limit(time: &Time) -> Duration {
    Some(incoming::time(time.sec, time.nanosec)).filter(|time| !time.is_zero()).unwrap_or(Duration::MAX)
}

pub fn in_range(name: &str, value: f64, most: f64) -> Result<f64, String> {
    if value > 0.0 && value <= most { Ok(value) } else { Err(format!("{name} is {value}, outside 0 to {most}")) }
}

pub fn surroundings(given: &msg::Surroundings) -> Result<Surroundings, String> {
    let ball = |ball: &msg::Ball| Ball { position: incoming::point(&ball.centre), radius: ball.radius };
    let around = Surroundings {
        fruit: given.fruit.iter().map(ball).collect(),
        surfaces: given.surfaces.as_chunks().0.iter().map(|&point| Point3::from(point)).collect(),
        keep_out: given
            .keep_out
            .iter()
            .map(|one| Ok((pose(&one.centre)?, vector(&one.size)?.abs())))
            .collect::<Result<_, String>>()?,
    };
    let is_finite = around.fruit.iter().all(|ball| (ball.position.coords.sum() + ball.radius).is_finite())
        && given.surfaces.iter().all(|value| value.is_finite());
    if is_finite { Ok(around) } else { Err("an obstacle is not finite".into()) }
}

/// The poses at the fruit are moved by `shift` first.
pub fn pick(
    goal: &Pick::Goal,
    to_base: &Isometry3<f64>,
    shift: Vector3<f64>,
    max_opening: f64,
) -> Result<plan::Pick, String> {
    let at_fruit = |given| Ok::<_, String>(to_base * nalgebra::Translation3::from(shift) * pose(given)?);
    in_range("radius", goal.radius, 0.2)?;
    Ok(plan::Pick {
        approach: at_fruit(&goal.approach)?,
        grasp: at_fruit(&goal.grasp)?,
        detach: at_fruit(&goal.detach)?,
        retreat: at_fruit(&goal.retreat)?,
        place: goal.has_place.then(|| pose(&goal.place)).transpose()?.map(|place| to_base * place),
        opening: in_range("opening", goal.opening, max_opening)?,
        // To a controller, zero is no limit.
        max_force: in_range("max_force", goal.max_force, 1000.0)?,
        fingers: goal.fingers,
        brushes_leaves: false,
    })
}
