"""`locate`, `replay` and `record` on MCAP rosbags and RealSense bags that others wrote."""

import json
import os
import subprocess

import alignment
import bags
import numpy as np
import pytest
from bags import compressed, header, info, png, raw, tf, write_realsense_bag, write_rosbag
from programs import DEMO, PROGRAMS, assert_fails, assert_one_goal_on_each_of, demo_pixels, json_lines, run, succeed

STILL = [0, 0, 0, 0, 0, 0, 1]
PLAIN = (lambda head, rgb: raw(head, rgb, "rgb8"), lambda head, mm: raw(head, mm, "16UC1"))


def demo_messages(frames=range(10), encode=PLAIN, k=bags.K, skew=0, world="odom"):
    """As realsense-ros names them, with each pose arriving after its images."""
    yield "/tf_static", tf(header(0, "camera_link"), "optical", STILL)
    for index in frames:
        (colour, depth, pose), seconds = demo_pixels(index), 1 + 0.2 * index
        for name, message, lag in zip(("color", "aligned_depth_to_color"), encode, (0, skew)):
            head = header(seconds + lag, "optical")
            message = message(head, colour if name == "color" else depth)
            ending = "" if hasattr(message, "encoding") else "/compressed" if name == "color" else "/compressedDepth"
            yield f"/camera/{name}/image_raw{ending}", message
            yield f"/camera/{name}/camera_info", info(head, k)
        if world:
            yield "/tf", tf(header(seconds, world), "camera_link", pose)


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    file = tmp_path_factory.mktemp("boxes") / "boxes.jsonl"
    file.write_text(succeed("tomatobot", "detect", DEMO / "color", "--json").stdout)
    return file


@pytest.fixture(scope="module")
def first_positions(boxes):
    return positions(DEMO, boxes)[0]


def positions(recording, boxes):
    lines = json_lines(succeed("tomatobot", "locate", recording, "--detections", boxes, "--json").stdout)
    return [np.array([found["position"] or [np.nan] * 3 for found in line["detections"]]) for line in lines]


def goals(recording, boxes, out):
    succeed("tomatobot", "replay", recording, "--detections", boxes, "--out", out)
    return json_lines((out / "goals.jsonl").read_text())


@pytest.mark.parametrize("zstd", [False, True])
def test_a_rosbag_gives_the_goals_of_the_folder_that_it_was_made_from(tmp_path, boxes, zstd):
    file = write_rosbag(tmp_path / "bag", demo_messages(), zstd)
    expected, found = goals(DEMO, boxes, tmp_path), goals(file if zstd else file.parent, boxes, tmp_path)
    assert len(found) == len(expected) > 5 and {goal["frame"] for goal in found} == {"odom"}
    assert np.allclose([goal["position"] for goal in found], [goal["position"] for goal in expected], atol=1e-6)


