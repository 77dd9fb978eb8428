//! One organ, as all its views together show it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use nalgebra::{Matrix3, Point3, Unit, Vector3};

use crate::detect::Detection;
use crate::locate::{Form, Location};

/// Views in a row share their errors, and trusses sway, so each view reopens the position by this much (metres).
const DRIFT_PER_VIEW: f64 = 0.0007;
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
    /// Whether a goal has been sent for it.
    pub attempted: bool,
    /// Frames in a row in which the camera saw through its place.
    pub(super) seen_through: u32,
    opinions: BTreeMap<Arc<str>, Opinion>,
    /// How many views the opinions rest on, after fading.
    evidence: f64,
}

/// One located detection, in the world frame.
pub(super) struct View<'a> {
    pub detection: &'a Detection,
    pub form: Form,
    pub location: Location,
    pub camera: Point3<f64>,
    pub stamp: Duration,
}

impl Target {
    pub(super) fn new(id: u64, first: &View) -> Self {
        let mut target = Self {
            id,
            form: first.form,
            location: first.location,
            views: 0,
            last_seen: first.stamp,
            last_called: first.detection.called.class.clone(),
            view: Vector3::z_axis(),
            attempted: false,
            seen_through: 0,
            opinions: BTreeMap::new(),
            evidence: 0.0,
        };
        target.note(first);
        target
    }

    /// A Kalman update for something that stands still.
    pub(super) fn update(&mut self, view: &View) {
        let (known, seen) = (&mut self.location, &view.location);
        let prior = known.covariance + Matrix3::identity() * DRIFT_PER_VIEW.powi(2);
        if let Some(gain) = (prior + seen.covariance).try_inverse().map(|inverse| prior * inverse) {
            known.position += gain * (seen.position - known.position);
            known.radius += gain.trace() / 3.0 * (seen.radius - known.radius);
            known.covariance = prior - gain * prior;
        }
        self.note(view);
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
        (self.last_seen, self.last_called, self.seen_through) = (view.stamp, view.detection.called.class.clone(), 0);
        self.view = Unit::new_normalize(self.location.position - view.camera);
    }

    /// Each class with the opinion of it, the one that it was called most often first.
    pub fn opinions(&self) -> Vec<(&str, Opinion)> {
        let mut opinions: Vec<_> = self.opinions.iter().map(|(class, &opinion)| (&**class, opinion)).collect();
        opinions.sort_by(|a, b| b.1.share.total_cmp(&a.1.share).then(b.1.score.total_cmp(&a.1.score)));
        opinions
    }

    /// What it was called most often.
    pub fn class(&self) -> &str {
        self.opinions().first().map_or(&self.last_called, |(class, _)| class)
    }
}
