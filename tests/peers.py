"""The rest of a robot, in rclpy: a camera, an arm and a supervisor around one running node."""

import array
import contextlib
import io
import itertools
import os
import subprocess
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import PIL.Image
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped
from programs import PROGRAMS, demo_pixels
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.task import Future
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Empty
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage
from tomatobot_msgs.action import Pick, Spray
from tomatobot_msgs.msg import Plan, SentGoal
from vision_msgs.msg import Detection3DArray

K = [600.0, 0.0, 319.5, 0.0, 600.0, 239.5, 0.0, 0.0, 1.0]
EVERYWHERE = {"workspace.min": [-1000, -1000, -1000], "workspace.max": [1000, 1000, 1000]}
# The fruit stays in these pictures, so a pick is believed, and nothing ever clears the way to another.
BELIEVED = {"pick.verify": False, "pick.check_approach": False}
# The shipped recording has no disease, so its green fruit stands in for leaves.
COPPER = {
    "product": "copper",
    "dose_ml": 1,
    "stand_off": 0.15,
    "cooldown_hours": 1,
    "zone_cap": 99,
    "cap_days": 1,
    "pre_harvest_days": 1,
}
SPRAYING = {"fruit_classes": ["turning", "red"], **{f"treatments.green.{key}": value for key, value in COPPER.items()}}
_numbers = itertools.count()


def wait_for(condition, seconds=30):
    """Returns the condition's first true value."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "timed out"
        time.sleep(0.01)
    return value


def xyz(point):
    return [point.x, point.y, point.z]


def stamp(seconds):
    return Time(nanoseconds=int(seconds * 1e9)).to_msg()


def image_message(pixels, encoding):
    data = array.array("B", pixels.tobytes())
    return Image(height=pixels.shape[0], width=pixels.shape[1], encoding=encoding, step=pixels[0].nbytes, data=data)


def transform(parent, child, pose, seconds=0):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, stamp(seconds)
    t, r = message.transform.translation, message.transform.rotation
    t.x, t.y, t.z, r.x, r.y, r.z, r.w = map(float, pose)
    return message


@dataclass
class Shot:
    """What the camera publishes at one moment. A message that is None stays unsent."""

    colour: Image
    depth: Image
    pose: list
    colour_info: CameraInfo = field(default_factory=lambda: CameraInfo(width=640, height=480, k=K))
    depth_info: CameraInfo = field(default_factory=lambda: CameraInfo(width=640, height=480, k=K))
    depth_frame: str = "optical"
    age: float = 0
    skew: float = 0


def demo_shot(index=0):
    colour, depth, pose = demo_pixels(index)
    return Shot(image_message(colour, "rgb8"), image_message(depth, "16UC1"), pose)


def compressed_shot(index=0):
    def packed(pixels, kind, before=b""):
        PIL.Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=90)
        return array.array("B", before + file.getvalue())

    colour, depth, pose = demo_pixels(index)
    colour = CompressedImage(format="rgb8; jpeg compressed bgr8", data=packed(colour, "JPEG"))
    return Shot(
        colour, CompressedImage(format="16UC1; compressedDepth png", data=packed(depth, "PNG", bytes(12))), pose
    )


@contextlib.contextmanager
def lone_node(log, **parameters):
    """The node on a host without peers."""
    parameters = {**EVERYWHERE, **BELIEVED, "threads": 1, "journal.path": log.with_name("journal.sqlite"), **parameters}
    with (
        log.open("w") as file,
        subprocess.Popen(
            [PROGRAMS / "tomatobot", "node", "--ros-args", *as_arguments(parameters)], stderr=file
        ) as node,
    ):
        yield
        node.kill()
    print(log.read_text()[-3000:])


def as_arguments(parameters):
    return [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]


def bad_shots(index=0):
    """Each with the words that the diagnostics must say of it."""
    good, (colour, depth, _) = demo_shot(index), demo_pixels(index)
    cut = image_message(colour, "rgb8")
    cut.data = cut.data[:1000]
    return [
        (replace(good, colour_info=None), "color/camera_info"),
        (replace(good, depth=None), "on depth/image_raw"),
        (replace(good, pose=None), "no transform from optical to odom"),
        (replace(good, colour_info=CameraInfo(width=640, height=480)), "K is all zero"),
        (replace(good, age=5), "behind the node's clock"),
        (replace(good, skew=0.1), "skew"),
        (replace(good, colour=cut), "cut short"),
        (replace(good, colour=image_message(colour, "yuv444")), "yuv444"),
        (replace(good, colour=image_message(colour[:240], "rgb8")), "640x240"),
        (replace(good, depth_frame="elsewhere"), "no transform from elsewhere"),
        (replace(good, colour=image_message(colour * 0, "rgb8")), "blank"),
        (replace(good, depth=image_message(depth * 0, "16UC1")), "no measurement"),
    ]


class Camera:
    """Colour is best-effort and depth reliable, as the node must hear both kinds."""

    def __init__(self, node, name="", compressed=False, colour_qos=qos_profile_sensor_data, depth_topic="image_raw"):
        self._node = node
        self.name, kind = name and f"{name}/", CompressedImage if compressed else Image
        colour, depth = (f"{self.name}{stream}/" for stream in ("color", "depth"))
        self._publishers = [
            node.create_publisher(CameraInfo, f"{colour}camera_info", 5),
            node.create_publisher(CameraInfo, f"{depth}camera_info", 5),
            node.create_publisher(kind, f"{depth}{depth_topic}{compressed * '/compressedDepth'}", 5),
            node.create_publisher(kind, f"{colour}image_raw{compressed * '/compressed'}", colour_qos),
        ]

    def destroy(self):
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def is_heard(self):
        return all(publisher.get_subscription_count() for publisher in self._publishers)

    def publish(self, shot, seconds):
        messages = (shot.colour_info, shot.depth_info, shot.depth, shot.colour)
        for publisher, message, is_depth in zip(self._publishers, messages, (0, 1, 1, 0)):
            if message:
                message.header.stamp = stamp(seconds - shot.age - is_depth * shot.skew)
                message.header.frame_id = self.name + (shot.depth_frame if is_depth else "optical")
                publisher.publish(message)


class Arm:
    """Serves Pick or Spray. `manner` is succeed, hold (until cancelled), deaf (to cancels), reject, or a result code."""

    def __init__(self, node, name="pick"):
        self.manner, self.goals, self.cancelled, self.most_at_once, self._running = "succeed", [], 0, 0, []
        # How old each goal's image was on arrival.
        self.ages, self._is_vanishing = [], False
        self._action = Pick if name.endswith("pick") else Spray
        self.server = ActionServer(
            node, self._action, name, self._execute, goal_callback=self._decide, cancel_callback=self._cancel
        )
        self._timer = node.create_timer(0.02, self._advance)

    def positions(self):
        return [xyz(goal.position) for goal in self.goals]

    def vanish(self):
        """The executor's own thread destroys the server, as it may be in use."""
        self._is_vanishing = True
        wait_for(self._timer.is_canceled)

    def _decide(self, goal):
        self.ages.append(time.time() - Time.from_msg(goal.header.stamp).nanoseconds / 1e9)
        self.goals.append(goal)
        return GoalResponse.REJECT if self.manner == "reject" else GoalResponse.ACCEPT

    def _cancel(self, _):
        self.cancelled += 1
        return CancelResponse.REJECT if self.manner == "deaf" else CancelResponse.ACCEPT

    async def _execute(self, handle):
        done = Future()
        self._running.append((handle, done))
        self.most_at_once = max(self.most_at_once, len(self._running))
        handle.publish_feedback(self._action.Feedback(stage=1))
        await done
        return self._action.Result(code=done.result())

    def _advance(self):
        if self._is_vanishing and not self._running:
            self.server.destroy()
            self._timer.cancel()
        for handle, done in list(self._running):
            if handle.is_cancel_requested:
                handle.canceled()
                done.set_result(Pick.Result.CANCELLED)
            elif self.manner == "succeed":
                handle.succeed()
                done.set_result(Pick.Result.PICKED)
            elif isinstance(self.manner, int):
                handle.abort()
                done.set_result(self.manner)
            else:
                continue
            self._running.remove((handle, done))


