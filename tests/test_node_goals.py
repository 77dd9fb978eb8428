"""The running node against an rclpy arm: which goals it sends, and when it must not."""

import signal
import time

import pytest
from peers import Arm, demo_shot, transform, wait_for, xyz
from programs import assert_one_goal_on_each_of
from tf2_msgs.msg import TFMessage
from tomatobot_msgs.action import Pick
from tomatobot_msgs.msg import Plan


def start_holding(robot, manner="hold", **parameters):
    robot.shot, robot.arm.manner = demo_shot(), manner
    robot.start(**parameters)
    assert robot.enable().success
    wait_for(lambda: robot.arm.goals)


def assert_no_more_goals(robot):
    before = len(robot.arm.goals)
    robot.wait_frames(10)
    assert len(robot.arm.goals) == before


def test_each_red_fruit_of_the_shipped_recording_gets_one_goal(robot):
    robot.rate = 30
    robot.start()
    assert robot.enable().success
    for index in range(10):
        robot.shot = demo_shot(index)
        robot.wait_frames(15)
        robot.wait_plan(Plan.DONE)
    assert_one_goal_on_each_of(robot.arm.positions(), at_least=9)
    assert robot.arm.most_at_once == 1
    goal = robot.arm.goals[0]
    assert (
        (goal.header.frame_id, goal.class_name) == ("odom", "red")
        and goal.approach.position.y < goal.position.y - 0.08
        and 0.015 < goal.radius < 0.035
    )
    assert 29 <= goal.deadline.sec - goal.header.stamp.sec <= 32


def test_no_goal_before_enable_nor_after_a_restart(robot):
    robot.shot = demo_shot()
    robot.start()
    wait_for(lambda: robot.targets)
    assert_no_more_goals(robot)
    assert not robot.arm.goals
    robot.arm.manner = "hold"
    robot.enable()
    wait_for(lambda: robot.arm.goals)
    robot.start()
    assert_no_more_goals(robot)
    assert len(robot.arm.goals) == 1
    # The killed node's goal is still running.
    assert robot.enable().success
    assert_no_more_goals(robot)
    robot.arm.manner = "succeed"
    wait_for(lambda: len(robot.arm.goals) > 1)
    assert robot.arm.most_at_once == 1


def test_after_a_kill_in_mid_goal_a_server_that_is_slow_to_say_so_gets_no_second_one(robot):
    start_holding(robot)
    robot.process.kill()
    # A new server has no status to give, just as one whose status is still on its way.
    robot.arm.manner = "succeed"
    robot.arm.vanish()
    robot.arm = robot.between_callbacks(lambda: Arm(robot.node))
    started = time.monotonic()
    robot.start()
    assert robot.enable().success
    wait_for(lambda: robot.arm.goals)
    assert time.monotonic() - started > 6


def test_a_killed_node_s_pick_is_cancelled_when_the_trolley_starts(robot):
    start_holding(robot)
    robot.start()
    robot.wait_frames(10)
    assert not robot.arm.cancelled
    started = robot.now()

    def drive_on():
        robot.publish_pose([0.1 * (robot.now() - started), 0, 0, 0, 0, 0, 1], robot.now(), "base_link")
        return robot.arm.cancelled

    wait_for(drive_on)
    assert "not ours" in robot.log.read_text()


def test_enabling_needs_a_workspace(robot):
    robot.launch()
    reply = robot.enable()
    assert not reply.success and "workspace" in reply.message


