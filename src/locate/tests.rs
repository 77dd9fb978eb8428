use proptest::prelude::*;

use super::*;
use crate::testing::{Ball, camera, depth_of, frame_with, seeded};

const BALL: Ball = Ball { centre: Point3::new(0.1, -0.05, 0.5), radius: 0.03 };

/// Locates the ball after `change` has had its way with each pixel's depth, given its place in the box from 0 to 1.
fn locate_changed(bbox: BBox, form: Form, change: impl Fn([f64; 2], f32) -> f32) -> Result<Location, Unlocated> {
    let (depth, whole) = (depth_of(&camera(), &[BALL]), BALL.bbox());
    let share = |at: [f64; 2]| {
        [
            (at[0] - f64::from(whole.x0)) / f64::from(whole.size()[0]),
            (at[1] - f64::from(whole.y0)) / f64::from(whole.size()[1]),
        ]
    };
    locate(&frame_with(|at| change(share(at), depth.at(at).unwrap() as f32)), &bbox, form)
}

fn error_mm(found: Result<Location, Unlocated>) -> f64 {
    (found.unwrap().position - BALL.centre).norm() * 1e3
}

#[test]
fn a_hole_at_the_centre_leaves_the_position_and_a_box_of_holes_gives_a_reason() {
    for hole in [0.0, f32::NAN, f32::INFINITY] {
        let in_middle = |[x, y]: [f64; 2], depth| if (x - 0.5).hypot(y - 0.5) < 0.2 { hole } else { depth };
        assert!(error_mm(locate_changed(BALL.bbox(), Form::Fruit, in_middle)) < 1.0);
        assert_eq!(locate_changed(BALL.bbox(), Form::Fruit, |_, _| hole), Err(Unlocated::NoDepth));
    }
}

#[test]
fn a_stem_across_the_middle_does_not_pull_the_fruit_forward() {
    assert!(
        error_mm(locate_changed(BALL.bbox(), Form::Fruit, |[x, _], depth| if (x - 0.5).abs() < 0.17 {
            0.42
        } else {
            depth
        })) < 1.0
    );
}

#[test]
fn a_half_hidden_fruit_is_placed_by_its_visible_half() {
    let visible = BBox { x1: BALL.bbox().centre()[0], ..BALL.bbox() };
    assert!(error_mm(locate_changed(visible, Form::Fruit, |[x, _], depth| if x > 0.5 { 0.42 } else { depth })) < 2.0);
}

#[test]
fn a_fruit_whose_curve_stereo_has_smoothed_away_stays_in_its_box() {
    let found = locate_changed(BALL.bbox(), Form::Fruit, |_, depth| if depth < 0.6 { 0.48 } else { depth }).unwrap();
    assert!(error_mm(Ok(found)) < 15.0 && (found.radius - BALL.radius).abs() < 0.006, "{found:?}");
}

#[test]
fn a_flower_is_on_its_petals_although_background_shows_between_them() {
    let petals = |[x, y]: [f64; 2], _| if ((y - 0.5).atan2(x - 0.5) * 5.0).cos() > 0.2 { 0.5 } else { 1.5 };
    assert!(error_mm(locate_changed(BALL.bbox(), Form::Flower, petals)) < 5.0);
}

#[test]
fn a_sliver_at_the_edge_and_a_box_outside_the_image_are_refused() {
    for bbox in [[0.0, 100.0, 15.0, 160.0], [700.0, 100.0, 760.0, 160.0]] {
        assert_eq!(locate_changed(bbox.into(), Form::Fruit, |_, depth| depth), Err(Unlocated::AtEdge));
    }
}

#[test]
fn a_half_hidden_fruit_says_so() {
    let visible = BBox { x1: BALL.bbox().centre()[0], ..BALL.bbox() };
    let half = locate_changed(visible, Form::Fruit, |[x, _], depth| if x > 0.5 { 0.42 } else { depth }).unwrap();
    let whole = locate_changed(BALL.bbox(), Form::Fruit, |_, depth| depth).unwrap();
    assert!((half.hidden - 0.5).abs() < 0.1 && whole.hidden < 0.1, "{half:?} {whole:?}");
    assert!(half.covariance.trace() > whole.covariance.trace());
}

#[test]
fn a_tilted_leaf_gives_its_normal_length_and_width() {
    let (centre, normal) = (Vector3::new(-0.1, 0.05, 0.5), Vector3::new(0.5, 0.0, -1.0).normalize());
    let (along, camera) = (Vector3::y(), camera());
    let depth = |at| {
        let z = normal.dot(&centre) / normal.dot(&camera.ray(at));
        let offset: Vector3<f64> = camera.ray(at) * z - centre;
        if (offset.dot(&along) / 0.05).hypot(offset.dot(&normal.cross(&along)) / 0.025) < 1.0 { z as f32 } else { 0.9 }
    };
    let found = locate(&frame_with(depth), &[166.0, 240.0, 233.0, 360.0].into(), Form::Leaf).unwrap();
    let patch = found.patch.unwrap();
    assert!((found.position.coords - centre).norm() < 0.003 && patch.normal.angle(&normal) < 0.06, "{found:?}");
    assert!(
        patch.along.dot(&along).abs() > 0.99 && (patch.extent[0] - 0.1).hypot(patch.extent[1] - 0.05) < 0.012,
        "{patch:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    #[test]
    fn wild_depth_in_any_box_gives_a_reason_or_a_sound_location(
        depths in prop::collection::vec(prop_oneof![any::<f32>(), 0.005f32..1000.0, 0.49f32..0.51], 1..4),
        stripe in 1.0..90.0,
        corner in prop::array::uniform2(-50f32..600.0),
        size in prop::array::uniform2(prop_oneof![0f32..6.0, 0f32..900.0]),
    ) {
        let frame = frame_with(|[x, y]| depths[((x + 0.3 * y) / stripe) as usize % depths.len()]);
        for found in [Form::Fruit, Form::Leaf].iter().flat_map(|&form| locate(&frame, &BBox::around(corner, size), form)) {
            prop_assert!(found.position.z > 0.0 && found.radius.is_finite() && found.covariance.cholesky().is_some(), "{found:?}");
        }
    }

    #[test]
    fn a_ball_anywhere_in_view_is_found_to_a_millimetre(x in -0.35..0.35, y in -0.25..0.25, z in 0.3..0.9, radius in 0.013..0.038) {
        let ball = Ball { centre: Point3::new(x * z, y * z, z), radius };
        let depth = depth_of(&camera(), &[ball]);
        let found = locate(&frame_with(|at| depth.at(at).unwrap() as f32), &ball.bbox(), Form::Fruit).unwrap();
        prop_assert!((found.position - ball.centre).norm() < 1e-3 && (found.radius - radius).abs() < 1e-3, "{found:?}");
    }
}
