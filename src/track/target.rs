//! One organ, as all its views together show it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use nalgebra::{Matrix3, Point3, Unit, Vector3};

use crate::detect::Detection;
use crate::grid::Placed;
use crate::locate::{Form, Location, Patch};

/// Views in a row share their errors, so each view reopens the position by this much (metres).
const DRIFT_PER_VIEW: f64 = 0.0007;
/// A shift that lasts becomes the place of rest in about this long.
const SETTLING: Duration = Duration::from_secs(10);
/// A shift that differs from the last by more than this (metres) may be one frame's wrong pose.
const MAX_STEP: f64 = 0.008;
/// Fruit ripens, so an old view's opinion fades.
const OPINION_HALF_LIFE: Duration = Duration::from_secs(3600);

/// What the views say of one class.
#[derive(Clone, Copy, Debug, Default)]
pub struct Opinion {
    /// The share of views that called it this.
    pub share: f64,
    /// Its mean score for this.
    pub score: f64,
}

impl Opinion {
    /// Whether it is at least this strong. The slack absorbs the rounding of running means.
    pub fn reaches(&self, share: f64, score: f64) -> bool {
        self.share + 1e-9 >= share && self.score + 1e-6 >= score
    }
}

/// A tracked organ, in the world frame.
#[derive(Clone, Debug)]
pub struct Target {
    /// Never used again, also after a restart of tracking.
    pub id: u64,
    /// What kind of organ it is.
    pub form: Form,
    /// Fused over its views.
    pub location: Location,
    /// In how many frames it was located.
    pub views: u32,
    /// The stamp of the last of them.
    pub last_seen: Duration,
    /// What that view called it.
    pub last_called: Arc<str>,
    /// From the camera to the organ in that view.
    pub view: Unit<Vector3<f64>>,
    /// Whether that view moved it far, so that its position rests on that view alone.
    pub has_jumped: bool,
    /// The stamp of its first view.
    pub first_seen: Duration,
    /// Where it hangs when its truss is still.
    pub(super) rest: Point3<f64>,
    rest_covariance: Matrix3<f64>,
    /// Its largest recent shift from there.
    pub(super) swing: f64,
    /// Frames since its last view that pointed its way.
    pub(super) missed: u32,
    /// Frames in a row in which the camera saw through its place.
    pub(super) seen_through: u32,
    opinions: BTreeMap<Arc<str>, Opinion>,
    /// How many views the opinions rest on, after fading.
    evidence: f64,
}

/// One located detection, in the world frame.
pub(super) struct View<'a> {
    /// Its index in the frame.
    pub observation: usize,
    pub detection: &'a Detection,
    pub form: Form,
    pub location: Location,
    pub camera: Point3<f64>,
    pub stamp: Duration,
}

impl Placed for Target {
    fn place(&self) -> Point3<f64> {
        self.location.position
    }
}

impl Target {
    pub(super) fn new(id: u64, first: &View, shift: &Vector3<f64>) -> Self {
        let mut target = Self {
            id,
            form: first.form,
            location: first.location,
            views: 0,
            last_seen: first.stamp,
            last_called: first.detection.called.class.clone(),
            view: Vector3::z_axis(),
            has_jumped: false,
            first_seen: first.stamp,
            rest: first.location.position - shift,
            rest_covariance: first.location.covariance,
            swing: shift.norm(),
            missed: 0,
            seen_through: 0,
            opinions: BTreeMap::new(),
            evidence: 0.0,
        };
        target.note(first);
        target
    }

    /// A Kalman update of its place at rest, from a view of its truss shifted by `shift`.
    pub(super) fn update(&mut self, view: &View, shift: &Vector3<f64>) {
        self.has_jumped = (shift - self.sway()).norm() > MAX_STEP;
        let (known, seen) = (&mut self.location, &view.location);
        let prior = self.rest_covariance + Matrix3::identity() * DRIFT_PER_VIEW.powi(2);
        if let Some(gain) = (prior + seen.covariance).try_inverse().map(|inverse| prior * inverse) {
            let share = gain.trace() / 3.0;
            self.rest += gain * (seen.position - shift - self.rest);
            self.rest_covariance = prior - gain * prior;
            known.radius += share * (seen.radius - known.radius);
            known.patch = known.patch.zip(seen.patch).map(|(known, seen)| blend(&known, &seen, share));
        }
        (known.position, known.hidden) = (self.rest + shift, seen.hidden);
        // A shift is known only as well as one view is.
        known.covariance = self.rest_covariance + seen.covariance * f64::from(shift.norm() > 0.0);
        let elapsed = view.stamp.saturating_sub(self.last_seen).div_duration_f64(SETTLING).min(0.05);
        self.rest += shift * elapsed;
        self.swing = (self.swing * (1.0 - 3.0 * elapsed)).max(shift.norm());
        self.note(view);
    }

