//! Where an arm's tool may go, and where it can.

use nalgebra::{Isometry3, Point3, Vector3};

use super::Skip;
use super::geometry::Direction;
use super::skip::require;
use crate::camera::Frames;
use crate::config::{ArmConfig, Config, Region};

/// A line is checked at points this far apart, which is less than any tool is wide.
const STEP: f64 = 0.01;

/// Where an arm can put its tool, as in `tomatobot_msgs/Reach`.
#[derive(Clone, Debug)]
pub struct Reach {
    /// The arm's base.
    pub frame: String,
    /// The grid's lowest corner.
    pub origin: Point3<f64>,
    /// In metres.
    pub cell: f64,
    /// Cells along each axis.
    pub side: usize,
    /// For each, a bit for each of the six ways that the tool can lean.
    pub cells: Vec<u8>,
}

impl Reach {
    /// The number of the cell that holds a point of its frame.
    pub fn index(&self, point: &Point3<f64>) -> Option<usize> {
        let along = |metres: f64| Some(metres / self.cell).filter(|cells| (0.0..self.side as f64).contains(cells));
        (point - self.origin)
            .iter()
            .rev()
            .try_fold(0usize, |index, &metres| index.checked_mul(self.side)?.checked_add(along(metres)? as usize))
    }

    /// The bits of the ways that a direction leans by more than this.
    pub fn leanings(axis: &Vector3<f64>, least: f64) -> u8 {
        (0..3).map(|a| (u8::from(axis[a] > least) | u8::from(axis[a] < -least) << 1) << (2 * a)).sum()
    }

    fn allows(&self, point: &Point3<f64>, axis: Option<Vector3<f64>>) -> bool {
        let wanted = axis.map_or(u8::MAX, |axis| Self::leanings(&axis, 0.99 * axis.amax()));
        self.index(point).and_then(|index| self.cells.get(index)).is_some_and(|cell| cell & wanted != 0)
    }
}

/// One arm's limits, at the newest frame.
pub struct Bounds<'a> {
    workspace: Option<Posed<'a>>,
    keep_out: Vec<Posed<'a>>,
    reach: Option<(Isometry3<f64>, &'a Reach)>,
}

type Posed<'a> = (Isometry3<f64>, &'a Region);

impl<'a> Bounds<'a> {
    /// Nothing if a box's frame is missing.
    pub fn new(config: &'a Config, arm: &'a ArmConfig, reach: Option<&'a Reach>, frames: &Frames) -> Option<Self> {
        let posed = |region: &'a Region| Some((frames.pose(region.frame.as_deref())?, region));
        Some(Self {
            workspace: arm.workspace.as_ref().map_or(Some(None), |region| posed(region).map(Some))?,
            keep_out: config.keep_out.values().map(posed).collect::<Option<_>>()?,
            reach: reach.and_then(|reach| Some((frames.pose(Some(&reach.frame))?, reach))),
        })
    }

    /// Whether a tool of this radius may be at a point once the trolley has moved on by `travel`.
    pub fn permit(&self, point: &Point3<f64>, radius: f64, travel: &Vector3<f64>) -> Result<(), Skip> {
        // A box in a frame of its own may ride on the trolley, or not.
        let holds = |(pose, region): &Posed, margin| {
            let later = if region.frame.is_some() { point - travel } else { *point };
            [point, &later].map(|point| region.contains(&pose.inverse_transform_point(point), margin))
        };
        let is_inside = self.workspace.as_ref().is_none_or(|workspace| holds(workspace, 0.0) == [true; 2]);
        require(is_inside && point.iter().all(|value| value.is_finite()), Skip::OutsideWorkspace)?;
        require(self.keep_out.iter().all(|region| holds(region, radius) == [false; 2]), Skip::KeepOut)
    }

    /// Whether a tool of this radius may move along a line.
    pub fn permit_line(&self, from: &Point3<f64>, to: &Point3<f64>, radius: f64) -> Result<(), Skip> {
        let steps = if self.keep_out.is_empty() { 1 } else { ((to - from).norm() / STEP) as u32 + 1 };
        (0..=steps).try_for_each(|step| {
            self.permit(&from.lerp(to, f64::from(step) / f64::from(steps)), radius, &Vector3::zeros())
        })
    }

    /// Whether the arm might put its tool there: pointing this way, or any.
    pub fn reaches(&self, point: &Point3<f64>, axis: Option<&Direction>) -> Result<(), Skip> {
        let allows = |(pose, reach): (Isometry3<f64>, &Reach)| {
            reach.allows(&pose.inverse_transform_point(point), axis.map(|axis| pose.inverse_transform_vector(axis)))
        };
        require(self.reach.is_none_or(allows), Skip::Unreachable)
    }

    /// Each keep-out box's centre and size.
    pub fn keep_out(&self) -> Vec<(Isometry3<f64>, Vector3<f64>)> {
        self.keep_out
            .iter()
            .map(|(pose, region)| (pose * nalgebra::Translation3::from(region.centre()), region.size()))
            .collect()
    }

    /// Whether a point is outside all of them.
    pub fn is_outside_keep_out(&self, point: &Point3<f64>) -> bool {
        self.keep_out.iter().all(|(pose, region)| !region.contains(&pose.inverse_transform_point(point), 0.0))
    }
}