def test_goals_stay_inside_a_workspace_that_is_fixed_to_the_arm(robot):
    robot.tf_static.publish(TFMessage(transforms=[transform("odom", "arm_base", [5, 0, 0, 0, 0, 0, 1])]))
    workspace = {"workspace.frame": "arm_base", "workspace.min": [-5.1, 0.0, 0.0], "workspace.max": [-4.85, 1.0, 2.0]}
    start_holding(robot, "succeed", **workspace)
    robot.wait_frames(15)
    assert len(robot.arm.goals) == 3 and all(-0.1 <= x <= 0.15 for x, _, _ in robot.arm.positions())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_goal_in_flight(robot, stop):
    start_holding(robot)
    assert_no_more_goals(robot)
    robot.process.send_signal(stop)
    assert (robot.process.wait(20), robot.arm.cancelled, len(robot.arm.goals)) == (0, 1, 1)


def test_disabling_cancels_the_goal_in_flight(robot):
    start_holding(robot)
    robot.enable(False)
    wait_for(lambda: robot.arm.cancelled)
    assert_no_more_goals(robot)


def test_a_stopped_heartbeat_cancels_and_its_return_does_not_enable(robot):
    start_holding(robot)
    robot.beating = False
    robot.wait_health("arm", "error", "heartbeat")
    robot.beating = True
    assert_no_more_goals(robot)
    assert (robot.arm.cancelled, len(robot.arm.goals)) == (1, 1)


def test_a_goal_is_cancelled_at_its_deadline_and_the_next_fruit_follows(robot):
    start_holding(robot, **{"timeouts.goal": 0.5})
    wait_for(lambda: len(robot.arm.goals) > 1)
    assert robot.arm.cancelled and robot.arm.most_at_once == 1
    assert robot.arm.goals[0].target_id != robot.arm.goals[1].target_id


def test_an_arm_that_ignores_cancel_gets_no_goal_until_enabled_again(robot):
    start_holding(robot, "deaf", **{"timeouts.goal": 0.5, "timeouts.cancel": 0.5})
    robot.wait_health("arm", "error", "may still be moving")
    assert_no_more_goals(robot)
    assert len(robot.arm.goals) == 1
    robot.arm.manner = "succeed"
    robot.enable()
    wait_for(lambda: len(robot.arm.goals) > 1)


def test_a_rejection_does_not_block_the_rest_but_a_fault_does(robot):
    start_holding(robot, Pick.Result.FAULT)
    robot.wait_health("arm", "error", "fault")
    assert len(robot.arm.goals) == 1
    robot.arm.manner = "reject"
    robot.enable()
    wait_for(lambda: len(robot.arm.goals) > 3)
    assert_one_goal_on_each_of(robot.arm.positions()[:4], at_least=4)


def test_late_frames_from_a_moving_camera_use_the_transform_at_their_stamp(robot):
    shots = [demo_shot(index) for index in range(10)]
    robot.start()
    robot.enable()
    robot.wait_health("arm", "ok", "enabled")
    start, (first, *rest) = robot.now(), shots[0].pose
    for tick in range(26):
        time.sleep(max(0, start + tick * 0.1 - robot.now()))
        # 0.2 m/s, with poses that fall between the frames.
        robot.publish_pose([first + 0.02 * tick - 0.01, *rest], start + tick * 0.1 - 0.05)
        if tick >= 3 and tick % 2 and tick < 23:
            shot = shots[(tick - 3) // 2]
            shot.pose = None
            robot.publish(shot, start + (tick - 3) * 0.1)
    red = [
        xyz(target.bbox.center.position) for target in robot.targets if target.results[0].hypothesis.class_id == "red"
    ]
    assert_one_goal_on_each_of(red, at_least=3)
    assert not robot.arm.goals, "picking waits for the trolley"


def test_when_time_jumps_back_the_goal_is_cancelled_and_tracking_restarts(robot):
    robot.clock_offset = 1000 - time.time()
    start_holding(robot, use_sim_time=True)
    earlier = max(int(target.id) for target in wait_for(lambda: robot.targets))
    robot.clock_offset -= 500
    wait_for(lambda: robot.targets and min(int(target.id) for target in robot.targets) > earlier)
    wait_for(lambda: robot.arm.cancelled)
    robot.wait_health("camera", "ok", "seeing")
