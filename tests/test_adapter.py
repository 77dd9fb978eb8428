"""`tomatobot arm` between goals and rclpy controllers."""

import subprocess

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from controllers import HOME, URDF, Controllers, place, times
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from peers import demo_shot, stamp, transform, wait_for
from programs import CHECKOUT, PROGRAMS, assert_one_goal_on_each_of
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from tomatobot_msgs.action import Pick, Spray
from tomatobot_msgs.msg import Box, Plan, Refinement

TOWARDS_THE_ROW = Quaternion(x=-0.5, y=-0.5, z=-0.5, w=0.5)


def pose(x, y, z):
    return Pose(position=Point(x=x, y=y, z=z), orientation=TOWARDS_THE_ROW)


def pick_goal(x=0.0, y=0.5, z=1.1):
    goal = Pick.Goal(target_id=5, position=Point(x=x, y=y, z=z), radius=0.03, opening=0.072, max_force=7.0, fingers=2)
    goal.header.frame_id = "odom"
    goal.approach, goal.grasp, goal.detach, goal.retreat = (pose(x, y - back, z) for back in (0.1, 0, 0.03, 0.1))
    return goal


def spray_goal(**more):
    goal = Spray.Goal(**{"nozzle": pose(0.0, 0.35, 1.1), "tolerance": 0.005, "product": "copper", "dose": 1.0, **more})
    goal.header.frame_id, goal.pulse = "odom", Duration(nanosec=200_000_000)
    return goal


class Adapter:
    def __init__(self, robot, **parameters):
        self.robot, self.controllers = robot, Controllers(robot.node)
        robot.arm.server.destroy()
        robot.sprayer.server.destroy()
        robot.tf_static.publish(TFMessage(transforms=[transform("odom", "base_link", [0, 0, 0, 0, 0, 0, 1])]))
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        robot.node.create_publisher(String, "robot_description", latched).publish(String(data=URDF.read_text()))
        ros_arguments, *overrides = robot.ros_arguments(**parameters)
        command = [
            PROGRAMS / "tomatobot",
            "arm",
            ros_arguments,
            "--params-file",
            CHECKOUT / "launch/arm.yaml",
            *overrides,
        ]
        self.process = subprocess.Popen(command)
        self.clients = {
            Pick.Goal: ActionClient(robot.node, Pick, "pick"),
            Spray.Goal: ActionClient(robot.node, Spray, "spray"),
        }
        wait_for(lambda: robot.node.count_subscribers(f"{robot.namespace}/joint_states"))
        assert all(client.wait_for_server(30) for client in self.clients.values())
        self.home = robot.node.create_client(Trigger, "tomatobot_arm/home")
        robot.call(self.home, Trigger.Request())

    def send(self, goal):
        sent = self.clients[type(goal)].send_goal_async(goal)
        wait_for(sent.done)
        return sent.result()

    def finish(self, handle):
        answer = handle.get_result_async()
        wait_for(answer.done)
        return answer.result().result

    def do(self, goal):
        return self.finish(self.send(goal))

    def is_home(self):
        return np.allclose(self.controllers.arm.positions, HOME, atol=1e-6)


@pytest.fixture
def adapter(robot, request):
    adapter = Adapter(robot, **getattr(request, "param", {}))
    yield adapter
    adapter.process.kill()
    adapter.process.wait()


def test_a_pick_goes_in_straight_within_the_speed_limits_and_an_empty_grasp_backs_out(adapter):
    assert adapter.do(pick_goal()).code == Pick.Result.PICKED and adapter.is_home()
    played, grips = adapter.controllers.arm.played, adapter.controllers.grips
    assert [(round(position, 4), effort) for position, effort, _ in grips] == [(0.036, 7), (0, 7), (0.036, 7)]
    assert np.allclose(grips[1][2], [0, 0.5, 1.1], atol=5e-4)
    [inward] = [one for one in played if np.allclose(place("tool", one.points[-1].positions), [0, 0.5, 1.1], atol=5e-4)]
    assert all(np.allclose(place("tool", point.positions)[::2], [0, 1.1], atol=5e-4) for point in inward.points)
    for one in (one for one in played if len(one.points) > 1):
        speeds = np.diff([point.positions for point in one.points], axis=0) / np.diff(times(one))[:, None]
        assert (abs(speeds) <= np.array([3, 3, 3, 4, 4, 5]) * 0.5 + 1e-3).all()

    adapter.controllers.has_fruit = False
    result = adapter.do(pick_goal())
    assert (result.code, result.stranded, adapter.is_home()) == (Pick.Result.GRASP_FAILED, False, True)


