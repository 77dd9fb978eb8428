"""`tomatobot doctor` beside a robot that is well, and beside one with each ailment."""

from dataclasses import replace

import pytest
from peers import EVERYWHERE, bad_shots, demo_shot
from programs import run
from rosgraph_msgs.msg import Clock
from tf2_msgs.msg import TFMessage


def examine(robot, *more, **parameters):
    arguments = robot.ros_arguments(**{"journal.path": robot.journal, "threads": 1, **parameters})
    return run("tomatobot", "doctor", "--seconds", 2, *arguments, *more)


def problems(done):
    """Each with its advice."""
    lines = done.stdout.splitlines()
    found = [line + advice for line, advice in zip(lines, lines[1:]) if line.startswith("PROBLEM")]
    assert all("->" in one for one in found) and done.returncode == bool(found), done
    return found


def assert_finds(examination, expected):
    """Discovery may take longer than these short examinations."""
    for _ in range(4):
        done = examination()
        found = problems(done)
        if len(found) == len(expected) and all(
            any(all(word in one for word in words) for one in found) for words in expected
        ):
            return done.stdout
    pytest.fail(done.stdout + done.stderr)


def test_a_healthy_robot_passes_and_its_running_node_is_left_alone(robot):
    robot.shot = demo_shot()
    robot.start()
    robot.wait_health("camera", "ok", "seeing")
    report = assert_finds(lambda: examine(robot, **EVERYWHERE), [])
    for words in (
        "(best effort): rgb8 at 1",
        "(reliable): 16UC1",
        "odom to optical",
        "pick is served",
        "is running on CPU",
    ):
        assert words in report, report
    assert robot.enable().success


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no transform from optical to odom", ["world_frame"]),
        ("K is all zero", ["camera.intrinsics"]),
        ("skew", ["sync_tolerance"]),
        ("yuv444", ["format"]),
    ],
)
def test_a_camera_s_fault_is_named_with_its_cure(robot, fault, words):
    (robot.shot,) = (shot for shot, named in bad_shots() if named == fault)
    robot.rate = 4
    assert_finds(lambda: examine(robot, **EVERYWHERE), [[fault, *words]])


def test_a_frame_with_x_forward_is_pointed_out(robot):
    shot = demo_shot()
    robot.shot = replace(shot, pose=None)
    robot.node.create_timer(0.02, lambda: robot.publish_pose([0, 0, 1, 0, 0, 0, 1], robot.now() + 0.1, "camera_link"))
    parameters = {**EVERYWHERE, "camera.optical_frame": "camera_link"}
    assert_finds(lambda: examine(robot, **parameters), [["camera_link points up", "camera.optical_frame"]])


def test_everything_else_that_is_wrong_is_said_at_once(robot, tmp_path):
    robot.shot = demo_shot()
    robot.arm.vanish()
    robot.node.create_publisher(TFMessage, "tf_static", 1)
    robot.node.create_publisher(Clock, "wrong_type", 1)
    remaps = ["-r", "color/image_raw:=/camera/rgb", "-r", "depth/camera_info:=wrong_type"]
    parameters = {"models": ["absent.onnx"], "journal.path": tmp_path, "use_sim_time": True}
    expected = [
        ["models", "absent.onnx"],
        ["journal", "journal.path"],
        ["no time has come on /clock"],
        ["/tf_static", "transient local"],
        ["nothing publishes /camera/rgb", "-r color/image_raw:=", f"{robot.namespace}/color/image_raw"],
        ["wrong_type is rosgraph_msgs/msg/Clock"],
        ["workspace.min"],
        ["nothing serves the action pick"],
    ]
    assert_finds(lambda: examine(robot, *remaps, **parameters), expected)
