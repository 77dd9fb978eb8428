use super::*;

const COPPER: &str = "product: copper, dose_ml: 1, stand_off: 0.15, cooldown_hours: 168, zone_cap: 20, cap_days: 30, pre_harvest_days: 3";

fn read(text: &str) -> Result<Config> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    Config::read(file.path())
}

#[test]
fn a_ros_file_and_a_plain_one_say_the_same_and_1_is_as_good_as_1_0() {
    let for_ros = "camera: {ros__parameters: {fps: 30}}\n/row/tomatobot: {ros__parameters: {timeouts.goal: 5, min_views: 2.0, pick: {min_score: 1}}}";
    for text in [for_ros, "timeouts: {goal: 5.0}\npick.min_score: 1.0\nmin_views: 2"] {
        let config = read(text).unwrap();
        assert_eq!((config.timeouts.goal.as_secs(), config.pick.min_score, config.min_views), (5, 1.0, 2));
    }
}

#[test]
fn bad_parameters_are_refused_by_name() {
    let treated = |class: &str, from: &str, to: &str| format!("treatments.{class}: {{{}}}", COPPER.replace(from, to));
    for (text, named) in [
        ("pick: {min_scor: 1}", "min_scor"),
        ("pick: {min_score: 70}", "pick.min_score is 70"),
        ("min_views: 2.5", "min_views"),
        ("timeouts: {goal: -1}", "timeouts.goal"),
        ("workspace: {min: [0, 0, 1], max: [1, 1, 0]}", "workspace.min"),
        ("workspace: {min: [0, 0, .nan], max: [1, 1, 1]}", "workspace.min"),
        ("keep_out:\n  gutter:", "keep_out.gutter"),
        ("pick: {classes: [flower]}", "flower"),
        ("cameras: {left: {serial: 12345}}", "cameras.left.source"),
        ("camera.rate: 15\ncameras.left.source: topics", "no effect"),
        ("gripper.fingers: 3\narms.left.jobs: [pick]", "no effect"),
        ("arms.left.gripper.max_opening: 80", "arms.left.gripper.max_opening is 80"),
        ("min_views: 3\nmin_views: 1", "duplicate"),
        ("other: {ros__parameters: {min_views: 1}}", "no parameters for"),
        (&treated("septoria", ", pre_harvest_days: 3", ""), "treatments.septoria.pre_harvest_days"),
        (&treated("septoria", "dose_ml: 1", "dose_ml: 100"), "treatments.septoria.dose_ml is 100"),
        (&treated("green", "copper", "copper"), "would spray fruit"),
        (&(treated("septoria", "copper", "oil") + "\nnozzle.product: copper"), "no arm sprays"),
    ] {
        let error = format!("{:#}", read(text).unwrap_err());
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn spraying_needs_models_that_know_the_disease_and_the_fruit() {
    let config = read(&format!("treatments.septoria: {{{COPPER}}}")).unwrap();
    let check = |known: &[&str]| config.check_models(&known.iter().map(|&class| class.into()).collect::<Vec<_>>());
    assert!(check(&["septoria"]).unwrap_err().to_string().contains("spray.protected"));
    assert!(check(&["red", "turning"]).unwrap_err().to_string().contains("treatments.septoria"));
    check(&["red", "turning", "septoria"]).unwrap();
}

#[test]
fn thresholds_can_change_within_their_ranges_and_the_workspace_cannot() {
    let config = Config::default();
    assert_eq!(config.with("pick.min_score", 0.8.into()).unwrap().pick.min_score, 0.8);
    for (name, value) in [("pick.min_score", 8.0), ("pick.min_scor", 0.8), ("workspace.frame", 1.0)] {
        assert!(config.with(name, value.into()).unwrap_err().to_string().contains(name));
    }
}

#[test]
fn the_shipped_parameter_file_holds_the_defaults() {
    let shipped = Config::read(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/launch/tomatobot.yaml"))).unwrap();
    assert_eq!(tree::parameters(&shipped), tree::parameters(&Config::default()));
}
