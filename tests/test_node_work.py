"""The running node against rclpy arms: plans, crates, spraying, several arms, and the journal."""

import csv
import itertools
import json
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from peers import SPRAYING, Arm, demo_shot, wait_for, xyz
from programs import CHECKOUT, assert_fails, run, succeed, truth
from std_msgs.msg import Float64
from std_srvs.srv import Trigger
from tomatobot_msgs.action import Pick, Spray
from tomatobot_msgs.msg import Plan

SPRAYER = {**SPRAYING, "jobs": ["spray"]}


def work(robot, **parameters):
    robot.shot = demo_shot()
    robot.start(**parameters)
    assert robot.enable().success


def recorded(robot, columns="kind, outcome"):
    with sqlite3.connect(robot.journal) as journal:
        return journal.execute(f"SELECT {columns} FROM goals ORDER BY id").fetchall()


def test_the_plan_explains_each_target_and_goals_keep_out_of_a_volume(robot):
    keep_out = {"keep_out.post.min": [-1, 0, 0], "keep_out.post.max": [0.1, 1, 2]}
    work(robot, **keep_out, **{"pick.check_approach": True})
    plan = robot.wait_plan(Plan.DONE)
    assert {"picked", "keep_out", "not_ripe"} <= robot.skips() and all(target.reason for target in plan.targets)
    for goal in robot.arm.goals:
        assert all(pose.position.x > 0.15 for pose in (goal.approach, goal.grasp, goal.detach, goal.retreat))
        assert goal.surroundings.fruit and len(goal.surroundings.surfaces) > 3000 and goal.surroundings.keep_out
    assert [sent.target_id for sent in robot.announced] == [goal.target_id for goal in robot.arm.goals] != []
    robot.shot = None
    robot.wait_plan(Plan.HALTED, "blind")


@pytest.mark.parametrize("manner", ["succeed", Pick.Result.GRASP_FAILED])
def test_a_fruit_that_stays_is_tried_a_bounded_number_of_times(robot, manner):
    robot.arm.manner = manner
    work(robot, **{"pick.verify": True, "pick.max_attempts": 2})
    wait_for(lambda: robot.plan and robot.plan.state == Plan.DONE and "picked" not in robot.skips())
    tries = [goal.target_id for goal in robot.arm.goals]
    assert {tries.count(target) for target in tries} == {2} and "gave_up" in robot.skips()
    assert set(recorded(robot, "counts")) == {(0,)}


def test_a_full_crate_halts_until_it_is_emptied(robot):
    work(robot, **{"crate.min": [0, -1, 0], "crate.max": [1, 0, 0.5], "crate.capacity": 2})
    robot.wait_plan(Plan.HALTED, "crate is full")
    assert len(robot.arm.goals) == 2 and robot.arm.goals[0].has_place and robot.arm.goals[0].place.position.z > 0.5
    robot.call(robot.node.create_client(Trigger, "tomatobot/crate_emptied"), Trigger.Request())
    wait_for(lambda: len(robot.arm.goals) > 2)


def test_two_arms_work_at_once_and_never_on_one_target(robot):
    arms = {name: Arm(robot.node, f"{name}/pick") for name in ("left", "right")}
    parameters = {"arm_spacing": 0.1}
    for name, (low, high) in {"left": (-1.0, 0.3), "right": (0.1, 1.0)}.items():
        arms[name].manner = "hold"
        own = {"jobs": ["pick"], "workspace.min": [low, 0.0, 0.0], "workspace.max": [high, 1.0, 2.0]}
        parameters |= {f"arms.{name}.{key}": value for key, value in own.items()}
    work(robot, **parameters)
    wait_for(lambda: all(arm.goals for arm in arms.values()))
    arms["left"].manner = arms["right"].manner = "succeed"
    robot.wait_plan(Plan.DONE)
    targets = [goal.target_id for arm in arms.values() for goal in arm.goals]
    assert len(set(targets)) == len(targets) > 3 and not robot.arm.goals
    assert all(x < 0.3 for x, _, _ in arms["left"].positions()) and all(
        x > 0.1 for x, _, _ in arms["right"].positions()
    )


def test_the_example_server_picks_and_can_vanish_and_return(robot):
    robot.arm.server.destroy()
    work(robot, **{"timeouts.goal": 2, "timeouts.cancel": 0.5})
    robot.wait_plan(Plan.HALTED, "nothing serves")
    for life in range(2):
        renamed = [*robot.ros_arguments(), "-r", f"__node:=life{life}"]
        server = subprocess.Popen([sys.executable, CHECKOUT / "examples/pick_server.py", *renamed])
        try:
            before = len(recorded(robot))
            if life:
                wait_for(lambda: "life1" in robot.node.get_node_names())
                time.sleep(2)
                robot.enable()
            wait_for(
                lambda before=before: ("pick", "done") in recorded(robot)[before:] and len(recorded(robot)) > before + 1
            )
        finally:
            server.kill()
            server.wait()
        if not life:
            robot.wait_health("arm", "error", "may still be moving")
    assert ("pick", "unknown") in recorded(robot)


