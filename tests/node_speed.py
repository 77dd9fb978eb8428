"""Times the node from outside, over DDS: node_speed.py [MODEL...]

It gets one core, and 1280x720 colour and unaligned depth at 30 Hz from rclpy on another.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import Robot, Shot, image_message, transform, wait_for
from programs import demo_pixels
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

SECONDS = 30


def enlarged(pixels, focal):
    """As a camera of 1280x720 pixels with this focal length sees the demo's frame, and its calibration."""
    rows, columns = (
        np.clip((np.arange(new) - new / 2) * 600 / focal + old / 2, 0, old - 1).astype(int)
        for new, old in ((720, 480), (1280, 640))
    )
    info = CameraInfo(width=1280, height=720, k=[focal, 0.0, 639.5, 0.0, focal, 359.5, 0.0, 0.0, 1.0])
    return pixels[np.ix_(rows, columns)], info


def main():
    own_core, its_core = sorted(os.sched_getaffinity(0))[:2]
    colour, depth, pose = demo_pixels(0)
    (colour, colour_info), (depth, depth_info) = enlarged(colour, 920.0), enlarged(depth, 640.0)
    os.sched_setaffinity(0, {own_core})
    with tempfile.TemporaryDirectory() as folder, Robot(Path(folder, "node.log")) as robot:
        images = image_message(colour, "rgb8"), image_message(depth, "16UC1")
        robot.shot, robot.rate = Shot(*images, pose, colour_info, depth_info, "depth"), 30
        robot.tf_static.publish(TFMessage(transforms=[transform("optical", "depth", [0.015, 0, 0, 0, 0, 0, 1])]))
        os.sched_setaffinity(0, {its_core})
        started = time.monotonic()
        robot.launch(models=sys.argv[1:] or ["organs", "diseases"])
        os.sched_setaffinity(0, {own_core})
        wait_for(lambda: robot.frames)
        ready = time.monotonic() - started
        robot.wait_frames(30)
        robot.latencies = []
        time.sleep(SECONDS)
        median, p99 = np.percentile(robot.latencies, [50, 99]) * 1e3
        figures = {
            "first_targets_s": ready,
            "frames_a_second": len(robot.latencies) / SECONDS,
            "median_ms": median,
            "p99_ms": p99,
        }
        figures.update(peak_mb=robot.megabytes("VmHWM"), shared_mb=robot.megabytes("RssShmem"))
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
