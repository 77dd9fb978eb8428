"""The running node against cameras good and bad."""

import json
import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from peers import K, bad_shots, demo_shot, image_message, transform, wait_for
from programs import CHECKOUT, PROGRAMS, assert_fails, demo_pixels, nearest_fruit, run, truth
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import MarkerArray


def assert_targets_are_true(robot):
    robot.wait_frames(10)
    fruit, errors = truth(), []
    for target in (one for one in robot.targets if one.results[0].hypothesis.class_id != "flower"):
        centre, best = target.bbox.center.position, target.results[0]
        index, error = nearest_fruit([centre.x, centre.y, centre.z], fruit)
        assert fruit[index]["class"] == best.hypothesis.class_id and best.pose.covariance[14] > 0
        errors.append(error)
    assert len(errors) >= 10 and np.median(errors) < 0.003, errors


def test_every_topic_shows_what_the_node_sees(robot):
    heard = {}
    for kind, name in ((Detection2DArray, "detections"), (MarkerArray, "markers"), (Image, "debug_image")):
        robot.node.create_subscription(
            kind, f"tomatobot/{name}", lambda message, name=name: heard.update({name: message}), 1
        )
    robot.shot = demo_shot()
    robot.start()
    assert_targets_are_true(robot)
    ids = [target.id for target in robot.targets]
    robot.wait_frames(5)
    wait_for(lambda: len(heard) == 3 and len(heard["markers"].markers) == len(ids) + 1)
    assert ids == [target.id for target in robot.targets]
    assert heard["detections"].header.frame_id == "optical" and len(heard["detections"].detections) >= len(ids)
    changed = np.frombuffer(heard["debug_image"].data, np.uint8) != np.frombuffer(robot.shot.colour.data, np.uint8)
    assert 0.01 < changed.mean() < 0.3
    robot.wait_health("camera", "ok", "seeing")
    assert "running organs on" in robot.log.read_text()


def test_the_log_reaches_rosout_even_for_a_late_reader(robot):
    robot.start()
    lines, latched = [], QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    robot.node.create_subscription(Log, "/rosout", lines.append, latched)
    robot.enable()
    first, second = (
        wait_for(lambda words=words: [line for line in lines if words in line.msg])[0]
        for words in ("running organs", "enabled")
    )
    assert first.name == second.name == f"{robot.namespace[1:]}.tomatobot" and first.level == Log.INFO


def test_bad_input_gives_no_goal_is_named_and_never_stops_the_node(robot):
    robot.start()
    robot.enable()
    robot.wait_health("camera", "error", "color/image_raw or depth/image_raw")
    # So slowly that a late frame cannot bring skewed stamps together.
    robot.rate = 5
    for robot.shot, words in bad_shots():
        robot.wait_health("camera", "error", words)
        # The next shot's calibration or pose would complete this one's images, so those go stale first.
        robot.shot = None
        time.sleep(1.3)
        assert not robot.arm.goals, words
    robot.shot = demo_shot()
    robot.wait_health("camera", "ok", "seeing")
    wait_for(lambda: robot.arm.goals)


def test_other_encodings_and_unaligned_depth_give_the_same_targets(robot):
    colour, depth, _ = demo_pixels(0)
    bgra = np.dstack([colour[..., ::-1], colour[..., 0]])
    # A camera of half the resolution, mounted upside down, whose transform was published once before the node started.
    metres = image_message((depth[::2, ::2][::-1, ::-1] / 1000).astype(">f4"), "32FC1")
    metres.is_bigendian = 1
    info = CameraInfo(width=320, height=240, k=[300.0, 0.0, 319 - K[2] / 2, 0.0, 300.0, 239 - K[5] / 2, 0.0, 0.0, 1.0])
    robot.tf_static.publish(TFMessage(transforms=[transform("optical", "depth", [0, 0, 0, 0, 0, 1, 0])]))
    robot.shot = replace(
        demo_shot(), colour=image_message(bgra, "bgra8"), depth=metres, depth_info=info, depth_frame="depth"
    )
    robot.start()
    assert_targets_are_true(robot)


def test_a_frame_with_two_parents_gives_no_goal(robot):
    robot.tf_static.publish(TFMessage(transforms=[transform("wrist", "optical", [0, 0, 0, 0, 0, 0, 1])]))
    robot.shot = demo_shot()
    robot.start()
    robot.wait_health("camera", "error", "two parents")
    robot.enable()
    time.sleep(1)
    assert "wrist" in robot.health["camera"][1] and "odom" in robot.health["camera"][1] and not robot.arm.goals


