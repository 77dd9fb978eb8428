use nalgebra::Vector3;

use super::*;

fn pick(goal: &Goal) -> &plan::Pick {
    let Task::Pick(pick) = &goal.task else { panic!("not a pick") };
    pick
}

#[test]
fn the_poses_lie_on_the_tool_axis_and_the_fingers_go_between_the_neighbours() {
    let beside = |x| (ball([x, 0.0, 0.5], 0.03), &[("green", 0.9)][..]);
    let goals = Scene::new(Config::default()).goals(3, &[(FRUIT, RED), beside(0.112), beside(-0.012)]);
    let (goal, pick) = (&goals[0], pick(&goals[0]));
    let back = |pose: &Isometry3<f64>| pick.grasp.inverse_transform_point(&pose.translation.vector.into()).coords;
    for (pose, metres) in [(&pick.approach, 0.1), (&pick.detach, 0.03), (&pick.retreat, 0.1)] {
        assert!((back(pose) + Vector3::z() * metres).norm() < 1e-9);
    }
    assert!((pick.grasp.translation.vector - FRUIT.centre.coords).norm() < 1e-3 && (pick.opening - 0.068).abs() < 2e-3);
    assert!((pick.grasp * Vector3::y()).y.abs() > 0.8, "the fingers are above and below");
    assert_eq!((goal.surroundings.fruit.len(), pick.max_force), (2, 10.0));
}

#[test]
fn a_leaf_in_front_is_passed_on_its_open_side_and_a_ring_of_them_bars_the_way() {
    let leaf = |x, y| (ball([x, y, 0.42], 0.02), &[][..]);
    let goals = Scene::new(Config::default()).goals(3, &[(FRUIT, RED), leaf(0.08, 0.0)]);
    assert!(goals[0].task.axis().x > 0.3, "it comes from the left");

    let around = (0..10).map(|step| (f64::from(step) * 0.628).sin_cos()).map(|(y, x)| leaf(0.042 + 0.05 * x, 0.05 * y));
    let mut scene = Scene::new(Config::default());
    assert!(scene.goals(4, &around.chain([(FRUIT, RED)]).collect::<Vec<_>>()).is_empty());
    assert_eq!((scene.skip(&FRUIT), scene.pipeline.state(scene.now)), (Some(Skip::NoClearApproach), State::Done));
}

#[test]
fn front_fruit_comes_first_and_then_the_nearest() {
    let fruit =
        [[0.0, 0.0, 0.6], [0.045, 0.0, 0.52], [0.2, 0.1, 0.6], [-0.2, 0.0, 0.6]].map(|at| (ball(at, 0.025), RED));
    let config =
        json!({"pick.check_approach": false, "crate": {"min": [-0.1, -0.1, 0.1], "max": [0, 0, 0.2], "capacity": 9}});
    let goals = Scene::new(configured(config)).goals(3, &fruit);
    assert_eq!(goals.iter().map(|goal| (goal.position.x * 20.0).round()).collect::<Vec<_>>(), [1.0, 0.0, -4.0, 4.0]);
}

#[test]
fn each_limit_gives_its_reason() {
    let around = json!({"min": [0, -0.1, 0.4], "max": [0.1, 0.1, 0.6]});
    for (parameters, reason) in [
        (json!({"workspace": {"min": [-1, -1, -1], "max": [1, 1, 0.45]}}), Skip::OutsideWorkspace),
        (json!({"workspace": {"min": [-1, -1, 0.49], "max": [1, 1, 1]}}), Skip::OutsideWorkspace),
        (json!({"keep_out.gutter": around}), Skip::KeepOut),
        (json!({"gripper.max_opening": 0.05}), Skip::Size),
        (json!({"pick.radius": [0.04, 0.08]}), Skip::Size),
        (json!({"pick.max_uncertainty": 0}), Skip::Uncertain),
        (json!({"jobs": ["spray"]}), Skip::NoArm),
    ] {
        let mut scene = Scene::new(configured(parameters));
        assert_eq!((scene.goals(4, &[(FRUIT, RED)]).len(), scene.skip(&FRUIT)), (0, Some(reason)));
    }
}

#[test]
fn picking_waits_for_the_trolley_and_tells_it_when_nothing_is_left() {
    let mut scene = Scene::new(Config::default());
    for _ in 0..5 {
        scene.camera_x += 0.005;
        assert!(scene.goals(1, &[(FRUIT, RED)]).is_empty());
    }
    assert_eq!((scene.skip(&FRUIT), scene.pipeline.state(scene.now)), (Some(Skip::TrolleyMoving), State::Moving));
    assert_eq!((scene.goals(10, &[(FRUIT, RED)]).len(), scene.pipeline.state(scene.now)), (1, State::Looking));
    assert_eq!((scene.goals(3, &[]).len(), scene.pipeline.state(scene.now)), (0, State::Done));
    assert!(
        matches!(scene.pipeline.state(scene.now + Duration::from_secs(2)), State::Halted(cause) if cause.contains("blind"))
    );
}

