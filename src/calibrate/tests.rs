use nalgebra::{Isometry3, Vector3};
use proptest::prelude::*;

use super::*;
use crate::camera::Intrinsics;
use crate::testing::seeded;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/calibration");

/// Exact views of a marker half a metre ahead, from a camera that turns by up to `turns` about each axis.
fn views(camera: &Isometry3<f64>, mounting: Mounting, turns: [f64; 3]) -> Vec<View> {
    let marker = Isometry3::new([0.4, 0.1, 0.2].into(), [0.3, -1.0, 2.0].into());
    let view = |n: f64| {
        let wave = Vector3::new((1.7 * n).sin(), (2.9 * n).cos(), (4.3 * n).sin());
        let pose = Isometry3::new(Vector3::z() * 0.5 + wave.zxy() * 0.1, wave.component_mul(&Vector3::from(turns)));
        let link = marker * (camera * pose).inverse();
        let tool = if mounting == Mounting::EyeInHand { link } else { link.inverse() };
        View { name: n.to_string(), tool, sighting: Sighting { pose, error: 0.1 } }
    };
    (0..12).map(f64::from).map(view).collect()
}

#[test]
fn poses_that_turn_about_one_axis_and_the_wrong_mounting_are_refused() {
    let cause = |turns, mounting| {
        solve(&views(&Isometry3::translation(0.1, 0.0, 0.0), Mounting::EyeInHand, turns), mounting, 1.0)
            .unwrap_err()
            .to_string()
    };
    assert!(cause([0.0, 0.02, 0.8], Mounting::EyeInHand).contains("too alike"));
    assert!(cause([0.4; 3], Mounting::EyeToHand).contains("disagree"));
}

#[test]
fn the_example_files_open_and_a_hand_eye_file_survives_writing() {
    assert_eq!(Intrinsics::read(format!("{EXAMPLES}/colour.yaml").as_ref()).unwrap().size(), (1280, 720));
    for (name, mount) in [("wrist", "tool0"), ("trolley", "base_link")] {
        let read = HandEye::read(format!("{EXAMPLES}/{name}.calib").as_ref()).unwrap();
        let again = HandEye::from_yaml(&read.to_yaml(name).unwrap()).unwrap();
        assert_eq!((again.mount(), again.pose.translation), (mount, read.pose.translation));
        assert!(again.pose.rotation.angle_to(&read.pose.rotation) < 1e-7);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn any_camera_is_found_despite_two_outliers_and_a_shrunk_print(place in prop::array::uniform6(-1.7..1.7), in_hand: bool) {
        let camera = Isometry3::new(Vector3::from_row_slice(&place[..3]) * 0.2, Vector3::from_row_slice(&place[3..]));
        let mounting = if in_hand { Mounting::EyeInHand } else { Mounting::EyeToHand };
        let mut views = views(&camera, mounting, [0.4; 3]);
        views.iter_mut().for_each(|view| view.sighting.pose.translation.vector /= 0.97);
        [3, 7].into_iter().for_each(|slipped| views[slipped].tool *= Isometry3::translation(0.02, 0.0, 0.01));
        let solution = solve(&views, mounting, 1.0).unwrap();
        let error = solution.camera.inv_mul(&camera);
        prop_assert!(error.translation.vector.norm() < 1e-5 && error.rotation.angle() < 1e-5 && (solution.print_scale - 0.97).abs() < 1e-4);
        prop_assert_eq!((0..12).filter(|&view| !solution.residuals[view].1).collect::<Vec<_>>(), [3, 7]);
    }
}
