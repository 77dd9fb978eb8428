"""Gazebo, the node and the arm adapter in closed loop."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from programs import CHECKOUT, assert_fails, run, succeed

SCENARIOS = CHECKOUT / "sim/scenarios"


def processes_in(folder):
    """Every process of a run has its folder among its arguments."""

    def command(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if bytes(folder) in command(path)]


@pytest.mark.campaign
@pytest.mark.parametrize("name", ["short-pick", "short-spray", "faults-pick", "faults-spray"])
def test_a_short_row_passes_and_leaves_no_process(tmp_path, name, rounds):
    for _ in range(rounds(1, 20)):
        succeed("tomatobot-sim", "run", SCENARIOS / f"{name}.yaml", "--out", tmp_path)
        suite = ElementTree.parse(tmp_path / "junit.xml").getroot()
        assert suite.get("failures") == "0" and len(suite) > 3
        assert "<img" in (tmp_path / "report.html").read_text() and not processes_in(tmp_path)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("greenhouse: {foliage: 9}", "foliage is 9"),
        ("pass: {pickd: {min: 1}}", "pass.pickd"),
        ("faults: [{kind: flood, at_goal: 1}]", "flood"),
        ("extends: pick\nnode: {pick.min_scor: 1}", "min_scor"),
    ],
)
def test_a_bad_scenario_is_refused_by_name(tmp_path, text, named):
    (tmp_path / "own.yaml").write_text(text)
    assert_fails(run("tomatobot-sim", "run", tmp_path / "own.yaml", "--out", tmp_path), named)


def test_a_window_without_a_display_is_refused(tmp_path):
    done = run("tomatobot-sim", "run", "pick", "--gui", "--out", tmp_path, env={**os.environ, "DISPLAY": ""})
    assert_fails(done, "DISPLAY")


def test_a_greenhouse_is_seeded_and_is_valid_sdf(tmp_path):
    for folder, seed in [("one", 5), ("same", 5), ("other", 6)]:
        succeed("tomatobot-sim", "greenhouse", "--seed", seed, "--out", tmp_path / folder)
    one, same, other = ((tmp_path / folder / "truth.json").read_text() for folder in ("one", "same", "other"))
    assert one == same != other
    fruit, world = json.loads(one)["fruit"], ElementTree.parse(tmp_path / "one/world.sdf")
    assert sum(each["class"] == "red" for each in fruit) >= 15
    for number, each in enumerate(fruit):
        pose = world.find(f".//model[@name='fruit_{number}']/pose").text.split()
        assert list(map(float, pose[:3])) == pytest.approx(each["position"], abs=1e-6)
    tools = {"PATH": f"{os.environ['TOMATOBOT_GAZEBO']}/bin:/usr/bin:/bin", "HOME": str(tmp_path)}
    check = subprocess.run(["gz", "sdf", "-k", tmp_path / "one/world.sdf"], env=tools, capture_output=True, check=True)
    assert b"Valid" in check.stdout
