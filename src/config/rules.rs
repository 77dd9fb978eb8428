//! When a target gets a goal.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::seconds;

/// Which fruit is picked, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PickRules {
    /// The ripe classes.
    pub classes: Vec<String>,
    /// The least mean score for them.
    pub min_score: f64,
    /// The least share of views that call it one of them.
    pub min_agreement: f64,
    /// The smallest and largest radius.
    pub radius: [f64; 2],
    /// The largest standard deviation of the centre.
    pub max_uncertainty: f64,
    /// From the approach pose to the grasp.
    pub approach: f64,
    /// Whether the way in must be clear. If not, it is the line of sight.
    pub check_approach: bool,
    /// Whether the gripper may push leaves aside, where no way is clear of them.
    pub brush_leaves: bool,
    /// The least gap between the gripper and anything else.
    pub clearance: f64,
    /// How far the way in may be from the line of sight.
    pub max_tilt_degrees: f64,
    /// How often one fruit is tried.
    pub max_attempts: u32,
    /// Whether a fruit that is still there after a success is tried again.
    pub verify: bool,
}

impl Default for PickRules {
    fn default() -> Self {
        Self {
            classes: vec!["red".into()],
            min_score: 0.5,
            min_agreement: 0.9,
            radius: [0.005, 0.08],
            max_uncertainty: 0.008,
            approach: 0.1,
            check_approach: true,
            brush_leaves: false,
            clearance: 0.003,
            max_tilt_degrees: 60.0,
            max_attempts: 3,
            verify: true,
        }
    }
}

/// What any spraying must keep to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SprayRules {
    /// How many frames must have shown a target.
    pub min_views: u32,
    /// The least mean score for the classes that get its product.
    pub min_score: f64,
    /// The least share of views that call it one of them.
    pub min_agreement: f64,
    /// The classes that no spray may reach.
    pub protected: Vec<String>,
    /// The least gap between them and the cone.
    pub fruit_margin: f64,
    /// How far past its patch the spray carries.
    pub overshoot: f64,
    /// How well the robot finds a place again.
    pub place_tolerance: f64,
    /// How far from a dose, at any height, its cap and pre-harvest interval hold.
    pub zone: f64,
    /// The trolley's, in metres a second.
    pub max_speed: f64,
    /// From a goal to its pulse.
    #[serde(with = "seconds")]
    pub latency: Duration,
    /// From a goal to its expiry.
    #[serde(with = "seconds")]
    pub lifetime: Duration,
    /// What a blanket sprayer would cover, for the comparison.
    pub canopy_height: f64,
}

impl Default for SprayRules {
    fn default() -> Self {
        Self {
            min_views: 4,
            min_score: 0.3,
            min_agreement: 0.8,
            protected: vec!["turning".into(), "red".into()],
            fruit_margin: 0.02,
            overshoot: 0.1,
            place_tolerance: 0.02,
            zone: 1.5,
            max_speed: 0.3,
            latency: Duration::from_secs(1),
            lifetime: Duration::from_secs(10),
            canopy_height: 2.0,
        }
    }
}

/// What one class gets. The product's label gives these figures, so they have no defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Treatment {
    /// Map it, and spray nothing.
    pub report_only: bool,
    /// Its name.
    pub product: String,
    /// For one patch.
    pub dose_ml: f64,
    /// From the nozzle to the patch.
    pub stand_off: f64,
    /// Before the same place gets this product again.
    pub cooldown_hours: f64,
    /// The most doses of this product in a zone.
    pub zone_cap: u32,
    /// The time that the cap counts over.
    pub cap_days: f64,
    /// Before its zone may be picked. It must be given, even if it is zero.
    pub pre_harvest_days: Option<f64>,
}

/// What counts as standing still.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrolleyRules {
    /// Its frame. Where tf lacks that, the cameras' motion stands for the trolley's.
    pub frame: String,
    /// In metres a second.
    pub max_speed: f64,
    /// For how long it must have been slower.
    #[serde(with = "seconds")]
    pub settle: Duration,
}

impl Default for TrolleyRules {
    fn default() -> Self {
        Self { frame: "base_link".into(), max_speed: 0.01, settle: Duration::from_millis(300) }
    }
}

/// How long others may take.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// From sending a goal to cancelling it.
    #[serde(with = "seconds")]
    pub goal: Duration,
    /// From cancelling a goal to giving the arm up.
    #[serde(with = "seconds")]
    pub cancel: Duration,
    /// Between heartbeats.
    #[serde(with = "seconds")]
    pub heartbeat: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { goal: Duration::from_secs(30), cancel: Duration::from_secs(3), heartbeat: Duration::from_secs(2) }
    }
}
