//! Neighbours that the detector missed, of which a leaf lets only some ripening skin show.

use nalgebra::{Point3, Vector3};

use super::Ball;
use crate::world::Space;

/// Skin this far outside a known fruit's outline, in metres, is still its own.
const RIM: f64 = 0.004;
/// Fewer points than this could be stray.
const MIN_POINTS: usize = 4;
/// The rest are in radii of the fruit, which its neighbours are taken to share. Skin further away is in no finger's way.
const RANGE: f64 = 3.5;
/// Points this near each other are one fruit's, whose centre is this far behind them,
const ONE_FRUIT: f64 = 1.6;
const BEHIND: f64 = 0.7;
/// and at least this far from the next one's.
const APART: f64 = 2.3;

/// The fruit around `fruit` that is not `known`. `sight` leads from the camera to it.
pub fn glimpsed_around(fruit: Ball, sight: &Vector3<f64>, known: &[Ball], space: &Space) -> Vec<Ball> {
    let Ball { position, radius } = fruit;
    // By the line of sight, as stereo gives a fruit's pixels the depth of a leaf beside them.
    let mut points = space.reddish_points(|camera, point| {
        let is_on =
            |ball: &Ball| (ball.position - camera).cross(&(point - camera).normalize()).norm() < ball.radius + RIM;
        (point - position).norm() < RANGE * radius && !is_on(&fruit) && !known.iter().any(is_on)
    });
    points.sort_by_cached_key(|point| (point - position).norm().to_bits());
    let mut found = Vec::new();
    while let Some(&first) = points.first() {
        let is_same = |point: &mut Point3<f64>| (*point - first).norm() < ONE_FRUIT * radius;
        let skin: Vec<_> = points.extract_if(.., is_same).map(|point| point - position).collect();
        let offset = skin.iter().sum::<Vector3<f64>>() / skin.len() as f64 + sight * BEHIND * radius;
        let apart = offset * (APART * radius / offset.norm()).max(1.0);
        found.extend((skin.len() >= MIN_POINTS).then_some(Ball { position: position + apart, radius }));
    }
    found
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use image::{Rgb, RgbImage};
    use nalgebra::Isometry3;

    use super::*;
    use crate::camera::RgbdFrame;
    use crate::testing::{self, camera, depth_of};
    use crate::world::DepthView;

    #[test]
    fn a_red_sliver_beside_a_fruit_is_a_whole_neighbour_unless_a_known_one_explains_it() {
        let [fruit, neighbour] = [0.0, 0.07].map(|x| Ball { position: [x, 0.0, 0.5].into(), radius: 0.03 });
        let balls = [fruit, neighbour].map(|Ball { position, radius }| testing::Ball { centre: position, radius });
        let depth = depth_of(&camera(), &balls);
        let is_red = |x, y| (x < 380 || y < 220) && depth.at([x, y].map(f64::from)).is_some_and(|metres| metres < 1.0);
        let colour = RgbImage::from_fn(640, 480, |x, y| Rgb(if is_red(x, y) { [200, 40, 30] } else { [60, 130, 50] }));
        let frame = RgbdFrame::new(Duration::ZERO, colour, depth, camera(), Isometry3::identity()).unwrap();
        let mut space = Space::default();
        space.add(DepthView::of(&frame, &[]));

        let found = glimpsed_around(fruit, &Vector3::z(), &[], &space);
        assert!(!found.is_empty() && found.iter().all(|ball| (ball.position - neighbour.position).norm() < 0.04));
        assert!(glimpsed_around(fruit, &Vector3::z(), &[neighbour], &space).is_empty());
    }
}
