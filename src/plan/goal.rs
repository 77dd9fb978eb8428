//! What an arm is asked to do. The actions in `ros/tomatobot_msgs` say what each pose means.

use std::time::Duration;

use nalgebra::{Isometry3, Point3, Unit, Vector3};
use serde::Serialize;

use super::Cone;
use crate::config::{Job, seconds};

/// A request in the world frame, in metres. As JSON it is a line of `goals.jsonl`.
#[derive(Clone, Debug, Serialize)]
pub struct Goal {
    /// What to do.
    #[serde(flatten)]
    pub task: Task,
    /// The arm's name, which is empty for an only one.
    pub arm: String,
    /// The target's id; of a patch, the first one's.
    pub target: u64,
    /// Its class.
    pub class: String,
    /// The name of the world frame.
    pub frame: String,
    /// The fruit's or the patch's centre.
    pub position: Point3<f64>,
    /// Half its width.
    pub radius: f64,
    /// When it was last seen.
    #[serde(with = "seconds")]
    pub stamp: Duration,
    /// What is in the way.
    #[serde(flatten)]
    pub surroundings: Surroundings,
}

/// The part of a goal that depends on its kind.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Task {
    /// One fruit.
    Pick(Box<Pick>),
    /// One patch.
    Spray(Box<Spray>),
}

/// The tool's poses, in the order in which it takes them.
#[derive(Clone, Debug, Serialize)]
pub struct Pick {
    /// In front of the fruit.
    pub approach: Isometry3<f64>,
    /// Around it.
    pub grasp: Isometry3<f64>,
    /// Pulled or twisted.
    pub detach: Isometry3<f64>,
    /// Out of the plant.
    pub retreat: Isometry3<f64>,
    /// Over the crate, if there is one.
    pub place: Option<Isometry3<f64>>,
    /// Between the fingers, on the way in.
    pub opening: f64,
    /// In newtons.
    pub max_force: f64,
    /// How many the gripper has.
    pub fingers: u8,
    /// Whether the way in goes through leaves, which are then left out of the surroundings.
    pub brushes_leaves: bool,
}

/// One pulse.
#[derive(Clone, Debug, Serialize)]
pub struct Spray {
    /// All the targets in the patch.
    pub targets: Vec<u64>,
    /// From the patch's centre to the furthest one's.
    #[serde(skip)]
    pub spread: f64,
    /// Its z is the cone's axis.
    pub nozzle: Isometry3<f64>,
    /// Where the spray goes.
    pub cone: Cone,
    /// How far from its pose the nozzle may be during the pulse.
    pub tolerance: f64,
    /// The trolley's, in metres a second.
    pub velocity: Vector3<f64>,
    /// What is sprayed.
    pub product: String,
    /// How much.
    pub dose_ml: f64,
    /// For how long.
    #[serde(with = "seconds")]
    pub pulse: Duration,
    /// The valve may not open after this.
    #[serde(with = "seconds")]
    pub expires: Duration,
}

/// What an arm must not touch.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Surroundings {
    /// The target's neighbours.
    #[serde(rename = "obstacles")]
    pub fruit: Vec<Ball>,
    /// Points on all else that was seen.
    #[serde(skip)]
    pub surfaces: Vec<Point3<f32>>,
    /// Each box's centre and size.
    #[serde(skip)]
    pub keep_out: Vec<(Isometry3<f64>, Vector3<f64>)>,
}

/// A fruit as an obstacle.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Ball {
    /// Its centre.
    pub position: Point3<f64>,
    /// Its radius.
    pub radius: f64,
}

impl Task {
    /// Which action it goes to.
    pub fn job(&self) -> Job {
        if matches!(self, Self::Pick(_)) { Job::Pick } else { Job::Spray }
    }

    /// The pose in which the tool does its work.
    pub fn tool(&self) -> &Isometry3<f64> {
        match self {
            Self::Pick(pick) => &pick.grasp,
            Self::Spray(spray) => &spray.nozzle,
        }
    }

    /// The way that the tool points then.
    pub fn axis(&self) -> Unit<Vector3<f64>> {
        self.tool() * Vector3::z_axis()
    }
}

impl std::fmt::Display for Goal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { task, arm, target, class, frame, position, radius, .. } = self;
        let (job, position) = (task.job().name(), <[f64; 3]>::from(*position));
        write!(f, "{job} target {target} ({class}, radius {:.0} mm) at {position:.3?} m in {frame}", radius * 1e3)?;
        if let Task::Spray(spray) = task {
            write!(f, " with {} ml of {}", spray.dose_ml, spray.product)?;
        }
        if arm.is_empty() { Ok(()) } else { write!(f, " by {arm}") }
    }
}