#[test]
fn a_trolley_that_starts_cancels_the_pick() {
    let mut scene = Scene::new(Config::default());
    assert!(matches!(scene.order(&[(FRUIT, RED)]), Some(Order::Send(..))));
    for step in 0..2 {
        scene.pipeline.move_trolley(
            scene.now + Duration::from_millis(step),
            Isometry3::translation(0.01 * step as f64, 0.0, 0.0),
        );
    }
    assert!(
        matches!(&scene.pipeline.step(scene.now, Moment::default())[..], [(0, Order::Cancel(why))] if why.contains("trolley"))
    );
}

#[test]
fn a_failed_or_falsely_claimed_pick_is_tried_from_other_sides_after_the_rest() {
    let other = ball([-0.15, 0.0, 0.6], 0.03);
    for ending in [Ending::Failed, Ending::Done] {
        let mut scene = Scene::new(Config::default());
        let goals: Vec<_> =
            std::iter::from_fn(|| scene.attempt(&[(FRUIT, RED), (other, RED)], ending)).take(20).collect();
        let ways: Vec<_> =
            goals.iter().filter(|goal| goal.target == goals[0].target).map(|goal| goal.task.axis()).collect();
        assert_eq!((goals.len(), ways.len(), scene.skip(&FRUIT)), (6, 3, Some(Skip::GaveUp)));
        assert!(goals[0].target != goals[1].target && (0..3).all(|one| ways[one].angle(&ways[(one + 1) % 3]) > 0.3));
        assert_eq!(scene.pipeline.journal.in_crate(""), 0);
    }
}

#[test]
fn a_full_crate_pauses_picking_through_a_restart_and_its_fruit_is_no_target() {
    let in_crate = (ball([-0.2, 0.1, 0.6], 0.03), RED);
    let mut scene =
        Scene::new(configured(json!({"crate": {"min": [-0.3, 0, 0.5], "max": [-0.1, 0.2, 0.7], "capacity": 1}})));
    assert!(pick(&scene.attempt(&[(FRUIT, RED), in_crate], Ending::Done).unwrap()).place.is_some());
    assert!(scene.attempt(&[in_crate], Ending::Done).is_none());
    scene.restart();
    assert!(scene.attempt(&[(FRUIT, RED), in_crate], Ending::Done).is_none());
    assert_eq!(
        (scene.pipeline.decisions().len(), scene.pipeline.state(scene.now)),
        (1, State::Halted(Skip::CrateFull.to_string()))
    );
    scene.pipeline.empty_crate(0);
    assert!(scene.attempt(&[(FRUIT, RED), in_crate], Ending::Done).is_some());
}

#[test]
fn a_camera_that_closes_in_refines_the_target() {
    let (far, mut scene) = (ball([0.2, 0.0, 0.5], 0.03), Scene::new(Config::default()));
    scene.camera_x = 0.02;
    assert!(matches!(scene.order(&[(far, RED)]), Some(Order::Send(..))));
    assert!(scene.order(&[(far, RED)]).is_none());
    scene.pipeline.arms[0].flight.as_mut().unwrap().nearest = 0.7;
    let Some(Order::Refine(1, position)) = scene.order(&[(far, RED)]) else { panic!("no refinement") };
    assert!((position - far.centre).norm() < 1e-3);
}

#[test]
fn the_arms_reach_rules_out_a_fruit() {
    let mut scene = Scene::new(Config::default());
    scene.pipeline.set_reach(
        0,
        Reach { frame: "map".into(), origin: Point3::from([-0.4; 3]), cell: 0.8, side: 1, cells: vec![63] },
    );
    assert_eq!((scene.goals(4, &[(FRUIT, RED)]).len(), scene.skip(&FRUIT)), (0, Some(Skip::Unreachable)));
}

#[test]
fn a_red_fruit_that_is_located_on_something_green_gets_no_goal() {
    let mut scene = Scene::new(Config::default());
    scene.colour = Rgb([90, 140, 60]);
    assert_eq!((scene.goals(4, &[(FRUIT, RED)]).len(), scene.skip(&FRUIT)), (0, Some(Skip::BehindLeaf)));
}

#[test]
fn a_small_fruit_is_picked_in_the_open_but_not_from_a_sliver_beside_a_leaf() {
    let cherry = (ball([0.0, 0.0, 0.5], 0.012), RED);
    assert_eq!(Scene::new(Config::default()).goals(3, &[cherry]).len(), 1);
    let mut scene = Scene::new(Config::default());
    let goals = scene.goals(4, &[cherry, (ball([0.0255, 0.0, 0.4], 0.03), &[])]);
    assert_eq!((goals.len(), scene.skip(&cherry.0)), (0, Some(Skip::BehindLeaf)));
}
