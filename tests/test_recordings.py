"""`tomatobot locate` and `replay`, against the renderer's ground truth."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from programs import (
    DEMO,
    assert_fails,
    assert_one_goal_on_each_of,
    demo_pixels,
    json_lines,
    nearest_fruit,
    run,
    succeed,
    truth,
)


@pytest.fixture
def recording(tmp_path):
    return shutil.copytree(DEMO, tmp_path / "recording")


def replay(recording, out, *arguments):
    done = succeed("tomatobot", "replay", recording, "--out", out, *arguments)
    assert str(out / "report.html") in done.stdout
    return json_lines((out / "goals.jsonl").read_text())


def from_first_pose(position):
    """The shipped recording's camera looks along y."""
    x, y, z = position
    return np.add(demo_pixels(0)[2][:3], [x, z, -y])


def test_the_demo_picks_each_red_fruit_once_and_writes_a_report(tmp_path):
    goals = replay(DEMO, tmp_path)
    assert_one_goal_on_each_of([goal["position"] for goal in goals], at_least=9)
    assert {(goal["kind"], goal["class"], goal["frame"]) for goal in goals} == {("pick", "red", "odom")}
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 10 and page.count('stroke="black"') == len(goals)


@pytest.mark.campaign
def test_fresh_rows_get_goals_on_red_fruit_only(tmp_path, rounds):
    for seed in range(100, 100 + rounds(1, 20)):
        row = tmp_path / str(seed)
        succeed("tomatobot-sim", "record", "--seed", seed, "--frames", rounds(4, 12), "--out", row)
        assert_one_goal_on_each_of([goal["position"] for goal in replay(row, row / "out")], at_least=2, recording=row)


def test_locate_gives_centres_in_the_optical_frame():
    first = json_lines(succeed("tomatobot", "locate", DEMO, "--json").stdout)[0]["detections"]
    located, fruit = [found for found in first if found["position"]], truth()
    matches = [nearest_fruit(from_first_pose(found["position"]), fruit) for found in located]
    assert len(matches) >= 10 and np.median([error for _, error in matches]) < 0.002
    assert (
        np.median([abs(found["radius"] - fruit[index]["radius"]) for found, (index, _) in zip(located, matches)])
        < 0.002
    )
    assert all(np.linalg.eigvalsh(found["covariance"]).min() > 0 for found in located)


def test_a_box_without_depth_gets_a_reason(recording):
    Image.fromarray(np.zeros((480, 640), np.uint16)).save(recording / "depth/1.000.png")
    first = json_lines(succeed("tomatobot", "locate", recording, "--json").stdout)[0]["detections"]
    assert first and all(found["position"] is None and found["reason"] for found in first)


def test_boxes_from_a_file_give_the_same_goals_and_their_names_stay_text(tmp_path):
    boxes = succeed("tomatobot", "detect", DEMO / "color", "--json").stdout
    (tmp_path / "boxes.jsonl").write_text(boxes.replace('"class":"green"', '"class":"<script>"'), encoding="utf-16")
    given, found = replay(DEMO, tmp_path, "--detections", tmp_path / "boxes.jsonl"), replay(DEMO, tmp_path / "model")
    assert np.allclose([goal["position"] for goal in given], [goal["position"] for goal in found], atol=1e-4)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_boxes_for_another_recording_are_refused(tmp_path):
    (tmp_path / "boxes.jsonl").write_text(json.dumps({"image": "other.png", "detections": []}))
    assert_fails(run("tomatobot", "locate", DEMO, "--detections", tmp_path / "boxes.jsonl"), "no line names")


def test_the_configured_workspace_limits_the_goals(tmp_path):
    (tmp_path / "robot.yaml").write_text(
        "/**:\n  ros__parameters:\n    workspace: {min: [-0.1, 0, 0], max: [0.2, 1, 2]}\n    trolley.max_speed: 1\n"
    )
    goals = replay(DEMO, tmp_path, "--config", tmp_path / "robot.yaml")
    assert len(goals) == 3 and all(-0.1 <= goal["position"][0] <= 0.2 for goal in goals)


def test_without_poses_the_optical_frame_is_the_world(recording, tmp_path):
    (recording / "poses.txt").unlink()
    for folder in ("color", "depth"):
        first, *later = sorted((recording / folder).iterdir())
        for image in later:
            shutil.copy(first, image)
    goals = replay(recording, tmp_path)
    assert {goal["frame"] for goal in goals} == {"camera_color_optical_frame"}
    assert_one_goal_on_each_of([from_first_pose(goal["position"]) for goal in goals], at_least=4)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("camera_info.yaml", None, "No such file"),
        ("camera_info.yaml", "image_width: 640\nimage_height: 480\nk: [0, 0, 0, 0, 0, 0, 0, 0, 0]", "K is all zero"),
        ("poses.txt", "1.0 0 0 0 0 0 0 1\n1.2 0 0", "line 2"),
        ("depth/1.400.png", "cut off", "cannot read the image"),
    ],
)
def test_a_damaged_recording_is_one_clear_error(recording, tmp_path, file, content, cause):
    (recording / file).unlink()
    if content:
        (recording / file).write_text(content)
    assert_fails(run("tomatobot", "replay", recording, "--out", tmp_path), file, cause)


def test_a_missing_recording_is_one_clear_error(tmp_path):
    assert_fails(run("tomatobot", "locate", tmp_path / "absent"), "absent", "No such file")


def test_a_dropped_depth_frame_is_named_and_passed_over(recording):
    (recording / "depth/1.400.png").unlink()
    done = succeed("tomatobot", "locate", recording, "--json")
    assert len(json_lines(done.stdout)) == 9 and "1.400.jpg: there is no depth image" in done.stderr