def test_unreachable_is_said_before_any_move(adapter):
    barred, endless = pick_goal(), pick_goal(x=float("nan"))
    barred.surroundings.keep_out = [Box(centre=pose(0.0, 0.16, 1.1), size=Vector3(x=0.05, y=0.05, z=0.05))]
    for goal, named in [(pick_goal(y=1.5), "beyond"), (barred, "keep-out"), (endless, "not valid")]:
        result = adapter.do(goal)
        assert result.code == Pick.Result.UNREACHABLE and named in result.message
    assert not adapter.controllers.arm.played and not adapter.controllers.grips


def test_a_goal_that_was_held_up_on_its_way_is_not_begun(adapter, robot):
    goal = pick_goal()
    goal.header.stamp = stamp(robot.now() - 4)
    result = adapter.do(goal)
    assert result.code == Pick.Result.CANCELLED and "max_goal_age" in result.message
    assert not adapter.controllers.arm.played and not result.stranded


def test_a_refinement_moves_the_grasp(adapter, robot):
    refinements = robot.node.create_publisher(Refinement, "refinement", 1)
    closer = Refinement(target_id=5, position=Point(x=0.008, y=0.5, z=1.1))
    closer.header.frame_id = "odom"
    wait_for(refinements.get_subscription_count)
    robot.node.create_timer(0.02, lambda: refinements.publish(closer))
    assert adapter.do(pick_goal()).code == Pick.Result.PICKED
    assert np.allclose(adapter.controllers.grips[1][2], [0.008, 0.5, 1.1], atol=5e-4)


def test_a_cancel_stops_the_arm_which_takes_no_goal_until_it_is_sent_home(adapter, robot):
    arm = adapter.controllers.arm
    arm.haste = 0
    handle = adapter.send(pick_goal())
    wait_for(lambda: not adapter.is_home())
    assert not adapter.send(pick_goal()).accepted
    handle.cancel_goal_async()
    result = adapter.finish(handle)
    assert (result.code, result.stranded, arm.cancels) == (Pick.Result.CANCELLED, True, 1)
    assert adapter.do(pick_goal()).code == Pick.Result.FAULT and len(arm.played) == 1
    arm.haste = 8
    assert robot.call(adapter.home, Trigger.Request()).success and adapter.is_home()


@pytest.mark.parametrize("adapter", [{"nozzle.has_flow_sensor": True}], indirect=True)
def test_a_pulse_is_one_trajectory_that_shuts_the_valve_whatever_happens_to_us(adapter, robot):
    valve = adapter.controllers.valve
    for goal, code in [
        (spray_goal(product="oil"), Spray.Result.FAULT),
        (spray_goal(expires=stamp(1)), Spray.Result.EXPIRED),
    ]:
        result = adapter.do(goal)
        assert (result.code, result.valve_stayed_shut, valve.played) == (code, True, [])
    result = adapter.do(spray_goal())
    assert (result.code, result.valve_stayed_shut, adapter.is_home()) == (Spray.Result.NO_FLOW, False, True)

    valve.haste = 0.2
    adapter.send(spray_goal())
    wait_for(lambda: valve.positions == [1])
    adapter.process.kill()
    assert np.allclose(place("nozzle", adapter.controllers.arm.positions), [0, 0.35, 1.1], atol=5e-4)
    wait_for(lambda: valve.positions == [0])
    assert times(valve.played[-1])[-1] == pytest.approx(0.2, abs=0.005)


def test_a_moving_base_is_led_so_that_the_pulse_lands_on_the_patch(adapter, robot):
    adapter.controllers.arm.haste, started, opened = 2, robot.now(), []

    def drive():
        x = 0.03 * (robot.now() - started)
        robot.tf.publish(TFMessage(transforms=[transform("row", "odom", [x, 0, 0, 0, 0, 0, 1], robot.now())]))
        if adapter.controllers.valve.played and not opened:
            opened.append(place("nozzle", adapter.controllers.arm.positions) + [x, 0, 0])

    robot.node.create_timer(0.02, drive)
    wait_for(lambda: robot.now() > started + 0.3)
    goal = spray_goal(velocity=Vector3(x=0.03), tolerance=0.015, nozzle=pose(0.1, 0.35, 1.1))
    goal.header.frame_id = "row"
    assert adapter.do(goal).code == Spray.Result.SPRAYED
    assert np.allclose(opened[0], [0.1, 0.35, 1.1], atol=0.015)


def test_the_node_and_the_adapter_pick_the_shipped_scene_together(adapter, robot):
    robot.shot, robot.rate = demo_shot(), 5
    robot.start(**{"pick.check_approach": True, "gripper.max_opening": 0.09})
    robot.enable()
    wait_for(lambda: robot.plan and robot.plan.state == Plan.DONE, seconds=90)
    assert_one_goal_on_each_of([at for position, _, at in adapter.controllers.grips if position == 0], at_least=2)