@pytest.mark.parametrize(
    "encode",
    [
        (lambda h, rgb: raw(h, rgb[..., ::-1], "bgr8", padding=5), lambda h, mm: raw(h, mm.astype(">u2"), "mono16", 6)),
        (
            lambda h, rgb: raw(h, rgb[..., [0, 1, 2, 0]], "rgba8"),
            lambda h, mm: raw(h, (mm / 1e3).astype("<f4"), "32FC1"),
        ),
        (
            lambda h, rgb: raw(h, rgb[..., [2, 1, 0, 0]], "bgra8"),
            lambda h, mm: raw(h, (mm / 1e3).astype(">f4"), "32FC1"),
        ),
        (
            lambda h, rgb: compressed(h, "rgb8; png compressed bgr8", png(rgb)),
            lambda h, mm: compressed(h, "16UC1; compressedDepth png", bytes(12) + png(mm)),
        ),
        (
            lambda h, _: compressed(h, "jpeg", (DEMO / "color/1.000.jpg").read_bytes()),
            lambda h, mm: bags.inverse_depth(h, mm / 1e3),
        ),
    ],
    ids=["padded", "metres", "big-endian", "png", "jpeg"],
)
def test_every_encoding_gives_the_same_positions(tmp_path, boxes, first_positions, encode):
    (found,) = positions(write_rosbag(tmp_path / "bag", demo_messages([0], encode)), boxes)
    assert np.nanmedian(np.abs(found - first_positions)) < 2e-5 and np.nanmax(np.abs(found - first_positions)) < 1e-3


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (lambda: demo_messages([0], k=[0] * 9), "K is all zero"),
        (lambda: demo_messages([0], k=[1380, 0, 960, 0, 1380, 540, 0, 0, 1]), "cannot belong to a 640x480"),
        (lambda: demo_messages([0], skew=0.05), "no depth image within sync_tolerance"),
        (lambda: (pair for pair in demo_messages([0]) if "depth" not in pair[0]), "no depth images"),
        (lambda: [("/tf_static", tf(header(0, "wrist"), "optical", STILL)), *demo_messages([0])], "two parents"),
        (lambda: [(side + topic, m) for topic, m in demo_messages([0]) for side in ("/a", "/b")], "--color-topic"),
    ],
)
def test_a_bag_that_cannot_give_a_frame_is_one_error_with_the_cause(tmp_path, messages, cause):
    assert_fails(run("tomatobot", "replay", write_rosbag(tmp_path / "bag", messages()), "--out", tmp_path), cause)


def test_the_world_is_the_root_of_what_moves_or_else_the_optical_frame(tmp_path, boxes):
    moving = write_rosbag(tmp_path / "moving", demo_messages(range(4), world="map"))
    assert {goal["frame"] for goal in goals(moving, boxes, tmp_path)} == {"map"}
    (tmp_path / "robot.yaml").write_text("workspace: {min: [0, 0, 0], max: [1, 1, 2]}")
    assert_fails(
        run("tomatobot", "replay", moving, "--out", tmp_path, "--config", tmp_path / "robot.yaml"), "odom", "map"
    )
    (tmp_path / "robot.yaml").write_text("min_views: 1")
    still = write_rosbag(tmp_path / "still", demo_messages([0], world=None))
    succeed("tomatobot", "replay", still, "--out", tmp_path, "--config", tmp_path / "robot.yaml")
    assert {goal["frame"] for goal in json_lines((tmp_path / "goals.jsonl").read_text())} == {"optical"}


def test_frames_flow_again_after_the_recorded_clock_is_reset(tmp_path, boxes):
    late = [("/camera/color/image_raw", raw(header(9, "optical"), demo_pixels(0)[0], "rgb8"))]
    file = write_rosbag(tmp_path / "bag", [*demo_messages(range(3)), *late, *demo_messages(range(3))])
    assert len(positions(file, boxes)) == 6
    brief = write_rosbag(tmp_path / "brief", [*demo_messages(range(3)), *demo_messages(range(3))])
    assert len(positions(brief, boxes)) == 6


def test_a_cut_rosbag_plays_up_to_the_cut_and_says_so_and_a_damaged_one_fails(tmp_path, boxes):
    succeed("tomatobot", "record", "--from", DEMO, "--out", tmp_path / "ours.mcap")
    for file in (write_rosbag(tmp_path / "bag", demo_messages()), tmp_path / "ours.mcap"):
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) * 3 // 4])
        done = succeed("tomatobot", "locate", file, "--detections", boxes, "--json")
        assert 5 <= len(json_lines(done.stdout)) < 10 and "is cut off" in done.stderr
    file.write_bytes(whole[:-500_000] + bytes(64) + whole[-500_000 + 64 :])
    done = run("tomatobot", "locate", file, "--detections", boxes)
    assert done.returncode == 1 and "cannot read all of" in done.stderr


