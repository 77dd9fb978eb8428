"""`tomatobot calibrate`, on photos of its own marker that numpy renders with a real camera's and a real arm's errors."""

import subprocess
import time

import bags
import numpy as np
import pytest
import yaml
from peers import Shot, image_message, transform
from PIL import Image, ImageFilter
from programs import PROGRAMS, assert_fails, run, succeed
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

K1 = 0.08
PAGE = np.array([0.27, 0.2])


def pose(position=(0, 0, 0), turn=(0, 0, 0)):
    angle, matrix = np.linalg.norm(turn), np.eye(4)
    cross = np.cross(np.eye(3), np.array(turn) / max(angle, 1e-12))
    matrix[:3] = np.c_[np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross, position]
    return matrix


def numbers(matrix):
    """Position and quaternion, which is the eigenvector of Bar-Itzhack's matrix."""
    turn = matrix[:3, :3]
    axis = np.array([turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1]])
    table = np.block([[turn + turn.T - np.trace(turn) * np.eye(3), axis[:, None]], [axis, np.trace(turn)]])
    return [*map(float, matrix[:3, 3]), *map(float, np.linalg.eigh(table)[1][:, -1])]


@pytest.fixture(scope="module")
def photograph(tmp_path_factory):
    file = tmp_path_factory.mktemp("marker") / "marker.png"
    succeed("tomatobot", "calibrate", "--draw-marker", file)
    page = np.array(Image.open(file).filter(ImageFilter.BoxBlur(3)))
    rows, columns = np.mgrid[:480, :640]
    seen = ideal = np.dstack([columns - 319.5, rows - 239.5]) / 600
    for _ in range(8):
        ideal = seen / (1 + K1 * (ideal**2).sum(-1, keepdims=True))
    rays = np.dstack([ideal, np.ones((480, 640))])

    def photograph(marker, chance, scale):
        """`marker` is the pose of the page's middle in the optical frame."""
        on_page = rays @ np.linalg.inv(marker[:3, [0, 1, 3]]).T
        x, y = np.moveaxis((on_page[..., :2] / on_page[..., 2:] / scale + PAGE / 2) * 1e4, -1, 0).astype(int)
        clutter = np.array(Image.fromarray(chance.integers(0, 255, (24, 32), np.uint8)).resize((640, 480)))
        is_page = (x >= 0) & (x < page.shape[1]) & (y >= 0) & (y < page.shape[0])
        grey = np.where(is_page, 25 + 0.8 * page[y.clip(0, page.shape[0] - 1), x.clip(0, page.shape[1] - 1)], clutter)
        lit = grey * (0.75 + 0.25 * np.sin(columns / 200 + rows / 300 + chance.uniform(0, 6)))
        soft = np.array(Image.fromarray(lit.astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.9)))
        return (soft[..., None] + chance.normal(0, 3, (480, 640, 3))).clip(0, 255).astype(np.uint8)

    return photograph


def visits(photograph, seed, in_hand=True, tilt=0.5, scale=1.0, count=15):
    """The true camera pose, and each photo with the pose that the arm reports: 0.3 mm and 0.03 degrees off."""
    chance, views = np.random.default_rng(seed), []
    far, near = (pose(chance.uniform(-reach, reach, 3), chance.uniform(-1.5, 1.5, 3)) for reach in (0.5, 0.08))
    camera, held = (near, far) if in_hand else (far, near)
    for _ in range(count):
        turn = pose(turn=[*chance.uniform(-tilt, tilt, 2), 0]) @ pose(turn=[0, 0, chance.uniform(-1.2, 1.2)])
        marker = pose([*chance.uniform(-0.03, 0.03, 2), chance.uniform(0.42, 0.8)]) @ turn
        link = held @ np.linalg.inv(camera @ marker)
        error = pose(chance.normal(0, 0.0003, 3), chance.normal(0, np.radians(0.03), 3))
        views.append([photograph(marker, chance, scale), (link if in_hand else np.linalg.inv(link)) @ error])
    return camera, views


def write_folder(folder, views):
    (folder / "color").mkdir(parents=True)
    (folder / "camera_info.yaml").write_text(f"width: 640\nheight: 480\nk: {bags.K}\nd: [{K1}]")
    (folder / "poses.txt").write_text(
        "".join(f"{n} {' '.join(map(str, numbers(v[1])))}\n" for n, v in enumerate(views))
    )
    for number, (photo, _) in enumerate(views):
        Image.fromarray(photo).save(folder / f"color/{number}.jpg", quality=85)
    return folder


