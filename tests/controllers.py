"""ros2_control in rclpy: an arm, a gripper and a valve that follow their commands, with kinematics of their own."""

import time
from xml.etree import ElementTree

import numpy as np
from control_msgs.action import FollowJointTrajectory, GripperCommand
from programs import CHECKOUT
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future
from sensor_msgs.msg import JointState

URDF = CHECKOUT / "sim/robot/picker.urdf"
JOINTS = {joint.find("child").get("link"): joint for joint in ElementTree.parse(URDF).iter("joint")}
ARM = ["shoulder_pan", "shoulder_lift", "elbow_bend", "forearm_roll", "wrist_bend", "wrist_roll"]
HOME = [0.2, 0.39, 2.36, 1.75, 1.5, 0.0]


def place(link, positions):
    """Where a link's origin is in base_link."""
    point, angles = np.zeros(3), dict(zip(ARM, positions))
    while joint := JOINTS.get(link):
        if (angle := angles.get(joint.get("name"))) is not None:
            axis = np.array(joint.find("axis").get("xyz").split(), float)
            point = (
                point * np.cos(angle)
                + np.cross(axis, point) * np.sin(angle)
                + axis * (axis @ point) * (1 - np.cos(angle))
            )
        point, link = point + np.array(joint.find("origin").get("xyz").split(), float), joint.find("parent").get("link")
    return point


def times(trajectory):
    return [point.time_from_start.sec + point.time_from_start.nanosec / 1e9 for point in trajectory.points]


class Trajectories:
    """Plays each trajectory `haste` times as fast as it says. At a haste of 0 it hangs halfway."""

    def __init__(self, node, name, positions):
        self.positions, self.played, self.haste, self.cancels, self._active = positions, [], 8, 0, None
        action = f"{name}/follow_joint_trajectory"
        ActionServer(node, FollowJointTrajectory, action, self._execute, cancel_callback=self._cancel)
        node.create_timer(0.01, self._advance)

    def _cancel(self, _):
        self.cancels += 1
        return CancelResponse.ACCEPT

    async def _execute(self, handle):
        self.played.append(handle.request.trajectory)
        self._active = (handle, done := Future(), time.monotonic())
        await done
        return FollowJointTrajectory.Result()

    def _advance(self):
        if not self._active:
            return
        handle, done, started = self._active
        trajectory = handle.request.trajectory
        at = times(trajectory)
        now = (time.monotonic() - started) * self.haste or at[-1] / 2
        self.positions = [np.interp(now, at, own) for own in zip(*(point.positions for point in trajectory.points))]
        if handle.is_cancel_requested or now >= at[-1]:
            (handle.canceled if handle.is_cancel_requested else handle.succeed)()
            self._active = None
            done.set_result(None)


class Controllers:
    def __init__(self, node):
        self.arm, self.valve = (
            Trajectories(node, "joint_trajectory_controller", HOME),
            Trajectories(node, "valve_controller", [0]),
        )
        self.grips, self.has_fruit = [], True
        ActionServer(node, GripperCommand, "gripper_controller/gripper_cmd", self._grip)
        states = node.create_publisher(JointState, "joint_states", 10)
        node.create_timer(0.02, lambda: states.publish(JointState(name=ARM, position=self.arm.positions)))

    def _grip(self, handle):
        """As ros2_control does by default, it aborts when a fruit stalls it."""
        command = handle.request.command
        self.grips.append((command.position, command.max_effort, place("tool", self.arm.positions)))
        stalled = self.has_fruit and command.position == 0
        (handle.abort if stalled else handle.succeed)()
        return GripperCommand.Result(stalled=stalled, reached_goal=not stalled)
