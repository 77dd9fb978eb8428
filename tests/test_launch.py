"""The node with the arguments that each launch file gives it. `ros2 launch` is not among the wheels, so they are read here."""

import re
import shlex
import subprocess
from xml.etree import ElementTree

import pytest
import yaml
from peers import Camera, demo_shot, wait_for
from programs import CHECKOUT, PROGRAMS

LAUNCH = CHECKOUT / "launch"


def commands(name, values):
    """The arguments of each of our programs that a launch file starts."""

    def filled(text):
        return re.sub(r"\$\(var (\w+)\)", lambda match: values[match[1]], text).replace("$(dirname)", str(LAUNCH))

    for entry in ElementTree.parse(LAUNCH / name).getroot():
        if entry.tag == "arg" and entry.get("name") not in values:
            values[entry.get("name")] = filled(entry.get("default"))
        elif entry.tag == "include":
            given = {own.get("name"): filled(own.get("value")) for own in entry}
            yield from commands(filled(entry.get("file")), {**values, **given})
        elif entry.get("pkg") == "tomatobot":
            words = [
                *shlex.split(filled(entry.get("args"))),
                "--ros-args",
                "-r",
                f"__ns:={filled(entry.get('namespace'))}",
            ]
            for own in entry.iter("param"):
                file, value = own.get("from"), f"{own.get('name')}:={own.get('value')}"
                words += ["--params-file", filled(file)] if file else ["-p", filled(value)]
            yield words + [
                word for own in entry.iter("remap") for word in ("-r", filled(f"{own.get('from')}:={own.get('to')}"))
            ]


@pytest.fixture
def launch(robot):
    started = []

    def start(name, **values):
        for words in commands(f"{name}.launch.xml", {"namespace": robot.namespace, **values}):
            own = robot.ros_arguments(**({"journal.path": robot.journal} if words[0] == "node" else {}))
            started.append(subprocess.Popen([PROGRAMS / "tomatobot", *words, *own]))

    yield start
    for process in started:
        assert process.poll() is None
        process.terminate()
    assert [process.wait(10) for process in started] == [0] * len(started)


def test_realsense_ros_s_topics_are_heard(robot, launch):
    robot.camera, robot.shot = Camera(robot.node, "camera/camera", depth_topic="image_rect_raw"), demo_shot()
    launch("realsense_ros", camera=f"{robot.namespace}/camera/camera")
    wait_for(lambda: len(robot.targets) > 10)


def test_a_realsense_of_its_own_is_looked_for(robot, launch):
    launch("realsense")
    robot.wait_health("camera", "error", "RealSense")


@pytest.mark.parametrize("name", ["bag", "simulation"])
def test_a_bag_s_or_a_simulator_s_clock_is_followed(robot, launch, name):
    robot.shot, robot.clock_offset = demo_shot(), -1e6
    robot.node.create_timer(
        0.05, lambda: [robot.publish_pose([0, 0, 0, 0, 0, 0, 1], robot.now(), frame) for frame in ("base_link", "tool")]
    )
    launch(name, bag="row.mcap")
    wait_for(lambda: len(robot.targets) > 10)


def test_the_rviz_layout_shows_topics_that_the_node_has(robot, launch):
    launch("node")
    displays = yaml.safe_load((LAUNCH / "tomatobot.rviz").read_text())["Visualization Manager"]["Displays"]
    topics = [f"{robot.namespace}/{display['Topic']['Value']}" for display in displays if "Topic" in display]
    wait_for(lambda: len(topics) == 2 and all(robot.node.count_publishers(topic) for topic in topics))
    wait_for(lambda: robot.health)
