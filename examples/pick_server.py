"""The least that an arm of your own must do: ./run ros python examples/pick_server.py"""

import time

import rclpy
from geometry_msgs.msg import Pose
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor
from rclpy.time import Time
from tomatobot_msgs.action import Pick


def move_tool(frame: str, pose: Pose) -> None:
    """Your motion goes here. Return when the arm stands still."""
    print(f"moving to {pose.position} in {frame}")
    time.sleep(0.1)


def pick(handle: ServerGoalHandle) -> Pick.Result:
    goal = handle.request
    steps = [
        (Pick.Feedback.APPROACHING, goal.approach),
        (Pick.Feedback.GRASPING, goal.grasp),  # then close the gripper, with goal.max_force at most
        (Pick.Feedback.DETACHING, goal.detach),
        (Pick.Feedback.RETREATING, goal.retreat),
        (Pick.Feedback.PLACING, goal.place),  # then open it, and go home
    ]
    for done, (stage, pose) in enumerate(steps):
        if handle.is_cancel_requested:
            handle.canceled()
            return Pick.Result(code=Pick.Result.CANCELLED, stranded=done > 0)
        handle.publish_feedback(Pick.Feedback(stage=stage))
        move_tool(goal.header.frame_id, pose)
    handle.succeed()
    return Pick.Result(code=Pick.Result.PICKED)


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("pick_server")

    def decide(goal: Pick.Goal) -> GoalResponse:
        """A network can deliver a goal long after it was sent."""
        age = node.get_clock().now() - Time.from_msg(goal.header.stamp)
        return GoalResponse.ACCEPT if age.nanoseconds < 2.5e9 else GoalResponse.REJECT

    # A second thread hears a cancel while the first moves the arm.
    group = ReentrantCallbackGroup()
    ActionServer(
        node,
        Pick,
        "pick",
        pick,
        callback_group=group,
        goal_callback=decide,
        cancel_callback=lambda _: CancelResponse.ACCEPT,
    )
    rclpy.spin(node, MultiThreadedExecutor(2))


if __name__ == "__main__":
    main()
