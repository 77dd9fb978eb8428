"""Damaged and outsized input, under a cap on memory: an error or a result, never a crash or a hang."""

import json
import random
import re
import resource
import shutil
import struct
import zlib
from dataclasses import replace

import bags
import numpy as np
import pytest
from peers import demo_shot, image_message
from PIL import Image
from programs import CHECKOUT, PHOTO, assert_fails, run

CAP = (1 << 30,) * 2
K = [60.0, 0.0, 31.5, 0.0, 60.0, 23.5, 0.0, 0.0, 1.0]
NUMBERS = [b"0", b"-1", b"1e308", b"4294967296", b"99999999999999999999", b"nan", b".inf", b"1e-320", b"[]", b""]
WORDS = [bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\x00\x00\x00\x3f", b"\x00\x00\xf8\x7f"]


def capped(program, *arguments):
    return run(program, *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, CAP))


def mutated(data, chance):
    data, numbers = bytearray(data), list(re.finditer(rb"-?\d[\d.]*", data))
    for _ in range(chance.randint(1, 3)):
        at, length, kind = chance.randrange(len(data) + 1), chance.randint(1, 40), chance.randrange(5)
        if kind == 0 and numbers:
            data[slice(*chance.choice(numbers).span())] = chance.choice(NUMBERS)
        elif kind == 1:
            data[at : at + 4] = chance.choice(WORDS)
        elif kind == 2:
            data[at : at + length] = data[at : at + length] * chance.choice([0, 2])
        else:
            data[at : at + 1] = chance.randbytes(1)
    return data[: chance.randrange(len(data) + 1)] if chance.random() < 0.1 else data


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A small file of each format, and the command that reads it."""
    root = tmp_path_factory.mktemp("samples")
    colour, depth = np.full((48, 64, 3), (200, 30, 30), np.uint8), np.full((48, 64), 500, "<u2")
    colour[::2, ::2] = 90
    for stream, pixels in (("color", colour), ("depth", depth)):
        (root / "folder" / stream).mkdir(parents=True)
        for name in "123":
            Image.fromarray(pixels).save(root / f"folder/{stream}/{name}.png")
    (root / "folder/camera_info.yaml").write_text(f"width: 64\nheight: 48\nk: {K}\nd: [0.01, 0, 0, 0, 0]\n")
    (root / "folder/poses.txt").write_text("".join(f"{name}.0 0.1 0.2 0.3 0 0 0 1\n" for name in "123"))
    boxes = [{"class": "red", "score": 0.9, "box": [20, 10, 28, 18]}]
    (root / "boxes.jsonl").write_text(
        "".join(json.dumps({"image": f"{name}.png", "detections": boxes}) + "\n" for name in "123")
    )

    def messages(seconds):
        head, tiny = bags.header(seconds, "optical"), [3.0, 0.0, 1.5, 0.0, 3.0, 1.0, 0.0, 0.0, 1.0]
        yield "/tf", bags.tf(bags.header(seconds, "odom"), "optical", [0.0] * 6 + [1.0])
        yield from ((f"/{stream}/camera_info", bags.info(head, tiny, size=(4, 3))) for stream in ("color", "depth"))
        yield "/color/image_raw", bags.raw(head, colour[:3, :4], "rgb8")
        yield "/depth/image_raw/compressedDepth", bags.inverse_depth(head, depth[:3, :4] / 1e3)

    mcap = bags.write_rosbag(root / "bag", [message for seconds in (1, 2, 3) for message in messages(seconds)])
    bags.write_realsense_bag(
        root / "device.bag", colour.repeat(10, 0).repeat(10, 1), np.full((480, 640), 0.5), 0.001, 2
    )
    shutil.copy(CHECKOUT / "launch/tomatobot.yaml", root)
    shutil.copy(CHECKOUT / "calibration/wrist.calib", root)
    (root / "calibrated.yaml").write_text(f"camera.hand_eye: {root / 'wrist.calib'}")
    Image.fromarray(colour).save(root / "photo.jpg")

    given = ["--detections", root / "boxes.jsonl"]
    replay = ["tomatobot", "replay", root / "folder", *given, "--out", root / "out"]
    return {
        "poses": (root / "folder/poses.txt", replay),
        "intrinsics": (root / "folder/camera_info.yaml", replay),
        "detections": (root / "boxes.jsonl", replay),
        "parameters": (root / "tomatobot.yaml", [*replay, "--config", root / "tomatobot.yaml"]),
        "hand-eye": (root / "wrist.calib", ["tomatobot", "locate", mcap, *given, "--config", root / "calibrated.yaml"]),
        "mcap": (mcap, ["tomatobot", "replay", mcap, *given, "--out", root / "out"]),
        "realsense": (
            root / "device.bag",
            ["tomatobot", "record", "--from", root / "device.bag", "--out", root / "out.mcap"],
        ),
        "jpeg": (
            root / "photo.jpg",
            ["tomatobot", "detect", root / "photo.jpg", "--model", "diseases", "--threads", 1],
        ),
    }


@pytest.mark.campaign
@pytest.mark.parametrize(
    "kind", ["poses", "intrinsics", "detections", "parameters", "hand-eye", "mcap", "realsense", "jpeg"]
)
def test_a_mutated_file_never_crashes_its_reader(samples, kind, rounds):
    (path, command), chance = samples[kind], random.Random(1)
    original, refused = path.read_bytes(), 0
    try:
        for number in range(1 + rounds(15, 1000)):
            path.write_bytes(mutated(original, chance) if number else original)
            path.with_name("out.mcap").unlink(missing_ok=True)
            done = capped(*command)
            assert done.returncode in ((0, 1) if number else (0,)) and "panicked" not in done.stderr, (
                number,
                done.stderr,
            )
            refused += done.returncode
    finally:
        path.write_bytes(original)
    assert refused


def test_the_largest_photo_fits_in_a_gigabyte_and_a_larger_one_is_refused_unread(tmp_path):
    Image.new("RGB", (13_000, 13_000), "red").save(tmp_path / "largest.jpg")
    assert capped("tomatobot", "detect", tmp_path / "largest.jpg", "--threads", 1).returncode == 0
    small = bytearray(bags.png(np.zeros((1, 1, 3), np.uint8)))
    small[16:24] = struct.pack(">II", 60_000, 60_000)
    small[29:33] = struct.pack(">I", zlib.crc32(small[12:29]))
    (tmp_path / "larger.png").write_bytes(small)
    assert_fails(capped("tomatobot", "detect", tmp_path / "larger.png", "--threads", 1), "larger.png", "limit")


def test_a_file_past_a_gigabyte_is_refused_unread(samples, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(3 << 30)
    folder = samples["poses"][0].parent
    for command in (["detect", PHOTO, "--model"], ["locate", folder, "--detections"], ["locate", folder, "--config"]):
        assert_fails(capped("tomatobot", *command, tmp_path / "huge"), "huge", "larger than")


def test_a_flood_and_oversized_frames_leave_the_node_within_a_gigabyte(robot):
    robot.start()
    resource.prlimit(robot.process.pid, resource.RLIMIT_DATA, CAP)
    robot.shot, robot.rate = demo_shot(), 1000
    robot.wait_frames(20)
    robot.shot, robot.rate = replace(demo_shot(), colour=image_message(np.zeros((600, 9000, 3), np.uint8), "rgb8")), 10
    robot.wait_health("camera", "error", "outside 1 to 8192")
    robot.shot = demo_shot()
    robot.wait_health("camera", "ok", "seeing")
    assert robot.process.poll() is None
