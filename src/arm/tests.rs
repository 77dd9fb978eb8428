use nalgebra::{Isometry3, Point3, Translation3, UnitQuaternion, Vector3};
use proptest::prelude::*;

use super::*;
use crate::plan::{Ball, Pick, Surroundings};
use crate::testing::seeded;

const URDF: &str = include_str!("../../sim/robot/picker.urdf");

fn model(urdf: &str) -> anyhow::Result<Model> {
    Model::new(urdf, "".as_ref(), "base_link", "tool")
}

fn home() -> Joints {
    Joints::from_vec(vec![0.2, 0.39, 2.36, 1.75, 1.5, 0.0])
}

fn plan(model: &Model, fruit: [f64; 3], around: &Surroundings) -> Result<PickMoves, String> {
    let grasp = Isometry3::from_parts(fruit.into(), UnitQuaternion::face_towards(&Vector3::y(), &Vector3::x()));
    let [approach, detach] = [-0.1, -0.03].map(|back| grasp * Translation3::new(0.0, 0.0, back));
    let place = Some(Isometry3::new(Vector3::new(0.0, 0.1, 0.62), Vector3::x() * std::f64::consts::PI));
    let pick = Pick {
        approach,
        grasp,
        detach,
        retreat: approach,
        place,
        opening: 0.07,
        max_force: 5.0,
        fingers: 2,
        brushes_leaves: false,
    };
    model.set("grip", 0.035);
    let (config, obstacles) =
        (AdapterConfig::default(), Obstacles::new(around, &Isometry3::identity(), [].into_iter(), model, &home()));
    Mover::new(model, &config, &obstacles, model.on_wrist("tool").unwrap(), &home()).pick(&pick, 0.03, &home(), &home())
}

#[test]
fn the_upright_arm_has_its_tool_where_the_lengths_add_up_to() {
    let model = model(URDF).unwrap();
    let tool = model.wrist(&Joints::zeros(6)) * model.on_wrist("tool").unwrap();
    assert!((tool.translation.vector - Vector3::new(-0.42, 0.0, 0.75 + 0.1 + 0.4 + 0.4 + 0.252)).norm() < 1e-9);
}

#[test]
fn each_obstacle_is_refused_by_name() {
    let (model, fruit) = (model(URDF).unwrap(), [0.0, 0.5, 1.1]);
    let wall =
        (0..3600).map(|cell| Point3::new((cell % 60) as f32 * 0.01 - 0.3, 0.2, 0.85 + (cell / 60) as f32 * 0.01));
    // The tool itself stays clear of this box, and only the links behind it would enter.
    let keep_out = vec![(Isometry3::translation(0.0, 0.16, 1.1), Vector3::new(0.05, 0.05, 0.05))];
    for (around, named) in [
        (Surroundings { keep_out, ..Default::default() }, "keep-out"),
        (Surroundings { surfaces: wall.collect(), ..Default::default() }, "the plants"),
        (
            Surroundings {
                fruit: vec![Ball { position: Point3::new(0.05, 0.47, 1.1), radius: 0.025 }],
                ..Default::default()
            },
            "another fruit",
        ),
    ] {
        let cause = plan(&model, fruit, &around).err().unwrap();
        assert!(cause.contains(named), "{cause}");
    }
    assert!(plan(&model, [0.0, 1.5, 1.1], &Surroundings::default()).err().unwrap().contains("beyond"));
    // The wrist would be in the camera's mast.
    assert!(plan(&model, [0.0, 0.18, 1.0], &Surroundings::default()).err().unwrap().contains("base_link"));
}

#[test]
fn a_bad_urdf_is_refused_with_the_cause() {
    for (from, to, named) in [
        ("<robot name", "<xacro:include/><robot name", "xacro"),
        ("<mimic joint=\"grip\"/>", "<mimic joint=\"gripp\"/>", "mimics"),
        ("<parent link=\"shoulder\"/>", "<parent link=\"hand\"/>", "loop"),
        ("\"forearm_roll\" type=\"revolute\"", "\"forearm_roll\" type=\"fixed\"", "5 joints"),
        ("<sphere radius=\"0.04\"/>", "<mesh filename=\"package://gone/wrist.stl\"/>", "gone/wrist.stl"),
    ] {
        let error = format!("{:#}", model(&URDF.replace(from, to)).err().unwrap());
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn the_reach_map_holds_a_pose_that_can_be_picked_and_not_one_far_away() {
    let model = model(URDF).unwrap();
    let reach = reach(&model, &[model.on_wrist("tool").unwrap()], "base_link");
    let ways = |point: [f64; 3]| reach.index(&point.into()).map_or(0, |index| reach.cells[index]);
    assert_eq!((ways([0.0, 0.5, 1.1]) & 0b100, ways([0.9, 0.9, 1.1])), (0b100, 0));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, ..seeded() })]

    #[test]
    fn a_pick_goes_in_straight_within_all_limits_and_ends_at_home(x in -0.12..0.15, y in 0.45..0.56, z in 0.9..1.3) {
        let model = model(URDF).unwrap();
        let moves = plan(&model, [x, y, z], &Surroundings::default()).unwrap();
        let tool = |joints| (model.wrist(joints) * model.on_wrist("tool").unwrap()).translation.vector;
        prop_assert!(moves.inward.postures.iter().all(|joints| (tool(joints).x - x).hypot(tool(joints).z - z) < 3e-4));
        prop_assert!((tool(moves.inward.end()).y - y).abs() < 3e-4);
        let mut last = home();
        for path in moves.out.iter().chain([&moves.inward, &moves.detach, &moves.retreat]).chain(&moves.carry).chain(&moves.back) {
            let mut then = 0.0;
            for (time, posture, _) in path.points() {
                for (joint, (to, from)) in model.joints.iter().zip(posture.iter().zip(&last)) {
                    prop_assert!(joint.allows(*to) && (to - from).abs() <= 0.5 * joint.speed * (time - then) + 1e-9);
                }
                (then, last) = (time, posture.clone());
            }
        }
        prop_assert!((last - home()).amax() < 1e-9);
    }
}
