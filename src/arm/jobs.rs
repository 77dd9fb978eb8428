//! All the moves of a goal, found and checked before the first is made.

use nalgebra::{Isometry3, Translation3};

use super::{Joints, Mover, Path};
use crate::plan::Pick;

/// How many turns about its axis are tried for a tool that takes any.
const ANY_TURN: u8 = 6;
/// How many postures are tried for one pose.
const POSTURES: usize = 6;
/// Seconds that a moving sprayer is aimed before its pulse is due.
const READY: f64 = 0.3;

/// A pick, in order.
pub struct PickMoves {
    /// To the approach pose.
    pub out: Vec<Path>,
    /// To the grasp.
    pub inward: Path,
    /// With the fruit, to the detach pose.
    pub detach: Path,
    /// To the retreat pose.
    pub retreat: Path,
    /// To where it is let go.
    pub carry: Vec<Path>,
    /// And home.
    pub back: Vec<Path>,
}

/// A spray, in order.
pub struct SprayMoves {
    /// To the nozzle's pose.
    pub out: Vec<Path>,
    /// Seconds from now to the start of the pulse, if the base moves.
    pub fires: Option<f64>,
    /// And home.
    pub back: Vec<Path>,
}

fn duration(paths: &[Path]) -> f64 {
    paths.iter().map(|path| path.duration).sum()
}

/// The first success, or else the first failure, which is that of the most natural posture.
fn first<T>(tries: impl Iterator<Item = Result<T, String>>, what: &str) -> Result<T, String> {
    let mut cause = None;
    let found = tries.take(POSTURES).find_map(|one| one.map_err(|why| _ = cause.get_or_insert(why)).ok());
    found.ok_or_else(|| cause.unwrap_or_else(|| format!("{what} is beyond the arm's reach")))
}

impl Mover<'_> {
    /// The moves for poses in the base's frame and a fruit of this radius, or why there are none.
    pub fn pick(&mut self, pick: &Pick, radius: f64, start: &Joints, home: &Joints) -> Result<PickMoves, String> {
        self.lane = Some([pick.approach, pick.grasp].map(|pose| pose.translation.vector.into()));
        let postures =
            self.postures(&pick.approach, if pick.fingers == 0 { ANY_TURN } else { pick.fingers.min(ANY_TURN) }, start);
        let with = |(ready, turn): (Joints, _)| {
            let turned = |pose: Isometry3<f64>| pose * Isometry3::from_parts(Translation3::identity(), turn);
            self.held = None;
            self.check(&ready, 0.0)?;
            let inward = self.straight(&ready, &turned(pick.grasp))?;
            let detach = self.straight(inward.end(), &turned(pick.detach))?;
            let retreat = self.straight(detach.end(), &turned(pick.retreat))?;
            let out = self.free(start, &ready, 0.0)?;
            let (carry, back) = self.deliver(retreat.end(), pick.place, radius, home)?;
            Ok(PickMoves { out, inward, detach, retreat, carry, back })
        };
        first(postures.into_iter().map(with), "the approach pose")
    }

    /// To the place, or without one to home; and home from there.
    fn deliver(
        &mut self,
        from: &Joints,
        place: Option<Isometry3<f64>>,
        radius: f64,
        home: &Joints,
    ) -> Result<(Vec<Path>, Vec<Path>), String> {
        self.held = Some(radius);
        let Some(place) = place else { return Ok((self.free(from, home, 0.0)?, Vec::new())) };
        let postures = self.postures(&place, ANY_TURN, &from.lerp(home, 0.5));
        let with = |(over, _): (Joints, _)| {
            self.held = Some(radius);
            self.check(&over, 0.0)?;
            let carry = self.free(from, &over, 0.0)?;
            self.held = None;
            Ok((carry, self.free(&over, home, 0.0)?))
        };
        first(postures.into_iter().map(with), "the place pose")
    }

    /// The moves for a nozzle pose in the base's present frame and a pulse of this many seconds.
    pub fn spray(
        &self,
        nozzle: &Isometry3<f64>,
        pulse: f64,
        start: &Joints,
        home: &Joints,
    ) -> Result<SprayMoves, String> {
        let velocity = self.obstacles().velocity;
        let aimed = |fires: f64| {
            let pose = Translation3::from(-velocity * (fires + pulse / 2.0)) * nozzle;
            let with = |(ready, _): (Joints, _)| {
                [fires, fires + pulse].into_iter().try_for_each(|seconds| self.check(&ready, seconds))?;
                let (out, back) = (self.free(start, &ready, 0.0)?, self.free(&ready, home, fires + pulse)?);
                Ok(SprayMoves { out, fires: (velocity.norm() > 0.0).then_some(fires), back })
            };
            first(self.postures(&pose, ANY_TURN, start).into_iter().map(with), "the nozzle's pose")
        };
        // On a moving base the pose depends on when the arm gets there, and that on the pose.
        let mut moves = aimed(READY)?;
        for _ in 0..4 {
            let needed = duration(&moves.out) + READY;
            if moves.fires.is_none_or(|fires| fires >= needed) {
                return Ok(moves);
            }
            moves = aimed(needed + READY)?;
        }
        Err("the arm cannot catch up with the patch".into())
    }
}