def test_spraying_needs_the_lasting_frame_spares_ripe_fruit_and_closes_the_zone_to_picking(robot, tmp_path):
    work(robot, **SPRAYER)
    robot.wait_health("journal", "error", "map")
    assert not robot.sprayer.goals
    robot.map_x = 7
    wait_for(lambda: robot.sprayer.goals)
    robot.wait_plan(Plan.DONE)
    assert "fruit_in_cone" in robot.skips()
    for goal, fruit in itertools.product(robot.sprayer.goals, (one for one in truth() if one["class"] != "green")):
        apex = np.array(xyz(goal.nozzle.position))
        axis, offset = xyz(goal.position) - apex, fruit["position"] - apex
        angle = np.arccos(axis @ offset / np.linalg.norm(axis) / np.linalg.norm(offset))
        assert angle - np.arcsin(fruit["radius"] / np.linalg.norm(offset)) > np.radians(15)
        assert (goal.product, goal.pulse.sec, goal.pulse.nanosec) == ("copper", 0, 200_000_000)
    doses = len(robot.sprayer.goals)

    robot.process.terminate()
    assert robot.process.wait(20) == 0
    totals = json.loads(succeed("tomatobot", "journal", robot.journal, "--json", "--out", tmp_path).stdout)
    assert totals["products"]["copper"]["doses"] == doses and totals["missed"]["fruit_in_cone"]
    rows = list(csv.DictReader((tmp_path / "treatments.csv").open()))
    assert [float(row["x"]) for row in rows] == pytest.approx(
        [7 + x for x, _, _ in robot.sprayer.positions()], abs=1e-3
    )
    assert len(json.loads((tmp_path / "treatments.json").read_text())) == doses
    assert "doses of copper" in (tmp_path / "map.html").read_text()

    work(robot)
    robot.wait_plan(Plan.DONE)
    assert "pre_harvest" in robot.skips() and not robot.arm.goals
    robot.map_x = None
    robot.wait_plan(Plan.HALTED, "frame")
    assert not robot.arm.goals


def test_no_second_dose_after_a_timeout_or_a_jump_of_the_clock(robot):
    robot.map_x, robot.clock_offset, robot.sprayer.manner = 0, 10_000 - time.time(), "hold"
    work(robot, **SPRAYER, use_sim_time=True, **{"timeouts.goal": 0.3})
    robot.wait_plan(Plan.DONE)
    doses = len(robot.sprayer.goals)
    assert doses == robot.sprayer.cancelled > 0
    for jump in (-5000, 1_000_000):
        robot.clock_offset += jump
        robot.wait_frames(10)
        robot.enable()
        robot.wait_frames(10)
        robot.wait_plan(Plan.DONE)
        assert len(robot.sprayer.goals) == doses


def test_an_empty_tank_or_no_flow_stops_spraying(robot):
    tank, level = robot.node.create_publisher(Float64, "tank", 1), Float64(data=0.5)
    robot.node.create_timer(0.05, lambda: tank.publish(level))
    robot.map_x, robot.sprayer.manner = 0, Spray.Result.NO_FLOW
    work(robot, **SPRAYER)
    robot.wait_plan(Plan.HALTED, "tank is empty")
    assert not robot.sprayer.goals
    level.data = 100.0
    robot.wait_health("arm", "error", "no flow")
    robot.wait_frames(10)
    assert len(robot.sprayer.goals) == 1


@pytest.mark.parametrize(("fault", "named"), [("full", "disk is full"), ("read-only", "journal")])
def test_a_failing_disk_stops_goals_and_says_why(robot, tmp_path, fault, named):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk], check=True)
    robot.journal = disk / "journal.sqlite"
    try:
        if fault == "read-only":
            subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        robot.start()
        assert robot.enable().success == (fault == "full")
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler"], check=False, capture_output=True)
        robot.shot = demo_shot()
        robot.wait_health("journal", "error", named)
        robot.wait_frames(20)
        assert not robot.arm.goals
        subprocess.run(["mount", "-o", "remount,rw,size=1m", disk], check=True)
        assert robot.enable().success
        wait_for(lambda: robot.arm.goals)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_robot_does_not_use_a_simulations_journal_nor_any_other_file(robot, tmp_path):
    robot.clock_offset = 0
    robot.start(use_sim_time=True)
    robot.start()
    assert "simulation's journal" in robot.enable().message
    (tmp_path / "notes.txt").write_text("not a database\n" * 100)
    for name, cause in [("notes.txt", "not a database"), ("missing", "No such file")]:
        assert_fails(run("tomatobot", "journal", tmp_path / name), name, cause)


@pytest.mark.campaign
def test_no_kill_loses_a_record_or_repeats_a_dose(robot, rounds):
    chance, dosed, robot.shot = random.Random(1), [], demo_shot()
    ours = set(Path("/proc/self/maps").read_text().split())
    for life in range(rounds(6, 200)):
        # Three lives in a row see one place.
        robot.map_x = 10 * (life // 3)
        robot.start(**SPRAYER)
        robot.enable()
        wait_for(lambda: robot.plan and robot.plan.state in (Plan.WORKING, Plan.DONE))
        time.sleep(chance.uniform(0, 0.12))
        shared = Path(f"/proc/{robot.process.pid}/maps").read_text().split()
        robot.process.kill()
        robot.process.wait()
        time.sleep(0.2)
        # Fast DDS leaves a killed process's shared memory behind, and runs out of ports in the end.
        for name in {word for word in shared if word.startswith("/dev/shm/fastrtps")} - ours:
            Path(name).unlink(missing_ok=True)
        dosed += [np.add(position, [robot.map_x, 0, 0]) for position in robot.sprayer.positions()[len(dosed) :]]
    rows = recorded(robot, "x, y, z, outcome")
    places = np.array([row[:3] for row in rows])
    assert dosed and all(np.linalg.norm(places - place, axis=1).min() < 1e-6 for place in dosed)
    assert all(np.linalg.norm(one - other) > 0.03 for one, other in itertools.combinations(places, 2))
    print(
        f"{len(dosed)} doses reached the arm, {len(rows)} are recorded, {sum(not row[3] for row in rows)} of unknown outcome"
    )