def test_a_detector_slower_than_the_camera_skips_to_the_newest_frame(robot):
    robot.shot, robot.rate = demo_shot(), 30
    # Enough networks to hold back a fast CPU take a slow one over a second.
    robot.start(models=["organs"] * 12 + ["diseases"], max_frame_age=10.0)
    robot.wait_frames(3)
    started = time.monotonic()
    robot.wait_frames(10)
    frame_time = (time.monotonic() - started) / 10
    assert frame_time > 1 / 30 and np.median(robot.latencies[-10:]) < 2 * frame_time + 0.1


@pytest.mark.parametrize(
    ("parameters", "named"), [({"pick.min_scor": 0.5}, "min_scor"), ({"models": ["absent.onnx"]}, "absent.onnx")]
)
def test_a_bad_parameter_stops_the_node_at_once_by_name(robot, parameters, named):
    robot.launch(**parameters)
    assert robot.process.wait(30) == 1
    (line,) = robot.log.read_text().splitlines()
    assert line.startswith("error: ") and named in line


def test_thresholds_change_while_running_and_other_changes_are_refused_by_name(robot):
    robot.shot = demo_shot()
    robot.start(**{"pick.min_score": 1})
    reader = robot.node.create_client(GetParameters, "tomatobot/get_parameters")
    assert robot.call(reader, GetParameters.Request(names=["min_views"])).values[0].integer_value == 3
    writer = robot.node.create_client(SetParameters, "tomatobot/set_parameters")
    robot.enable()
    robot.wait_frames(10)
    assert "doubtful" in robot.skips() and not robot.arm.goals
    for name, value in [("world_frame", "map"), ("pick.min_score", 7), ("pick.min_scor", 0.5), ("pick.min_score", 0.5)]:
        change = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        [result] = robot.call(writer, change).results
        assert result.successful if (name, value) == ("pick.min_score", 0.5) else name in result.reason
    wait_for(lambda: robot.arm.goals)


@pytest.mark.parametrize(
    ("name", "upstream"),
    [
        ("tf2_msgs/msg/TFMessage", "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087"),
        ("vision_msgs/msg/Detection2DArray", "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"),
        ("vision_msgs/msg/Detection3DArray", "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"),
        (
            "control_msgs/action/FollowJointTrajectory",
            "738ebcb7a2d7cfa42f9f1001cc99ce3a4383d1cfe508015d9be8485e4b1c66f6",
        ),
        ("control_msgs/action/GripperCommand", "e17c0e644eccf14bea84a0a93e0977182872c2eb7873ca6694900059b46dbc84"),
    ],
)
def test_stand_in_messages_have_upstreams_type_hash(name, upstream):
    description = Path(os.environ["AMENT_PREFIX_PATH"].split(":")[0], "share", f"{name}.json")
    assert {"type_name": name, "hash_string": f"RIHS01_{upstream}"} in json.loads(description.read_text())[
        "type_hashes"
    ]


def test_when_inference_fails_the_node_says_so_and_exits(robot, tmp_path):
    model = onnx.load(CHECKOUT / "models/organs.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 64
    onnx.save(model, tmp_path / "broken.onnx")
    robot.start(models=[str(tmp_path / "broken.onnx")])
    robot.shot = demo_shot()
    assert robot.process.wait(30) == 1 and "error: inference failed" in robot.log.read_text()
    robot.wait_health("camera", "error", "exiting: inference failed")


def test_whole_numbers_may_stand_among_reals_in_a_parameter_file_and_a_bad_file_is_named(robot, tmp_path):
    (tmp_path / "own.yaml").write_text(
        "/**:\n  ros__parameters:\n    workspace: {min: [0, -1.5, 0], max: [1, 1, 2.5]}\n"
    )
    command = [PROGRAMS / "tomatobot", "node", *robot.ros_arguments(), "--params-file"]
    robot.log.touch()
    robot.process = subprocess.Popen([*command, tmp_path / "own.yaml"])
    assert robot.enable().success
    assert_fails(run("tomatobot", *command[1:], tmp_path / "missing.yaml"), "missing.yaml", "No such file")
