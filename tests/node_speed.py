"""Times the node from outside, over DDS: node_speed.py [MODEL...] [--frames N] [--size WIDTH HEIGHT]

It gets one core, and colour and unaligned depth at 30 Hz from rclpy on another.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import Robot, Shot, image_message, transform, wait_for
from programs import demo_pixels
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage


def resampled(pixels, focal, width, height):
    """As a camera of this size and focal length sees the demo's frame, and its calibration."""
    rows, columns = (
        np.clip((np.arange(new) - new / 2) * 600 / focal + old / 2, 0, old - 1).astype(int)
        for new, old in ((height, 480), (width, 640))
    )
    k = [focal, 0.0, (width - 1) / 2, 0.0, focal, (height - 1) / 2, 0.0, 0.0, 1.0]
    return pixels[np.ix_(rows, columns)], CameraInfo(width=width, height=height, k=k)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["organs", "diseases"])
    parser.add_argument("--frames", type=int, default=900)
    parser.add_argument("--size", type=int, nargs=2, default=[1280, 720])
    asked = parser.parse_args()
    own_core, its_core = sorted(os.sched_getaffinity(0))[:2]
    colour, depth, pose = demo_pixels(0)
    colour, colour_info = resampled(colour, 0.72 * asked.size[0], *asked.size)
    depth, depth_info = resampled(depth, 0.5 * asked.size[0], *asked.size)
    os.sched_setaffinity(0, {own_core})
    with tempfile.TemporaryDirectory() as folder, Robot(Path(folder, "node.log")) as robot:
        images = image_message(colour, "rgb8"), image_message(depth, "16UC1")
        robot.shot, robot.rate = Shot(*images, pose, colour_info, depth_info, "depth"), 30
        robot.tf_static.publish(TFMessage(transforms=[transform("optical", "depth", [0.015, 0, 0, 0, 0, 0, 1])]))
        os.sched_setaffinity(0, {its_core})
        started = time.monotonic()
        robot.launch(models=asked.models)
        os.sched_setaffinity(0, {own_core})
        wait_for(lambda: robot.frames)
        ready = time.monotonic() - started
        robot.wait_frames(30)
        robot.latencies, started, heap = [], time.monotonic(), []
        while len(robot.latencies) < asked.frames:
            robot.wait_frames(30)
            heap.append(robot.megabytes("RssAnon"))
        median, p99 = np.percentile(robot.latencies, [50, 99]) * 1e3
        figures = {
            "first_targets_s": ready,
            "frames_a_second": len(robot.latencies) / (time.monotonic() - started),
            "median_ms": median,
            "p99_ms": p99,
            "heap_after_a_tenth_mb": heap[len(heap) // 10],
            "heap_at_the_end_mb": heap[-1],
            "targets": len(robot.targets),
        }
        figures.update(peak_mb=robot.megabytes("VmHWM"), shared_mb=robot.megabytes("RssShmem"))
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