    /// From its place at rest to where it was last seen.
    pub(super) fn sway(&self) -> Vector3<f64> {
        self.location.position - self.rest
    }

    /// Whether a view that was paired with nothing may yet be of this: inside it, or in line with it and poor in depth.
    pub(super) fn could_be(&self, view: &View, shift: &Vector3<f64>) -> bool {
        let offset = view.location.position - shift - self.rest;
        let (sight, radius) =
            ((view.location.position - view.camera).normalize(), self.location.radius.max(view.location.radius));
        let is_in_line = self.missed > 0 && offset.cross(&sight).norm() < 0.8 * radius && offset.norm() < 1.7 * radius;
        self.form == view.form && (offset.norm() < radius || is_in_line)
    }

    fn note(&mut self, view: &View) {
        let faded =
            self.evidence * 0.5f64.powf(view.stamp.saturating_sub(self.last_seen).div_duration_f64(OPINION_HALF_LIFE));
        self.evidence = faded + 1.0;
        let kept = faded / self.evidence;
        self.opinions
            .values_mut()
            .for_each(|opinion| *opinion = Opinion { share: opinion.share * kept, score: opinion.score * kept });
        for found in &view.detection.scores {
            let opinion = self.opinions.entry(found.class.clone()).or_default();
            opinion.score += f64::from(found.score) / self.evidence;
            opinion.share += f64::from(found.class == view.detection.called.class) / self.evidence;
        }
        self.views = self.views.saturating_add(1);
        (self.last_seen, self.last_called) = (self.last_seen.max(view.stamp), view.detection.called.class.clone());
        self.missed = 0;
        self.view = Unit::new_normalize(self.location.position - view.camera);
    }

    /// Each class with the opinion of it, the one that it was called most often first.
    pub fn opinions(&self) -> Vec<(&str, Opinion)> {
        let mut opinions: Vec<_> = self.opinions.iter().map(|(class, &opinion)| (&**class, opinion)).collect();
        opinions.sort_by(|a, b| b.1.share.total_cmp(&a.1.share).then(b.1.score.total_cmp(&a.1.score)));
        opinions
    }

    /// What it was called most often.
    pub fn class(&self) -> &Arc<str> {
        let rank = |a: &Opinion, b: &Opinion| a.share.total_cmp(&b.share).then(a.score.total_cmp(&b.score));
        self.opinions.iter().max_by(|a, b| rank(a.1, b.1)).map_or(&self.last_called, |(class, _)| class)
    }

    /// Whether its opinions rest on this many views, after the old ones have faded.
    pub fn is_known_from(&self, views: u32) -> bool {
        self.evidence + 0.5 >= f64::from(views)
    }

    /// The sum of the opinions of some classes, and the best score of any other.
    pub fn support(&self, is_meant: impl Fn(&str) -> bool) -> (Opinion, f64) {
        self.opinions.iter().fold((Opinion::default(), 0.0), |(sum, rival), (class, one)| {
            if is_meant(class) {
                (Opinion { share: sum.share + one.share, score: sum.score + one.score }, rival)
            } else {
                (sum, one.score.max(rival))
            }
        })
    }
}

/// A plane seen from behind keeps the side that was seen first.
fn blend(known: &Patch, seen: &Patch, share: f64) -> Patch {
    let towards =
        |own: Unit<Vector3<f64>>, other: Unit<Vector3<f64>>| own.lerp(&(*other * own.dot(&other).signum()), share);
    let (normal, along) = (Unit::new_normalize(towards(known.normal, seen.normal)), towards(known.along, seen.along));
    Patch {
        normal,
        along: Unit::try_new(along - *normal * normal.dot(&along), 1e-6).unwrap_or(seen.along),
        extent: [0, 1].map(|axis| known.extent[axis] + share * (seen.extent[axis] - known.extent[axis])),
    }
}
