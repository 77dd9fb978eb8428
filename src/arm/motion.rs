//! Finds clear moves: straight ones for the tool, and free ones between postures.

use std::f64::consts::TAU;

use nalgebra::{Isometry3, Point3, UnitQuaternion};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::collision::Checker;
use super::{AdapterConfig, Joints, Model, Obstacles, Path};

/// A free move is checked each time a joint has turned this far, and a straight one at these metres and radians.
const JOINT_STEP: f64 = 0.012;
const LINE_STEP: [f64; 2] = [0.004, 0.05];
/// A joint that turns further in one such step is flipping through a singularity.
const MAX_JUMP: f64 = 0.12;
/// How many random postures the solver starts from, and how many are tried as a way round.
const SEEDS: usize = 10;
const DETOURS: usize = 24;
/// The tool keeps this share of its distance from the straight way in, up to the full clearance.
const WIDENING: f64 = 0.3;

/// Plans the moves of one tool, for one job.
pub struct Mover<'a> {
    model: &'a Model,
    config: &'a AdapterConfig,
    checker: Checker<'a>,
    /// On the wrist.
    tool: Isometry3<f64>,
    /// The ends of the tool's straight way in, if it has one.
    pub(super) lane: Option<[Point3<f64>; 2]>,
    /// The radius of the fruit in the tool, if there is one.
    pub(super) held: Option<f64>,
}

impl<'a> Mover<'a> {
    /// The arm stands at `start`.
    pub fn new(
        model: &'a Model,
        config: &'a AdapterConfig,
        obstacles: &'a Obstacles,
        tool: Isometry3<f64>,
        start: &Joints,
    ) -> Self {
        let checker = Checker::new(model, obstacles, start, config.clearance);
        Self { model, config, checker, tool, lane: None, held: None }
    }

    pub(super) fn obstacles(&self) -> &Obstacles {
        self.checker.obstacles
    }

    pub(super) fn tool_at(&self, joints: &Joints) -> Isometry3<f64> {
        self.model.wrist(joints) * self.tool
    }

    pub(super) fn check(&self, joints: &Joints, seconds: f64) -> Result<(), String> {
        let tool = Point3::from(self.tool_at(joints).translation.vector);
        let aside = self.lane.map_or(f64::MAX, |[from, to]| {
            let share = ((tool - from).dot(&(to - from)) / (to - from).norm_squared().max(1e-12)).clamp(0.0, 1.0);
            (tool - from.lerp(&to, share)).norm()
        });
        self.checker.check(joints, seconds, WIDENING * aside, self.held.map(|radius| (tool, radius)))
    }

    /// The first posture is where the arm is, so it is not in question.
    fn checked(&self, path: Path, starts: f64) -> Result<Path, String> {
        // A coarse pass finds most faults at a fraction of the cost.
        for stride in [8, 1] {
            path.points()
                .skip(1)
                .step_by(stride)
                .try_for_each(|(time, posture, _)| self.check(posture, starts + time))?;
        }
        Ok(path)
    }

    /// Postures that put the tool at a pose, or at it turned about z by a multiple of a full turn over `turns`.
    /// Each comes with its turn, and the nearest to `near` is first.
    pub(super) fn postures(
        &self,
        pose: &Isometry3<f64>,
        turns: u8,
        near: &Joints,
    ) -> Vec<(Joints, UnitQuaternion<f64>)> {
        let (mut rng, mut found) = (ChaCha8Rng::seed_from_u64(0), Vec::<(Joints, _)>::new());
        for step in 0..turns {
            let turn = UnitQuaternion::from_euler_angles(0.0, 0.0, TAU * f64::from(step) / f64::from(turns));
            let (wrist, known) = (pose * turn * self.tool.inverse(), found.iter().map(|(one, _)| one.clone()).take(2));
            let seeds: Vec<_> = [near.clone()]
                .into_iter()
                .chain(known)
                .chain((0..SEEDS).map(|_| self.model.random(&mut rng)))
                .collect();
            for posture in seeds.iter().filter_map(|seed| self.model.solve(&wrist, seed, near)) {
                if found.iter().all(|(other, _)| (other - &posture).amax() > 0.05) {
                    found.push((posture, turn));
                }
            }
        }
        found.sort_by_key(|(posture, _)| (posture - near).norm().to_bits());
        found
    }

    /// The tool in a straight line, turning evenly.
    pub(super) fn straight(&self, from: &Joints, to: &Isometry3<f64>) -> Result<Path, String> {
        let start = self.tool_at(from);
        let length = (to.translation.vector - start.translation.vector).norm();
        let steps = (length / LINE_STEP[0]).max(start.rotation.angle_to(&to.rotation) / LINE_STEP[1]) as usize + 1;
        let mut postures = vec![from.clone()];
        for step in 1..=steps.min(1000) {
            let (pose, last) =
                (start.try_lerp_slerp(to, step as f64 / steps as f64, 1e-9).unwrap_or(*to), &postures[step - 1]);
            let next = self
                .model
                .solve(&(pose * self.tool.inverse()), last, last)
                .filter(|next| (next - last).amax() < MAX_JUMP);
            postures.push(next.ok_or("the straight line leaves the arm's reach, or passes a singularity")?);
        }
        self.checked(Path::new(postures, length, self.model, self.config), 0.0)
    }

    fn direct(&self, from: &Joints, to: &Joints, starts: f64) -> Result<Path, String> {
        let steps = ((to - from).amax() / JOINT_STEP) as usize + 1;
        let postures = (0..=steps).map(|step| from.lerp(to, step as f64 / steps as f64)).collect();
        self.checked(Path::new(postures, 0.0, self.model, self.config), starts)
    }

    /// From one posture to another, starting this many seconds from now: directly, or with one stop on a way round.
    pub fn free(&self, from: &Joints, to: &Joints, starts: f64) -> Result<Vec<Path>, String> {
        let cause = match self.direct(from, to, starts) {
            Ok(path) => return Ok(vec![path]),
            Err(cause) => cause,
        };
        let backed_off = [from, to].into_iter().flat_map(|end| [0.06, 0.15].map(|metres| (end, metres))).filter_map(
            |(end, metres)| {
                let pose = self.tool_at(end) * Isometry3::translation(0.0, 0.0, -metres);
                self.model.solve(&(pose * self.tool.inverse()), end, end)
            },
        );
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let scattered = (1..=DETOURS).map(|count| {
            let reach = count as f64 / DETOURS as f64;
            from.lerp(to, rng.random_range(0.2..0.8)).map(|position| position + rng.random_range(-reach..reach))
        });
        let by_way_of = |stop: Joints| {
            self.check(&stop, starts).ok()?;
            let first = self.direct(from, &stop, starts).ok()?;
            let second = self.direct(&stop, to, starts + first.duration).ok()?;
            Some(vec![first, second])
        };
        backed_off.chain(scattered).find_map(by_way_of).ok_or(cause)
    }
}
