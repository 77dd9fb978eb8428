use super::*;
use crate::config::Workspace;
use crate::detect::{ClassScore, Detection};
use crate::perception::observe;
use crate::testing::{Ball, camera, depth_of, frame_at};

type Scores<'a> = &'a [(&'a str, f32)];

const FRUIT: Ball = Ball { centre: Point3::new(0.05, 0.0, 0.5), radius: 0.03 };
const RED: Scores = &[("red", 0.9)];

struct Scene {
    pipeline: Pipeline,
    now: Duration,
    camera_x: f64,
}

impl Scene {
    fn new(config: Config) -> Self {
        Self { pipeline: Pipeline::new(config), now: Duration::from_secs(10), camera_x: 0.0 }
    }

    /// One frame of these fruit, each detected with its scores, or not at all if it has none.
    fn show(&mut self, fruit: &[(Ball, Scores)]) {
        self.now += Duration::from_millis(33);
        let pose = Isometry3::translation(self.camera_x, 0.0, 0.0);
        let balls: Vec<_> =
            fruit.iter().map(|(ball, _)| Ball { centre: pose.inverse() * ball.centre, ..*ball }).collect();
        let detection = |(ball, (_, scores)): (&Ball, &(Ball, Scores))| {
            let scores: Vec<_> =
                scores.iter().map(|&(class, score)| ClassScore { class: class.into(), score }).collect();
            Some(Detection { bbox: ball.bbox(), called: scores.first()?.clone(), scores })
        };
        let frame = frame_at(self.now, pose, depth_of(&camera(), &balls));
        let observations = observe(
            &frame,
            balls.iter().zip(fruit).filter_map(detection).collect(),
            &self.pipeline.config.fruit_classes,
        );
        self.pipeline.add(0, &frame, &observations, Isometry3::identity());
    }

    /// Shows the same for several frames, and returns the goals.
    fn goals(&mut self, frames: usize, fruit: &[(Ball, Scores)]) -> Vec<PickGoal> {
        let mut goals = Vec::new();
        for _ in 0..frames {
            self.show(fruit);
            goals.extend(std::iter::from_fn(|| self.pipeline.take_goal(self.now)));
        }
        goals
    }
}

#[test]
fn a_red_fruit_gets_one_goal_at_its_third_view_while_the_camera_moves() {
    let mut scene = Scene::new(Config::default());
    let mut step = || {
        scene.camera_x += 0.03;
        scene.goals(1, &[(FRUIT, RED)])
    };
    let goals: Vec<_> = (0..6).map(|_| step()).collect();
    assert_eq!(goals.iter().map(Vec::len).collect::<Vec<_>>(), [0, 0, 1, 0, 0, 0]);
    assert!((Point3::from(goals[2][0].position) - FRUIT.centre).norm() < 1e-3);
}

#[test]
fn unripe_and_doubtful_fruit_get_no_goal() {
    for scores in [&[("green", 0.9)][..], &[("turning", 0.9)], &[("red", 0.3)], &[("red", 0.7), ("green", 0.6)]] {
        assert_eq!(Scene::new(Config::default()).goals(5, &[(FRUIT, scores)]), [], "{scores:?}");
    }
}

#[test]
fn a_fruit_whose_views_disagree_gets_no_goal() {
    let mut scene = Scene::new(Config::default());
    for _ in 0..4 {
        assert_eq!([scene.goals(2, &[(FRUIT, RED)]), scene.goals(1, &[(FRUIT, &[("turning", 0.6)])])].concat(), []);
    }
}

#[test]
fn touching_fruit_get_a_goal_each_and_two_boxes_on_one_fruit_share_one() {
    let cherry = |x| Ball { centre: Point3::new(x, 0.0, 0.5), radius: 0.013 };
    let goals =
        Scene::new(Config::default()).goals(5, &[(cherry(0.026), RED), (cherry(0.0), RED), (cherry(0.001), RED)]);
    assert_eq!(goals.iter().map(|goal| (goal.position[0] * 100.0).round()).collect::<Vec<_>>(), [0.0, 3.0]);
}

#[test]
fn a_fruit_that_the_detector_loses_keeps_its_id_and_one_that_is_gone_is_dropped() {
    let mut scene = Scene::new(Config::default());
    assert_eq!(scene.goals(3, &[(FRUIT, RED)]).len(), 1);
    assert_eq!([scene.goals(10, &[(FRUIT, &[])]), scene.goals(4, &[(FRUIT, RED)])].concat(), []);
    scene.goals(5, &[]);
    assert_eq!(scene.pipeline.tracker().targets().count(), 0);
}

#[test]
fn no_goal_comes_from_a_stale_frame_or_from_a_fruit_out_of_sight() {
    let mut scene = Scene::new(Config::default());
    (0..3).for_each(|_| scene.show(&[(FRUIT, RED)]));
    assert_eq!(scene.pipeline.take_goal(scene.now + Duration::from_secs(2)), None);
    assert_eq!(scene.goals(1, &[(FRUIT, &[])]), []);
    assert_eq!(scene.goals(1, &[(FRUIT, RED)]).len(), 1);
}

#[test]
fn fruit_outside_the_workspace_or_of_an_impossible_size_is_skipped_with_the_reason() {
    let workspace = Workspace { frame: None, min: [-1.0; 3], max: [1.0, 1.0, 0.45] };
    for (workspace, radius, reason) in [(Some(workspace), 0.03, Skip::OutOfReach), (None, 0.12, Skip::Size)] {
        let mut scene = Scene::new(Config { workspace, ..Config::default() });
        assert_eq!(scene.goals(4, &[(Ball { radius, ..FRUIT }, RED)]), []);
        assert_eq!(scene.pipeline.judge(scene.pipeline.tracker().targets().next().unwrap()), Err(reason));
    }
}

#[test]
fn a_truss_that_swings_further_than_its_fruit_are_wide_keeps_its_ids() {
    let mut scene = Scene::new(Config::default());
    let mut goals = Vec::new();
    for frame in 0..30 {
        let swing = 0.02 * (f64::from(frame) * 0.9).sin();
        let cherries = [[0.0, 0.0], [0.026, 0.0], [0.013, 0.023], [0.0, 0.046]];
        let truss = cherries.map(|[x, y]| (Ball { centre: Point3::new(x + swing, y, 0.5), radius: 0.013 }, RED));
        goals.extend(scene.goals(1, &truss));
        assert!(scene.pipeline.tracker().targets().all(|target| target.id <= 4), "frame {frame}");
    }
    assert_eq!(goals.len(), 4);
}

#[test]
fn a_fruit_keeps_its_id_on_a_visit_an_hour_later_and_a_jump_back_in_time_forgets_it() {
    let mut scene = Scene::new(Config::default());
    assert_eq!(scene.goals(3, &[(FRUIT, RED)]).len(), 1);
    (scene.camera_x, scene.now) = (30.0, scene.now + Duration::from_secs(3600));
    scene.goals(10, &[]);
    scene.camera_x = 0.1;
    assert_eq!(scene.goals(4, &[(FRUIT, RED)]), []);
    scene.now = Duration::ZERO;
    assert_eq!(scene.goals(3, &[(FRUIT, RED)])[0].target, 2);
}
