//! First guesses at a fruit. Its box suggests a few outlines: all of it, or one that goes on behind
//! something on any side. For each outline, the points vote on the distance.

use nalgebra::{Vector2, Vector3};

use super::samples::Samples;
use super::spheroid::Spheroid;

/// The radius of an outline that is hidden both across and along, over half the box's longer side.
const LONGER: f32 = 1.18;
const BINS: usize = 96;
/// In radii.
const BIN_WIDTH: f32 = 0.1;

pub fn guesses(samples: &Samples) -> impl Iterator<Item = Spheroid> {
    let (half, longest) = (samples.half, samples.half.max());
    // A larger outline still touches the sides of the box that it does not go on beyond.
    let touching =
        move |radius: f32, [x, y]: [f32; 2]| (Vector2::new(x * (radius - half.x), y * (radius - half.y)), radius);
    let narrow = if half.x < half.y { [1.0, 0.0] } else { [0.0, 1.0] };
    let as_long = [0.0, 1.0, -1.0].map(|sign| touching(longest, narrow.map(|v| v * sign)));
    let directions = [[1., 0.], [-1., 0.], [0., 1.], [0., -1.], [1., 1.], [1., -1.], [-1., 1.], [-1., -1.]];
    let longer = directions.map(|direction| touching(LONGER * longest, direction));
    as_long.into_iter().chain(longer).filter_map(|(centre, radius)| vote(samples, centre, radius))
}

/// The ball with this outline, given at z = 1, that most points lie on.
fn vote(samples: &Samples, centre: Vector2<f32>, radius: f32) -> Option<Spheroid> {
    let width = (BIN_WIDTH * radius * samples.depth).max(0.7 * samples.noise());
    let (nearest, mut votes) = (samples.depth - width * BINS as f32 / 2.0, [0.0; BINS]);
    for point in samples.in_box() {
        let chord = radius * radius - (point.at - centre).norm_squared();
        // Near the rim, a pixel's error would swing the distance.
        if chord > 0.15 * radius * radius {
            let bin = (point.z / (1.0 - chord.sqrt()) - nearest) / width;
            if (0.0..BINS as f32).contains(&bin) {
                votes[bin as usize] += point.own;
            }
        }
    }
    let smoothed = votes.windows(3).map(|run| run[0] + 1.5 * run[1] + run[2]).enumerate();
    let (first, _) = smoothed.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, most)| most > 0.0)?;
    let run = &votes[first..first + 3];
    let distance = nearest + width * (first as f32 + 1.5 + (run[2] - run[0]) / run.iter().sum::<f32>());
    Some(Spheroid::ball(Vector3::new(centre.x, centre.y, 1.0) * distance, radius * distance))
}