class Robot:
    """Publishes `shot` at `rate` for as long as it is set, and each camera and shot in `others`.

    Each robot has a namespace of its own, tf and clock included.
    """

    def __init__(self, log, namespace=None):
        assert os.environ.get("TOMATOBOT_ISOLATED"), "run this through setup/isolated.py"
        self.log, self.process, self.namespace = log, None, namespace or f"/robot{os.getpid()}_{next(_numbers)}"
        self.shot, self.rate, self.beating, self.clock_offset = None, 15, True, None
        self.frames, self.latencies, self.targets, self.health = 0, [], [], {}
        self._context = rclpy.Context()
        self._context.init()
        self.node = node = rclpy.create_node("peers", namespace=self.namespace, context=self._context)
        self.arm, self.sprayer = Arm(node), Arm(node, "spray")
        self.journal, self.map_x, self.plan, self.announced = log.with_name("journal.sqlite"), None, None, []
        node.create_subscription(Plan, "tomatobot/plan", lambda plan: setattr(self, "plan", plan), 10)
        node.create_subscription(SentGoal, "tomatobot/goal", self.announced.append, 100)
        self.camera, self.others = Camera(node), []
        self.tf = node.create_publisher(TFMessage, "tf", 100)
        self.tf_static = node.create_publisher(
            TFMessage, "tf_static", QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )
        self._clock = node.create_publisher(Clock, "clock", 10)
        heartbeat = node.create_publisher(Empty, "tomatobot/heartbeat", 10)
        node.create_timer(0.1, lambda: self.beating and heartbeat.publish(Empty()))
        node.create_subscription(Detection3DArray, "tomatobot/targets", self._on_targets, 100)
        node.create_subscription(DiagnosticArray, "diagnostics", self._on_diagnostics, 10)
        self._enable = node.create_client(SetBool, "tomatobot/enable")
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        self._alive, self._threads = True, [threading.Thread(target=job) for job in (self._spin, self._film)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            print(self.log.read_text()[-3000:], "exit status", self.process.wait())
        self._alive = False
        for thread in self._threads:
            thread.join()
        self.node.destroy_node()
        self._context.shutdown()

    def be_a_remote_camera(self):
        """Compressed and reliable, as realsense-ros publishes by default, with no arm and no heartbeat."""
        self.camera.destroy()
        self.camera, self.rate, self.beating = Camera(self.node, compressed=True, colour_qos=5), 6, False
        self.node.create_timer(0.02, lambda: self.shot and self.publish_pose(self.shot.pose, self.now()))
        self.arm.vanish()
        self.sprayer.vanish()

    def ros_arguments(self, **parameters):
        topics = (f"/{topic}:={topic}" for topic in ("tf", "tf_static", "diagnostics", "clock"))
        remaps = [word for remap in (f"__ns:={self.namespace}", *topics) for word in ("-r", remap)]
        return ["--ros-args", *remaps, *as_arguments(parameters)]

    def launch(self, **parameters):
        """Starts the node, in place of any earlier one."""
        if self.process:
            self.process.kill()
            self.process.wait()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [
                    PROGRAMS / "tomatobot",
                    "node",
                    *self.ros_arguments(**{"threads": 1, "journal.path": self.journal, **parameters}),
                ],
                stdout=log,
                stderr=log,
            )
        self.health, self.plan = {}, None

    def start(self, **parameters):
        """Starts the node with a workspace, and waits until it is on the network."""
        self.launch(**{**({} if "arms.left.jobs" in parameters else EVERYWHERE), **BELIEVED, **parameters})
        has_device = parameters.get("camera.source") == "realsense"
        wait_for(lambda: self.health and (has_device or self.camera.is_heard()) and self.tf.get_subscription_count())

    def call(self, client, request):
        assert client.wait_for_service(30) and all(thread.is_alive() for thread in self._threads)
        # A first reply can be lost while discovery settles, and all our requests bear repeating.
        for _ in range(10):
            reply, end = client.call_async(request), time.monotonic() + 3
            wait_for(lambda reply=reply, end=end: reply.done() or time.monotonic() > end)
            if reply.done():
                return reply.result()
        raise TimeoutError(client.srv_name)

    def enable(self, enabled=True):
        return self.call(self._enable, SetBool.Request(data=enabled))

    def wait_frames(self, count):
        """Waits until the node has worked through this many more frames."""
        goal = self.frames + count
        wait_for(lambda: self.frames >= goal)

    def wait_health(self, part, level, words):
        wait_for(lambda: part in self.health and self.health[part][0] == level and words in self.health[part][1])

    def wait_plan(self, state, words=""):
        return wait_for(lambda: (plan := self.plan) and plan.state == state and words in plan.message and plan)

    def megabytes(self, kind):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{kind}:")[1].split()[0]) / 1024

    def between_callbacks(self, change):
        """rclpy's executor dies if another thread makes or destroys what it waits on."""
        task = self._executor.create_task(change)
        wait_for(task.done)
        return task.result()

    def skips(self):
        return {target.skip for target in self.plan.targets}

    def now(self):
        return time.time() + (self.clock_offset or 0)

    def publish_pose(self, pose, seconds, frame="optical"):
        lasting = [] if self.map_x is None else [transform("map", "odom", [self.map_x, 0, 0, 0, 0, 0, 1], seconds)]
        self.tf.publish(TFMessage(transforms=[transform("odom", frame, pose, seconds), *lasting]))

    def publish(self, shot, seconds, camera=None):
        camera = camera or self.camera
        if shot.pose:
            self.publish_pose(shot.pose, seconds, camera.name + "optical")
        camera.publish(shot, seconds)

    def _film(self):
        while self._alive:
            now = self.now()
            if self.clock_offset is not None:
                self._clock.publish(Clock(clock=stamp(now)))
            if shot := self.shot:
                self.publish(shot, now)
            for camera, shot in self.others:
                self.publish(shot, now, camera)
            time.sleep(1 / self.rate - time.monotonic() % (1 / self.rate))

    def _spin(self):
        while self._alive:
            self._executor.spin_once(0.05)

    def _on_targets(self, message):
        self.latencies.append(self.now() - Time.from_msg(message.header.stamp).nanoseconds / 1e9)
        self.targets = message.detections
        self.frames += 1

    def _on_diagnostics(self, message):
        for status in message.status:
            self.health[status.name.split(": ")[-1]] = (("ok", "warn", "error")[status.level[0]], status.message)
