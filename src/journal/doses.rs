//! What has been sprayed where, and what that forbids.

use std::collections::HashMap;

use nalgebra::Point3;
use serde::{Deserialize, Serialize};

use crate::grid::{Grid, Placed};
use crate::plan::Cone;

/// No cone, with its patch, reaches further from that patch's centre, in metres.
const CONE_RANGE: f64 = 1.0;

/// One pulse, in the lasting frame. Times are seconds of the journal's clock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dose {
    /// Its goal's number in the journal.
    #[serde(skip)]
    pub record: i64,
    /// What was sprayed.
    pub product: String,
    /// How much.
    pub millilitres: f64,
    /// How many targets it was for.
    pub targets: usize,
    /// The frame's name.
    pub frame: String,
    /// The middle of those targets.
    pub centre: Point3<f64>,
    /// From there to the furthest one's centre.
    pub spread: f64,
    /// Where the spray went.
    pub cone: Cone,
    /// In square metres, at the patch.
    pub footprint: f64,
    /// When.
    pub clock: f64,
    /// As its treatment had it then.
    pub cooldown: f64,
    /// Likewise.
    pub pre_harvest: f64,
}

/// A zone has no height.
fn on_the_floor(point: &Point3<f64>) -> Point3<f64> {
    Point3::new(point.x, point.y, 0.5)
}

impl Placed for Dose {
    fn place(&self) -> Point3<f64> {
        on_the_floor(&self.centre)
    }
}

/// The doses that count.
#[derive(Default)]
pub struct Doses {
    /// The journal's clock.
    pub now: f64,
    by_frame: HashMap<String, InFrame>,
}

#[derive(Default)]
struct InFrame {
    doses: Grid<Dose>,
    /// When the last of their pre-harvest intervals and of their cooldowns end.
    harvest_from: f64,
    spray_from: f64,
}

impl Doses {
    pub(super) fn add(&mut self, dose: Dose) {
        let frame = self.by_frame.entry(dose.frame.clone()).or_default();
        frame.harvest_from =
            frame.harvest_from.max(if dose.pre_harvest > 0.0 { dose.clock + dose.pre_harvest } else { 0.0 });
        frame.spray_from = frame.spray_from.max(dose.clock + dose.cooldown);
        frame.doses.insert(dose);
    }

    pub(super) fn remove(&mut self, dose: &Dose) {
        if let Some(frame) = self.by_frame.get_mut(&dose.frame) {
            frame.doses.take(&dose.place(), 0.0, |other| other.record == dose.record);
        }
    }

    fn near(&self, frame: &str, point: &Point3<f64>, range: f64) -> impl Iterator<Item = &Dose> {
        let point = on_the_floor(point);
        self.by_frame.get(frame).into_iter().flat_map(move |frame| frame.doses.near(point, range))
    }

    /// Whether a pre-harvest interval runs somewhere that cannot be found from this frame, or from none.
    pub fn forbids_picking_elsewhere(&self, known: Option<&str>) -> bool {
        self.by_frame.iter().any(|(name, frame)| Some(&**name) != known && self.now < frame.harvest_from)
    }

    /// Whether a cooldown runs somewhere that cannot be found from this frame.
    pub fn forbids_spraying_elsewhere(&self, known: &str) -> bool {
        self.by_frame.iter().any(|(name, frame)| name != known && self.now < frame.spray_from)
    }

    /// Whether a pre-harvest interval runs within `zone` metres.
    pub fn forbids_picking(&self, frame: &str, point: &Point3<f64>, zone: f64) -> bool {
        self.by_frame.get(frame).is_some_and(|frame| self.now < frame.harvest_from)
            && self
                .near(frame, point, zone)
                .any(|dose| dose.pre_harvest > 0.0 && self.now < dose.clock + dose.pre_harvest)
    }

    /// The doses of a product near a point whose cooldown, as it was then or as it is now, still runs.
    pub fn cooling<'a>(
        &'a self,
        frame: &'a str,
        point: &Point3<f64>,
        product: &'a str,
        cooldown: f64,
    ) -> impl Iterator<Item = &'a Dose> {
        let runs = move |dose: &&Dose| self.now < dose.clock + dose.cooldown.max(cooldown) && dose.is_of(product);
        self.near(frame, point, CONE_RANGE).filter(runs)
    }

    /// The doses of a product within `range` metres in the last `period` seconds.
    pub fn recent<'a>(
        &'a self,
        frame: &'a str,
        point: &Point3<f64>,
        product: &'a str,
        period: f64,
        range: f64,
    ) -> impl Iterator<Item = &'a Dose> {
        self.near(frame, point, range).filter(move |dose| self.now < dose.clock + period && dose.is_of(product))
    }
}

impl Dose {
    /// A product that was typed again in another case is the same.
    fn is_of(&self, product: &str) -> bool {
        self.product.trim().eq_ignore_ascii_case(product.trim())
    }
}