def test_what_record_writes_is_read_by_rosbags_and_is_never_replaced(tmp_path, boxes):
    file = tmp_path / "row.mcap"
    succeed("tomatobot", "record", "--from", DEMO, "--out", file)
    topics, (_, depth, pose) = bags.read_rosbag(file), demo_pixels(9)
    assert {len(messages) for messages in topics.values()} == {10} and len(topics) == 5
    assert np.allclose(np.nan_to_num(topics["/depth/image_raw"][9].data.view("<f4")), depth.ravel() / 1e3)
    assert list(topics["/color/camera_info"][0].k) == bags.K
    assert topics["/tf"][9].transforms[0].transform.translation.x == pose[0]
    assert_one_goal_on_each_of([goal["position"] for goal in goals(file, boxes, tmp_path)], at_least=9)
    size = file.stat().st_size
    assert_fails(run("tomatobot", "record", "--from", DEMO, "--out", file), "row.mcap", "exists")
    assert file.stat().st_size == size


@pytest.mark.campaign
def test_a_long_rosbag_takes_no_more_memory_than_a_short_one(tmp_path, rounds):
    def messages(frames):
        pixels = np.random.default_rng(1).integers(1, 255, (48, 64, 3), np.uint8)
        for number in range(frames):
            head = header(1 + number / 30, "optical")
            yield "/tf", tf(header(1 + number / 30, "odom"), "optical", STILL)
            for name, image in (
                ("color", PLAIN[0](head, pixels)),
                ("depth", PLAIN[1](head, pixels[..., 0] * np.uint16(9))),
            ):
                yield f"/{name}/image_raw", image
                yield f"/{name}/camera_info", info(head, [60, 0, 31.5, 0, 60, 23.5, 0, 0, 1], size=(64, 48))

    def peak_kilobytes(frames):
        file = write_rosbag(tmp_path / str(frames), messages(frames))
        command = [PROGRAMS / "tomatobot", "replay", file, "--detections", tmp_path / "none.jsonl", "--out", tmp_path]
        peak = 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as player:
            while player.poll() is None:
                with open(f"/proc/{player.pid}/status") as status:
                    peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
        assert player.returncode == 0
        os.remove(file)
        return peak

    (tmp_path / "none.jsonl").write_text(json.dumps({"image": "1.png", "detections": []}))
    short, long = peak_kilobytes(rounds(600, 1800)), peak_kilobytes(rounds(4000, 108_000))
    print(short, long)
    assert long < short + 3000


@pytest.mark.parametrize("unit", [0.001, 0.00025, 0.0001])
def test_a_realsense_bag_gives_metres_from_its_own_depth_unit(tmp_path, boxes, first_positions, unit):
    colour, depth, _ = demo_pixels(0)
    found = positions(write_realsense_bag(tmp_path / "row.bag", colour, depth / 1e3, unit, frames=3), boxes)
    assert len(found) == 3 and np.nanmax(np.abs(found[0] - first_positions)) < 1e-3


def test_a_cut_realsense_bag_plays_up_to_the_cut(tmp_path, boxes):
    colour, depth, _ = demo_pixels(0)
    file = write_realsense_bag(tmp_path / "row.bag", colour, depth / 1e3, 0.001, frames=8)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    done = succeed("tomatobot", "locate", file, "--detections", boxes, "--json")
    assert 2 <= len(json_lines(done.stdout)) < 8 and "is cut off" in done.stderr


def test_registration_agrees_with_librealsense(tmp_path):
    (colour, depth, _), (c, s) = demo_pixels(0), (np.cos(0.02), np.sin(0.02))
    to_colour = (np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]]), [0.015, 0.001, 0.0005])
    wide = [390, 0, 331, 0, 390, 242, 0, 0, 1]
    figures = alignment.compare(
        write_realsense_bag(tmp_path / "row.bag", colour, depth / 1e3, 0.001, 10, wide, to_colour)
    )
    # The two differ along edges and holes, of which foliage is full.
    assert figures["median_mm"] < 1 and figures["within_1_percent"] > 85 and figures["shared_percent_of_theirs"] > 92, (
        figures
    )


def test_files_of_other_kinds_are_named_for_what_they_are(tmp_path):
    for content, cause in (
        (b"SQLite format 3\0", "ros2 bag convert"),
        (b"#ROSBAG V2.0\n", "no RealSense"),
        (b"", "not an MCAP"),
    ):
        (tmp_path / "file").write_bytes(content)
        assert_fails(run("tomatobot", "locate", tmp_path / "file"), cause)
