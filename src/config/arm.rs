//! What the planner must know of an arm and its tools.

use nalgebra::{Point3, Vector3};
use serde::{Deserialize, Serialize};

/// A kind of goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    /// Fruit.
    Pick,
    /// Flowers and leaves.
    Spray,
}

impl Job {
    /// Its action's name.
    pub fn name(self) -> &'static str {
        ["pick", "spray"][self as usize]
    }
}

/// One arm, or one sprayer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArmConfig {
    /// What it does. It sprays only where there is a treatment.
    pub jobs: Vec<Job>,
    /// Where its tool may go. The node cannot be enabled without it.
    pub workspace: Option<Region>,
    /// What it picks with.
    pub gripper: Gripper,
    /// Where it puts the fruit.
    #[serde(rename = "crate")]
    pub fruit_crate: Option<Crate>,
    /// What it sprays with.
    pub nozzle: Nozzle,
}

impl Default for ArmConfig {
    fn default() -> Self {
        let (gripper, nozzle) = Default::default();
        Self { jobs: vec![Job::Pick, Job::Spray], workspace: None, gripper, fruit_crate: None, nozzle }
    }
}

/// A box.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    /// The frame that it is fixed in, such as the arm's base; the world frame if there is none.
    pub frame: Option<String>,
    /// Its lowest corner.
    pub min: Point3<f64>,
    /// Its highest corner.
    pub max: Point3<f64>,
}

impl Region {
    /// Whether a point of its own frame is inside, or at most `margin` outside along each axis.
    pub fn contains(&self, point: &Point3<f64>, margin: f64) -> bool {
        (0..3).all(|axis| (self.min[axis] - margin..=self.max[axis] + margin).contains(&point[axis]))
    }

    /// Its middle, in its own frame.
    pub fn centre(&self) -> Point3<f64> {
        nalgebra::center(&self.min, &self.max)
    }

    /// The lengths of its sides.
    pub fn size(&self) -> Vector3<f64> {
        self.max - self.min
    }
}

/// The box that picked fruit goes into.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Crate {
    /// As for a [`Region`]. Its z is up.
    pub frame: Option<String>,
    /// Its lowest corner.
    pub min: Point3<f64>,
    /// Its highest corner.
    pub max: Point3<f64>,
    /// How many fruit fill it.
    pub capacity: u32,
}

impl Crate {
    /// The space inside it.
    pub fn region(&self) -> Region {
        Region { frame: self.frame.clone(), min: self.min, max: self.max }
    }
}

/// How a fruit is parted from its stalk.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Detach {
    /// Straight back.
    Pull,
    /// About the tool's axis.
    Twist,
}

/// Fingers spaced evenly around the tool's axis, on a round body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gripper {
    /// The tool's frame, where a held fruit is. Needed if a camera can see that.
    pub frame: Option<String>,
    /// None for a suction cup.
    pub fingers: u8,
    /// Between the fingers.
    pub max_opening: f64,
    /// Along the fruit's skin.
    pub finger_width: f64,
    /// Away from it.
    pub finger_thickness: f64,
    /// From the body to a held fruit's centre.
    pub finger_length: f64,
    /// How far the fingers reach past that centre.
    pub fingertip: f64,
    /// Of the body.
    pub body_radius: f64,
    /// In newtons.
    pub max_force: f64,
    /// How it parts a fruit from its stalk.
    pub detach: Detach,
    /// How far it pulls.
    pub pull: f64,
    /// How far it twists.
    pub twist_degrees: f64,
}

impl Default for Gripper {
    fn default() -> Self {
        Self {
            frame: None,
            fingers: 2,
            max_opening: 0.1,
            finger_width: 0.014,
            finger_thickness: 0.005,
            finger_length: 0.08,
            fingertip: 0.008,
            body_radius: 0.055,
            max_force: 10.0,
            detach: Detach::Pull,
            pull: 0.03,
            twist_degrees: 60.0,
        }
    }
}

/// A full-cone nozzle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Nozzle {
    /// The product in its tank. Without one, it is given goals for all.
    pub product: Option<String>,
    /// From one side of the cone to the other.
    pub cone_degrees: f64,
    /// In millilitres a second.
    pub flow: f64,
    /// How far it may stand back to cover a large patch.
    pub max_stand_off: f64,
    /// Of the body around it.
    pub body_radius: f64,
}

impl Default for Nozzle {
    fn default() -> Self {
        Self { product: None, cone_degrees: 30.0, flow: 5.0, max_stand_off: 0.3, body_radius: 0.03 }
    }
}

impl Nozzle {
    /// Whether it may be given a goal for this product.
    pub fn holds(&self, product: &str) -> bool {
        self.product.as_ref().is_none_or(|own| own == product)
    }

    /// From the cone's axis to its side, in radians.
    pub fn half_angle(&self) -> f64 {
        self.cone_degrees.to_radians() / 2.0
    }
}
