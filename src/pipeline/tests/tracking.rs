use super::*;

fn unlimited() -> Scene {
    let mut config = Config::unlimited();
    config.pick.verify = false;
    Scene::new(config)
}

#[test]
fn a_red_fruit_gets_one_goal_at_its_third_view_while_the_camera_moves() {
    let mut scene = unlimited();
    let mut step = || {
        scene.camera_x += 0.03;
        scene.goals(1, &[(FRUIT, RED)])
    };
    let goals: Vec<_> = (0..6).map(|_| step()).collect();
    assert_eq!(goals.iter().map(Vec::len).collect::<Vec<_>>(), [0, 0, 1, 0, 0, 0]);
    assert!((goals[2][0].position - FRUIT.centre).norm() < 1e-3);
}

#[test]
fn unripe_and_doubtful_fruit_get_no_goal() {
    for scores in [&[("green", 0.9)][..], &[("turning", 0.9)], &[("red", 0.3)], &[("red", 0.7), ("green", 0.6)]] {
        assert!(unlimited().goals(5, &[(FRUIT, scores)]).is_empty(), "{scores:?}");
    }
}

#[test]
fn a_fruit_whose_views_disagree_gets_no_goal() {
    let mut scene = unlimited();
    for _ in 0..4 {
        assert!([scene.goals(2, &[(FRUIT, RED)]), scene.goals(1, &[(FRUIT, &[("turning", 0.6)])])].concat().is_empty());
    }
}

#[test]
fn touching_fruit_get_a_goal_each_and_two_boxes_on_one_fruit_share_one() {
    let cherry = |x| Ball { centre: Point3::new(x, 0.0, 0.5), radius: 0.013 };
    let goals = unlimited().goals(5, &[(cherry(0.026), RED), (cherry(0.0), RED), (cherry(0.001), RED)]);
    assert_eq!(goals.iter().map(|goal| (goal.position[0] * 100.0).round()).collect::<Vec<_>>(), [0.0, 3.0]);
}

#[test]
fn a_fruit_that_the_detector_loses_keeps_its_id_and_one_that_is_gone_is_dropped() {
    let mut scene = unlimited();
    assert_eq!(scene.goals(3, &[(FRUIT, RED)]).len(), 1);
    assert!([scene.goals(10, &[(FRUIT, &[])]), scene.goals(4, &[(FRUIT, RED)])].concat().is_empty());
    scene.goals(5, &[]);
    assert_eq!(scene.pipeline.world.tracker.targets().count(), 0);
}

#[test]
fn no_goal_comes_from_a_stale_frame_or_from_a_fruit_out_of_sight() {
    let mut scene = unlimited();
    (0..3).for_each(|_| scene.show(&[(FRUIT, RED)]));
    assert!(scene.pipeline.succeed_at_once(scene.now + Duration::from_secs(2)).unwrap().is_empty());
    assert!(scene.goals(1, &[(FRUIT, &[])]).is_empty());
    assert_eq!(scene.goals(1, &[(FRUIT, RED)]).len(), 1);
}

#[test]
fn one_frame_with_a_wrong_pose_moves_no_goal() {
    let truss = |shift: f64| [0.0, 0.07, 0.14].map(|y| (ball([0.05 + shift, y - 0.07, 0.5], 0.03), RED));
    let mut scene = unlimited();
    (0..3).for_each(|_| scene.show(&truss(0.0)));
    assert!(scene.goals(1, &truss(0.04)).is_empty());
    assert_eq!(scene.skip(&FRUIT), Some(Skip::Moving));
    let goals = scene.goals(3, &truss(0.0));
    assert!(goals.len() == 3 && goals.iter().all(|goal| (goal.position.x - 0.05).abs() < 2e-3));
}

#[test]
fn a_truss_that_swings_further_than_its_fruit_are_wide_keeps_its_ids() {
    let mut scene = unlimited();
    let mut goals = Vec::new();
    for frame in 0..30 {
        let swing = 0.02 * (f64::from(frame) * 0.9).sin();
        let cherries = [[0.0, 0.0], [0.026, 0.0], [0.013, 0.023], [0.0, 0.046]];
        let truss = cherries.map(|[x, y]| (Ball { centre: Point3::new(x + swing, y, 0.5), radius: 0.013 }, RED));
        goals.extend(scene.goals(1, &truss));
        assert!(scene.pipeline.world.tracker.targets().all(|target| target.id <= 4), "frame {frame}");
    }
    assert_eq!(goals.len(), 4);
}

#[test]
fn a_fruit_keeps_its_id_on_a_visit_an_hour_later_and_a_jump_back_in_time_forgets_it() {
    let mut scene = unlimited();
    assert_eq!(scene.goals(3, &[(FRUIT, RED)]).len(), 1);
    (scene.camera_x, scene.now) = (30.0, scene.now + Duration::from_secs(3600));
    scene.goals(10, &[]);
    scene.camera_x = 0.1;
    assert!(scene.goals(4, &[(FRUIT, RED)]).is_empty());
    scene.now = Duration::ZERO;
    assert_eq!(scene.goals(3, &[(FRUIT, RED)])[0].target, 2);
}
