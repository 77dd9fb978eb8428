use super::*;
use crate::journal::Records;

const LEAF: Ball = Ball { centre: Point3::new(-0.1, 0.0, 0.6), radius: 0.025 };
const SPOTS: Scores = &[("septoria", 0.8)];

fn treated(pre_harvest_days: f64) -> Scene {
    Scene::new(configured(json!({"treatments.septoria": copper(pre_harvest_days), "pick.verify": false})))
}

fn spray(goal: &Goal) -> &plan::Spray {
    let Task::Spray(spray) = &goal.task else { panic!("not a spray") };
    spray
}

#[test]
fn only_a_treated_class_is_sprayed_and_only_after_several_agreeing_views() {
    for (class, reason) in [("leaf_mold", Skip::NoTreatment), ("mosaic_virus", Skip::ReportOnly)] {
        let mut scene = treated(0.0);
        assert_eq!((scene.goals(5, &[(LEAF, &[(class, 0.9)])]).len(), scene.skip(&LEAF)), (0, Some(reason)));
    }
    let mut scene = treated(0.0);
    scene.goals(2, &[(LEAF, &[("healthy", 0.9)])]);
    assert_eq!((scene.goals(4, &[(LEAF, SPOTS)]).len(), scene.skip(&LEAF)), (0, Some(Skip::Doubtful)));
    let mut scene = treated(0.0);
    assert_eq!([3, 1].map(|frames| scene.goals(frames, &[(LEAF, SPOTS)]).len()), [0, 1]);
}

#[test]
fn one_frame_with_a_wrong_pose_moves_no_spray() {
    let leaves = |shift: f64| [-0.09, 0.0, 0.09].map(|y| (ball([shift - 0.1, y, 0.6], 0.025), SPOTS));
    let mut scene = treated(0.0);
    assert!(scene.goals(3, &leaves(0.0)).is_empty() && scene.goals(1, &leaves(0.04)).is_empty());
    assert_eq!(scene.skip(&LEAF), Some(Skip::Moving));
    let goals = scene.goals(3, &leaves(0.0));
    assert!(!goals.is_empty() && goals.iter().all(|goal| (goal.position.x + 0.1).abs() < 0.01));
}

#[test]
fn neighbours_share_one_pulse_whose_cone_covers_them() {
    let leaves = [LEAF, ball([-0.045, 0.0, 0.6], 0.025), ball([0.15, 0.0, 0.6], 0.025)];
    let goals = treated(0.0).goals(6, &leaves.map(|leaf| (leaf, SPOTS)));
    assert_eq!(goals.iter().map(|goal| spray(goal).targets.len()).collect::<Vec<_>>(), [2, 1]);
    let (goal, cone) = (&goals[0], spray(&goals[0]).cone);
    assert!((goal.position - cone.apex).norm() * cone.half_angle.tan() >= goal.radius - 1e-9 && goal.radius > 0.045);
    assert_eq!(spray(goal).pulse, Duration::from_millis(200));
}

#[test]
fn no_cone_takes_in_ripening_fruit_or_unseen_space() {
    for class in ["red", "turning"] {
        let mut scene = Scene::new(configured(json!({"treatments.septoria": copper(0.0), "jobs": ["spray"]})));
        let goals = scene.goals(5, &[(LEAF, SPOTS), (ball([-0.04, 0.0, 0.6], 0.03), &[(class, 0.9)])]);
        assert_eq!((goals.len(), scene.skip(&LEAF)), (0, Some(Skip::FruitInCone)));
    }
    assert_eq!(treated(0.0).goals(5, &[(LEAF, SPOTS), (ball([-0.04, 0.0, 0.6], 0.03), &[("green", 0.9)])]).len(), 1);
    let mut scene = treated(0.0);
    scene.measured = 196.0..244.0;
    assert_eq!((scene.goals(5, &[(LEAF, SPOTS)]).len(), scene.skip(&LEAF)), (0, Some(Skip::UnseenInCone)));
}