def assert_found(file, camera):
    written, truth = yaml.safe_load(file.read_text())["transform"], numbers(camera)
    millimetres = 1e3 * np.linalg.norm(np.array([written["translation"][axis] for axis in "xyz"]) - truth[:3])
    degrees = 2 * np.degrees(np.arccos(min(1, abs(np.dot([written["rotation"][axis] for axis in "xyzw"], truth[3:])))))
    print(f"{millimetres:.2f} mm {degrees:.3f} degrees")
    assert millimetres < 2 and degrees < 0.3


@pytest.mark.campaign
@pytest.mark.parametrize("mounting", ["eye-in-hand", "eye-to-hand"])
def test_the_camera_is_found_despite_a_slipped_pose_and_a_hidden_marker(photograph, tmp_path, rounds, mounting):
    for seed in range(100, 100 + rounds(1, 10)):
        camera, views = visits(photograph, seed, mounting == "eye-in-hand", count=17)
        views[4][1] = views[4][1] @ pose([0.01, 0, 0], [0, 0.03, 0])
        views[9][0][:, :320] = 90
        folder = write_folder(tmp_path / str(seed), views)
        report = succeed("tomatobot", "calibrate", folder, "--mounting", mounting, "--out", folder / "a.calib").stdout
        assert [
            line for line in report.splitlines() if "/4.jpg" in line and "outlier" in line
        ] and "/9.jpg" not in report
        assert_found(folder / "a.calib", camera)
    assert_fails(run("tomatobot", "calibrate", folder, "--mounting", mounting, "--out", folder / "a.calib"), "exists")
    wrong = "eye-in-hand" if mounting == "eye-to-hand" else "eye-to-hand"
    assert_fails(run("tomatobot", "calibrate", folder, "--mounting", wrong, cwd=tmp_path), "disagree")


def test_a_rosbag_and_a_marker_that_the_printer_shrank_will_do(photograph, tmp_path):
    camera, views = visits(photograph, 2, scale=0.96)

    def messages():
        for seconds, (photo, tool) in enumerate(views, 1):
            head = bags.header(seconds, "optical")
            yield "/color/image_raw", bags.raw(head, photo, "rgb8")
            yield "/color/camera_info", bags.info(head, d=[K1])
            yield "/tf", bags.tf(bags.header(seconds, "base_link"), "tool0", numbers(tool))

    file = bags.write_rosbag(tmp_path / "bag", messages())
    report = succeed("tomatobot", "calibrate", file, "--mounting", "eye-in-hand", cwd=tmp_path).stdout
    assert "dots 28.8" in report or "dots 28.7" in report
    assert "optical in tool0" in report
    assert_found(tmp_path / "hand_eye.calib", camera)
    arguments = ["--mounting", "eye-in-hand", "--tool-frame", "flange", "--out", tmp_path / "b.calib"]
    assert_fails(run("tomatobot", "calibrate", file, *arguments), "no transform from flange")


def test_poses_that_are_too_alike_are_refused(photograph, tmp_path):
    folder = write_folder(tmp_path / "flat", visits(photograph, 3, tilt=0.03, count=10)[1])
    assert_fails(run("tomatobot", "calibrate", folder, "--mounting", "eye-in-hand", cwd=tmp_path), "too alike")
    assert not (tmp_path / "hand_eye.calib").exists()


def test_live_it_takes_a_view_wherever_the_arm_stops(robot, photograph, tmp_path):
    camera, views = visits(photograph, 4, count=12)
    command = [
        PROGRAMS / "tomatobot",
        "calibrate",
        "--mounting",
        "eye-in-hand",
        "--poses",
        "12",
        *robot.ros_arguments(),
    ]
    info, end = CameraInfo(width=640, height=480, k=bags.K, distortion_model="plumb_bob", d=[K1]), time.monotonic() + 90
    with subprocess.Popen(command, cwd=tmp_path) as calibration:
        while calibration.poll() is None and time.monotonic() < end:
            views = views[1:] + views[:1]
            for _ in range(6):
                now, (photo, tool) = robot.now(), views[0]
                robot.tf.publish(TFMessage(transforms=[transform("base_link", "tool0", numbers(tool), now)]))
                robot.publish(Shot(image_message(photo, "rgb8"), None, None, info), now)
                time.sleep(0.04)
        calibration.kill()
    assert_found(tmp_path / "hand_eye.calib", camera)
