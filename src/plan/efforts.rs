//! What has been tried on each target. It is kept by place, as a track may be lost and found again.

use std::collections::VecDeque;
use std::time::Duration;

use nalgebra::Point3;

use super::geometry::Direction;
use super::skip::require;
use super::{Ball, Goal, Skip};
use crate::config::Job;
use crate::dispatch::Ending;
use crate::grid::{Grid, Placed};
use crate::track::Target;
use crate::world::World;

/// A target is within this many metres of where it was last seen.
const DRIFT: f64 = 0.15;
/// Picks are checked within this many metres of the camera.
const IN_VIEW: f64 = 2.0;
/// The plants have grown after this long.
const MEMORY: Duration = Duration::from_secs(24 * 3600);
/// A fruit that this many later frames show was not picked.
const STILL_THERE: u32 = 2;
/// A way that failed rules out those within this many radians of it.
const SAME_WAY: f64 = 0.35;
/// How often an arm may refuse a target: from one place of the camera, and in all.
const REFUSALS: [usize; 2] = [4, 16];
/// A refusal holds until the camera has moved this far.
const SAME_PLACE: f64 = 0.05;
/// The stalks of this many picked fruit are remembered.
const STALKS: usize = 32;

#[derive(Clone)]
struct Effort {
    job: Job,
    target: u64,
    position: Point3<f64>,
    radius: f64,
    /// When its last goal ended.
    ended: Duration,
    /// The ways that an arm went in vain.
    failed: Vec<Direction>,
    /// The ways that an arm would not go: which arm, and where the camera was.
    refused: Vec<(Direction, usize, Point3<f64>)>,
    claim: Option<Claim>,
}

/// A success that no view has borne out yet.
#[derive(Clone)]
struct Claim {
    record: i64,
    arm: usize,
    way: Direction,
    seen_since: u32,
}

impl Placed for Effort {
    fn place(&self) -> Point3<f64> {
        self.position
    }
}

impl Effort {
    fn is_about(&self, job: Job, target: u64, position: &Point3<f64>, radius: f64) -> bool {
        self.job == job && (self.target == target || (self.position - position).norm() < self.radius.max(radius))
    }
}

/// What a later view says of a pick.
pub struct Check {
    /// The goal's number in the journal.
    pub record: i64,
    /// Its arm's.
    pub arm: usize,
    /// Whether the fruit is gone.
    pub is_gone: bool,
}

/// All the efforts.
#[derive(Default)]
pub struct Efforts {
    by_place: Grid<Effort>,
    /// Where the last fruit were picked, the newest first. Their stalks are still there.
    picked: VecDeque<Ball>,
}

/// Those on one target, as one arm sees them from one place.
pub(super) struct History<'a> {
    pub picked: &'a VecDeque<Ball>,
    efforts: Vec<&'a Effort>,
    arm: usize,
    camera: Option<Point3<f64>>,
}

impl Efforts {
    pub(super) fn history(&self, job: Job, target: &Target, arm: usize, camera: Option<Point3<f64>>) -> History<'_> {
        let (position, radius) = (target.location.position, target.location.radius);
        let efforts =
            self.by_place.near(position, DRIFT).filter(|effort| effort.is_about(job, target.id, &position, radius));
        History { picked: &self.picked, efforts: efforts.collect(), arm, camera }
    }

    /// Notes how a goal ended, which was planned with the camera at this place.
    pub fn note(&mut self, goal: &Goal, record: i64, arm: usize, camera: Point3<f64>, ending: Ending, now: Duration) {
        let (job, way, Goal { target, position, radius, .. }) = (goal.task.job(), goal.task.axis(), goal);
        let known = self.by_place.take(position, DRIFT, |effort| effort.is_about(job, *target, position, *radius));
        let mut effort = Effort {
            job,
            target: *target,
            position: *position,
            radius: *radius,
            ended: now,
            failed: known.iter().flat_map(|effort| effort.failed.clone()).collect(),
            refused: known.iter().flat_map(|effort| effort.refused.clone()).collect(),
            claim: None,
        };
        match ending {
            // From here on the journal remembers a dose.
            Ending::Done if job == Job::Spray => return,
            Ending::Done => {
                effort.claim = Some(Claim { record, arm, way, seen_since: 0 });
                self.picked.push_front(Ball { position: *position, radius: *radius });
                self.picked.truncate(STALKS);
            }
            Ending::Unreachable | Ending::Rejected => effort.refused.push((way, arm, camera)),
            _ => effort.failed.push(way),
        }
        self.by_place.insert(effort);
    }

    /// Follows the targets in a camera's newest frame, and checks the picks against it if `verify`.
    pub fn review(&mut self, world: &World, camera: usize, verify: bool) -> Vec<Check> {
        let (Some(glimpse), mut checks) = (world.glimpses.get(&camera), Vec::new()) else { return Vec::new() };
        for mut effort in self.by_place.take(&glimpse.camera(), IN_VIEW, |effort| effort.job == Job::Pick) {
            let is_it = |target: &&Target| {
                let place = &target.location;
                place.patch.is_none()
                    && glimpse.seen.contains(&target.id)
                    && effort.is_about(Job::Pick, target.id, &place.position, place.radius)
            };
            let seen = world.tracker.near(effort.position, DRIFT).find(is_it);
            effort.position = seen.map_or(effort.position, |target| target.location.position);
            if let Some(claim) = effort.claim.as_mut().filter(|_| verify && glimpse.stamp >= effort.ended) {
                claim.seen_since += u32::from(seen.is_some());
                let (record, arm) = (claim.record, claim.arm);
                if claim.seen_since >= STILL_THERE {
                    checks.push(Check { record, arm, is_gone: false });
                    effort.failed.push(claim.way);
                    effort.claim = None;
                } else if seen.is_none() && world.space.is_free_now(&effort.position) {
                    checks.push(Check { record, arm, is_gone: true });
                    continue;
                }
            }
            self.by_place.insert(effort);
        }
        self.by_place.tidy(|effort| glimpse.stamp < effort.ended + MEMORY);
        checks
    }
}

impl History<'_> {
    /// Whether another goal is in order.
    pub fn allows(&self, max_attempts: u32) -> Result<(), Skip> {
        require(self.efforts.iter().all(|effort| effort.claim.is_none()), Skip::Picked)?;
        let refusals = self.efforts.iter().map(|effort| effort.refused.len()).sum::<usize>();
        require(self.failures() < max_attempts as usize && refusals < REFUSALS[1], Skip::GaveUp)?;
        require(self.refused_here().count() < REFUSALS[0], Skip::Unreachable)
    }

    /// How many goals have come to nothing.
    pub fn setbacks(&self) -> usize {
        self.failures() + self.refused_here().count()
    }

    /// Whether a way differs from all of those.
    pub fn is_new(&self, way: &Direction) -> bool {
        let failed = self.efforts.iter().flat_map(|effort| &effort.failed);
        failed.chain(self.refused_here()).all(|tried| tried.angle(way) > SAME_WAY)
    }

    fn failures(&self) -> usize {
        self.efforts.iter().map(|effort| effort.failed.len()).sum()
    }

    fn refused_here(&self) -> impl Iterator<Item = &Direction> {
        let is_here = |place: &Point3<f64>| self.camera.is_none_or(|camera| (camera - place).norm() < SAME_PLACE);
        let refused = self.efforts.iter().flat_map(|effort| &effort.refused);
        refused.filter(move |(_, arm, place)| *arm == self.arm && is_here(place)).map(|(way, ..)| way)
    }
}