#[test]
fn a_dose_is_remembered_in_the_lasting_frame_through_a_restart_until_its_cooldown_ends() {
    let mut scene = treated(0.0);
    assert!(scene.attempt(&[(LEAF, SPOTS)], Ending::Unknown).is_some());
    // Odometry starts again somewhere else.
    let moved = [(ball([4.9, 0.0, 0.6], LEAF.radius), SPOTS)];
    (scene.map, scene.camera_x) = (None, 5.0);
    scene.restart();
    assert_eq!((scene.goals(5, &moved).len(), scene.skip(&LEAF)), (0, Some(Skip::NoLastingFrame)));
    scene.map = Some(Isometry3::translation(5.0, 0.0, 0.0));
    assert_eq!((scene.goals(5, &moved).len(), scene.skip(&LEAF)), (0, Some(Skip::Dosed)));
    scene.now += Duration::from_secs(3700);
    assert_eq!(scene.goals(5, &moved).len(), 1);
}

#[test]
fn the_cap_and_the_pre_harvest_interval_hold_for_the_zone() {
    let mut scene = treated(2.0);
    for expected in [1, 1, 1, 0] {
        scene.now += Duration::from_secs(3700);
        assert_eq!(scene.goals(5, &[(LEAF, SPOTS)]).len(), expected);
    }
    assert_eq!(scene.skip(&LEAF), Some(Skip::Capped));
    for (x, days, expected) in [(1.0, 0, 0), (2.0, 0, 1), (1.0, 2, 1)] {
        (scene.camera_x, scene.now) = (x, scene.now + Duration::from_secs(days * 86_400));
        assert_eq!(scene.goals(14, &[(ball([x, 0.0, 0.5], 0.03), RED)]).len(), expected, "{x} m, {days} days");
    }
}

#[test]
fn only_a_valve_that_stayed_shut_allows_another_try_and_no_flow_stops_spraying() {
    let (mut scene, leaves) = (treated(0.0), [(LEAF, SPOTS), (ball([0.15, 0.0, 0.7], 0.025), SPOTS)]);
    assert!(scene.attempt(&leaves[..1], Outcome { valve_stayed_shut: true, ..Ending::Expired.into() }).is_some());
    assert!(scene.attempt(&leaves[..1], Ending::NoFlow).is_some());
    for _ in 0..5 {
        scene.show(&leaves);
        assert!(scene.pipeline.step(scene.now, Moment::of_stamp(scene.now)).is_empty());
    }
    assert_eq!(leaves.map(|(leaf, _)| scene.skip(&leaf)), [Some(Skip::Dosed), Some(Skip::TankEmpty)]);
    scene.pipeline.save().unwrap();
    let totals = Records::read(&scene.folder.path().join("j")).unwrap().summary.to_string();
    assert!(
        totals.contains("copper: 1.0 ml in 1 doses") && totals.contains("1 spray targets missed; tank_empty: 1"),
        "{totals}"
    );
}

#[test]
fn a_goal_from_a_moving_trolley_carries_its_speed_and_a_wider_tolerance() {
    for (step, expected) in [(0.0066, 1), (0.02, 0)] {
        let mut scene = treated(0.0);
        let mut next = || {
            scene.camera_x -= step;
            scene.goals(1, &[(LEAF, SPOTS)])
        };
        let goals: Vec<_> = (0..6).flat_map(|_| next()).collect();
        assert_eq!(goals.len(), expected);
        assert!(
            goals
                .iter()
                .map(spray)
                .all(|one| (one.velocity.x + 0.2).abs() < 1e-6 && one.tolerance > 0.03 && one.expires > scene.now)
        );
    }
}

#[test]
fn two_nodes_with_one_journal_dose_a_leaf_once() {
    let (mut one, mut other) = (treated(0.0), treated(0.0));
    other.pipeline.journal = Journal::open(one.folder.path().join("j"), Kind::Replay, "other", Moment::default());
    assert_eq!([one.goals(5, &[(LEAF, SPOTS)]).len(), other.goals(5, &[(LEAF, SPOTS)]).len()], [1, 0]);
}
