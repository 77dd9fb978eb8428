"""The running node, and `record`, with a RealSense, with compressed topics, and with several cameras."""

import signal
import subprocess
from dataclasses import replace

import bags
import numpy as np
import pytest
from peers import Camera, compressed_shot, demo_shot, transform, wait_for
from programs import CHECKOUT, PROGRAMS, assert_fails, assert_one_goal_on_each_of, demo_pixels, run, succeed
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    """A RealSense whose depth unit is a quarter of a millimetre, as a file that librealsense plays for a second."""
    colour, depth, _ = demo_pixels(0)
    return bags.write_realsense_bag(tmp_path_factory.mktemp("device") / "device.bag", colour, depth / 1e3, 0.00025, 30)


def test_a_realsense_is_waited_for_gives_goals_and_is_opened_again_when_lost(robot, device, tmp_path):
    plug = tmp_path / "plug.bag"
    robot.tf_static.publish(TFMessage(transforms=[transform("odom", "camera_color_optical_frame", demo_shot().pose)]))
    robot.start(**{"camera.source": "realsense", "camera.file": plug})
    robot.enable()
    robot.wait_health("camera", "error", f"RealSense: {plug}")
    plug.symlink_to(device)
    # The end of the file is to librealsense as an unplugged cable is: the frames stop.
    robot.wait_frames(10)
    robot.wait_health("camera", "error", "the frames stopped")
    robot.wait_frames(10)
    assert_one_goal_on_each_of(robot.arm.positions(), at_least=4)
    robot.process.send_signal(signal.SIGINT)
    assert robot.process.wait(20) == 0


def test_a_realsense_that_is_not_there_is_named_by_its_serial_number(robot):
    robot.start(**{"camera.source": "realsense", "camera.serial": 842112070123})
    robot.wait_health("camera", "error", "no device has the serial 842112070123")


def test_a_realsense_is_recorded_in_metres(device, tmp_path):
    (tmp_path / "robot.yaml").write_text(f"camera: {{source: realsense, file: {device}}}")
    succeed("tomatobot", "record", "--config", tmp_path / "robot.yaml", "--seconds", 4, "--out", tmp_path / "row.mcap")
    topics = bags.read_rosbag(tmp_path / "row.mcap")
    assert np.allclose(
        np.nan_to_num(topics["/depth/image_raw"][0].data.view("<f4")), demo_pixels(0)[1].ravel() / 1e3, atol=2e-4
    )
    assert len(topics["/tf_static"]) == 1 and "found" in succeed("tomatobot", "locate", tmp_path / "row.mcap").stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_topics_are_recorded_until_a_signal_and_even_a_kill_leaves_a_recording(robot, tmp_path, stop):
    robot.shot, file = demo_shot(), tmp_path / "row.mcap"
    with subprocess.Popen([PROGRAMS / "tomatobot", "record", "--out", file, *robot.ros_arguments()]) as recorder:
        try:
            wait_for(lambda: file.exists() and file.stat().st_size > 20e6)
        finally:
            recorder.send_signal(stop)
    done = succeed("tomatobot", "replay", file, "--out", tmp_path)
    assert "m in odom" in done.stdout and ("is cut off" in done.stderr) == (stop == signal.SIGKILL)
    if stop == signal.SIGINT:
        assert bags.read_rosbag(file)["/color/image_raw"][0].data.tobytes() == robot.shot.colour.data.tobytes()


def test_recording_nothing_is_an_error_and_leaves_no_file(tmp_path):
    assert_fails(run("tomatobot", "record", "--seconds", 0.3, "--out", tmp_path / "row.mcap"), "0 colour")
    assert not (tmp_path / "row.mcap").exists()


def test_compressed_topics_give_goals(robot):
    robot.camera, robot.shot = Camera(robot.node, compressed=True), compressed_shot()
    robot.start(**{"camera.source": "compressed"})
    robot.enable()
    wait_for(lambda: len(robot.arm.goals) >= 4)
    assert_one_goal_on_each_of(robot.arm.positions(), at_least=4)


def test_two_cameras_share_their_targets_and_one_may_go_blind(robot):
    robot.camera, robot.shot = Camera(robot.node, "left"), demo_shot(0)
    robot.others = [(Camera(robot.node, "right"), demo_shot(8))]
    robot.start(**{"cameras.left.source": "topics", "cameras.right.source": "topics"})
    robot.enable()
    robot.wait_health("right/camera", "ok", "seeing")
    robot.wait_frames(40)
    assert_one_goal_on_each_of(robot.arm.positions(), at_least=9)
    robot.others = []
    robot.wait_health("right/camera", "error", "right/color/image_raw")
    robot.wait_health("left/camera", "ok", "seeing")


def test_calibration_files_stand_in_for_camera_info_and_for_the_cameras_transform(robot, tmp_path):
    x, y, z, *turn = demo_shot().pose
    text = (CHECKOUT / "calibration/wrist.calib").read_text().replace("camera_color_optical_frame", "optical")
    pose = f"{{translation: {{x: {x - 1}, y: {y}, z: {z}}}, rotation: {dict(zip('xyzw', turn))}}}"
    (tmp_path / "wrist.calib").write_text(f"{text[: text.index('transform:')]}transform: {pose}")
    robot.tf_static.publish(TFMessage(transforms=[transform("odom", "tool0", [1, 0, 0, 0, 0, 0, 1])]))
    uncalibrated = {name: CameraInfo(width=640, height=480) for name in ("colour_info", "depth_info")}
    robot.shot = replace(demo_shot(), pose=None, **uncalibrated)
    files = {
        "camera.hand_eye": tmp_path / "wrist.calib",
        "camera.intrinsics": CHECKOUT / "demo/recording/camera_info.yaml",
    }
    robot.start(**files)
    robot.enable()
    wait_for(lambda: len(robot.arm.goals) >= 4)
    assert_one_goal_on_each_of(robot.arm.positions(), at_least=4)


def test_a_parameter_names_the_optical_frame_of_images_that_are_stamped_with_another(robot):
    robot.shot = demo_shot()
    robot.tf_static.publish(TFMessage(transforms=[transform("odom", "lens", robot.shot.pose)]))
    robot.shot.pose = [*robot.shot.pose[:3], 0, 0, 0.7071, 0.7071]
    robot.start(**{"camera.optical_frame": "lens"})
    robot.enable()
    wait_for(lambda: len(robot.arm.goals) >= 4)
    assert_one_goal_on_each_of(robot.arm.positions(), at_least=4)
