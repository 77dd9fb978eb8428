"""The ways to install it: a colcon workspace, and the tarball that `./run package` has built."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from peers import demo_shot, wait_for
from programs import CHECKOUT, PHOTO, PROGRAMS, assert_fails, run, succeed

# Kept between runs, as a build from nothing takes minutes.
WORKSPACE = PROGRAMS.parent / "colcon"


def test_a_clone_in_a_workspace_builds_with_colcon_and_its_node_runs(robot):
    clone = WORKSPACE / "src/tomatobot"
    shutil.rmtree(clone, ignore_errors=True)
    shutil.copytree(CHECKOUT, clone, ignore=shutil.ignore_patterns("target", ".*"))
    (WORKSPACE / "COLCON_IGNORE").unlink(missing_ok=True)
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CARGO_PROFILE_DEV_DEBUG": "0",
    }
    del environment["IDL_PACKAGE_FILTER"], environment["ORT_DYLIB_PATH"]
    options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Debug", "-DBUILD_TESTING=OFF", f"-DPython3_EXECUTABLE={sys.executable}"]
    try:
        subprocess.run(["colcon", "build", "--cmake-args", *options], cwd=WORKSPACE, env=environment, check=True)
    finally:
        # This checkout may itself be in a user's workspace.
        (WORKSPACE / "COLCON_IGNORE").touch()
    installed = WORKSPACE / "install"
    assert {folder.name for folder in installed.iterdir() if folder.is_dir()} == {"tomatobot", "tomatobot_msgs"}
    assert (installed / "tomatobot/share/tomatobot/launch/realsense_ros.launch.xml").exists()

    start = '. install/setup.sh && exec install/tomatobot/lib/tomatobot/tomatobot node "$@"'
    arguments = robot.ros_arguments(**{"journal.path": robot.journal, "max_frame_age": 10})
    robot.shot, robot.rate = demo_shot(), 2
    with robot.log.open("w") as log:
        robot.process = subprocess.Popen(
            ["sh", "-c", start, "-", *arguments], cwd=WORKSPACE, env=environment, stderr=log
        )
    wait_for(lambda: len(robot.targets) > 10, seconds=60)


def test_the_tarball_runs_from_an_empty_folder_with_an_empty_environment(tmp_path):
    (archive,) = PROGRAMS.parent.glob("tomatobot-*.tar.gz")
    with tarfile.open(archive) as opened:
        opened.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.iterdir()
    (home := tmp_path / "empty").mkdir()

    def packaged(*arguments):
        return subprocess.check_output([folder / "tomatobot", *arguments], cwd=home, env={"HOME": home}, text=True)

    found = json.loads(packaged("detect", PHOTO, "--json", "--model", "organs", "--model", "diseases"))["detections"]
    assert sum(one["class"] == "red" for one in found) >= 4 and not list(home.iterdir())
    assert "pick target" in packaged("replay", folder / "demo/recording", "--out", "out")


def test_an_installed_program_sets_up_onnx_runtime_once(tmp_path):
    """The tests have no network, so pip is given the wheel's files as a wheel."""
    packages = Path(os.environ["ORT_DYLIB_PATH"]).parents[2]
    (record,) = packages.glob("onnxruntime*.dist-info")
    version = record.stem.split("-")[1]
    with zipfile.ZipFile(tmp_path / f"onnxruntime-{version}-py3-none-any.whl", "w") as wheel:
        wheel.write(os.environ["ORT_DYLIB_PATH"], f"onnxruntime/capi/libonnxruntime.so.{version}")
        notes = {
            "METADATA": f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\n",
            "RECORD": "",
        }
        for name, text in notes.items():
            wheel.writestr(f"onnxruntime-{version}.dist-info/{name}", text)
    environment = {**os.environ, "ORT_DYLIB_PATH": "", "TOMATOBOT_CACHE": tmp_path / "cache", "PIP_NO_INDEX": "1"}
    environment["PATH"] = Path(sys.executable).parent
    assert_fails(run("tomatobot", "detect", PHOTO, env=environment), "ONNX Runtime", "pip", "No matching")
    first, second = (
        succeed("tomatobot", "detect", PHOTO, env={**environment, "PIP_FIND_LINKS": tmp_path}) for _ in range(2)
    )
    assert "Setting up" in first.stderr and "Setting up" not in second.stderr and "red" in second.stdout


@pytest.mark.parametrize("program", ["tomatobot", "tomatobot-train", "tomatobot-sim"])
def test_each_command_has_an_example_and_is_completed(program, tmp_path):
    names = set(re.findall(r"^  (\w+) ", succeed(program, "--help").stdout, re.MULTILINE)) - {"help"}
    assert all(re.search(f"Examples?: .*{program} {name}", succeed(program, name, "--help").stdout) for name in names)
    (tmp_path / "completions").write_text(succeed(program, "completions", "bash").stdout)
    ask = f'. completions; own=$(complete -p {program} | grep -o "_tomatobot[a-z_-]*"); COMP_WORDS=({program} ""); COMP_CWORD=1; $own {program} "" {program}; echo "${{COMPREPLY[@]}}"'
    assert len(names) > 5 and names < set(subprocess.check_output(["bash", "-c", ask], cwd=tmp_path, text=True).split())
