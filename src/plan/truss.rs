//! Where a truss's stalks are likely to be. They are too thin, and too close to the fruit, for depth to be sure of them.

use nalgebra::Vector3;

use super::Ball;
use super::gripper::Obstacle;

/// A line of sight that is nearer to the vertical than this cosine has no "behind", as when the optical frame is the world.
const STEEP: f64 = 0.7;
/// Two fruit are of one truss if they are within this many times the sum of their radii.
const MATES: f64 = 1.8;
/// The rest are in radii of the fruit. Mates that are this far apart sideways hang on either side of the main stalk.
const BESIDE: f64 = 1.2;
/// That runs this far behind the gap between them,
const BEHIND: f64 = 0.5;
/// and is kept this far from.
const MAIN_RADIUS: f64 = 0.18;
/// Without a mate to tell the side, it may run this far to either one, and this far behind.
const RIM: [f64; 2] = [0.95, 0.65];
/// A fruit's own stalk leaves the main one this far above the fruit's centre, and bends down at this height.
const FORK: f64 = 0.85;
const KNEE: f64 = 1.3;
const OWN_RADIUS: f64 = 0.1;
/// The height and the radius of another fruit's calyx and stalk, in its own radii.
const CROWN: [f64; 2] = [1.15, 0.3];

/// The stalks near a fruit, from its centre. `others` hang there or once did, and `sight` leads from the camera to it.
/// `is_free` says whether a camera saw through a place.
pub fn likely_stalks<'a>(
    fruit: Ball,
    sight: &Vector3<f64>,
    others: impl Iterator<Item = &'a Ball>,
    is_free: impl Fn(Vector3<f64>) -> bool,
) -> Vec<Obstacle> {
    let (radius, up) = (fruit.radius, Vector3::z() * fruit.radius);
    let away = sight.xy().push(0.0).normalize() * radius;
    let (mut stalks, mut crowns) = (Vec::new(), Vec::new());
    let mut string = |from: Vector3<f64>, to: Vector3<f64>, balls: u8, thickness: f64| {
        let ball = |step: u8| from.lerp(&to, f64::from(step) / f64::from(balls - 1)).cast();
        stalks.extend((0..balls).map(|step| Obstacle { offset: ball(step), radius: (thickness * radius) as f32 }));
    };
    let (mut is_alone, is_from_side) = (true, sight.z.abs() <= STEEP);
    for other in others {
        let offset = other.position - fruit.position;
        crowns.push(Obstacle {
            offset: (offset + Vector3::z() * CROWN[0] * other.radius).cast(),
            radius: (CROWN[1] * other.radius) as f32,
        });
        let is_mate = offset.xy().norm() > BESIDE * radius && offset.norm() < MATES * (radius + other.radius);
        if is_mate && is_from_side {
            is_alone = false;
            let (gap, rise) = (offset.xy().push(0.0) / 2.0 + away * BEHIND, offset.z / radius);
            // It goes on downwards to fruit that may be hidden.
            string(gap + up * (rise + FORK).min(-FORK), gap + up * (rise.max(0.0) + FORK), 10, MAIN_RADIUS);
            string(up * KNEE, gap + up * FORK, 4, OWN_RADIUS);
        }
    }
    for side in [-1.0, 1.0].into_iter().filter(|_| is_alone && is_from_side) {
        let rim = away.cross(&Vector3::z()) * side * RIM[0] + away * RIM[1];
        if !is_free(rim) {
            string(rim - up * FORK, rim + up * FORK, 8, MAIN_RADIUS);
            string(up * KNEE, rim + up * FORK, 4, OWN_RADIUS);
        }
    }
    [stalks, crowns].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ball(x: f64, z: f64) -> Ball {
        Ball { position: [x, 0.5, z].into(), radius: 0.025 }
    }

    fn covers(all: &[Obstacle], at: Vector3<f32>) -> bool {
        all.iter().any(|one| (one.offset - at).norm() < one.radius)
    }

    #[test]
    fn a_lone_fruit_has_a_stalk_behind_each_rim_that_was_not_seen_to_be_free() {
        let stalks = likely_stalks(ball(0.0, 1.0), &Vector3::y(), [].iter(), |at| at.x < 0.0);
        assert!(covers(&stalks, [0.024, 0.016, 0.0].into()) && stalks.iter().all(|one| one.offset.x >= 0.0));
    }

    #[test]
    fn a_stalk_is_assumed_behind_the_gap_to_a_mate_and_only_above_a_fruit_further_off() {
        let stalks = |other| likely_stalks(ball(0.0, 1.0), &Vector3::y(), [other].iter(), |_| true);
        let beside = stalks(ball(0.06, 0.97));
        assert!(covers(&beside, [0.03, 0.0125, -0.01].into()) && beside.iter().all(|one| one.offset.x >= 0.0));
        let apart = stalks(ball(0.2, 0.97));
        assert!(apart.len() == 1 && covers(&apart, [0.2, 0.0, 0.0].into()));
    }
}
