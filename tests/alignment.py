"""Compares our registration of a RealSense bag's first frame with librealsense's: alignment.py FILE.bag"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from bags import aligned_by_librealsense, read_rosbag
from programs import succeed


def compare(bag):
    with tempfile.TemporaryDirectory() as folder:
        succeed("tomatobot", "record", "--from", bag, "--out", Path(folder, "aligned.mcap"))
        image = read_rosbag(Path(folder, "aligned.mcap"))["/depth/image_raw"][0]
    ours, (theirs, on_our_axis) = (
        image.data.view("<f4").reshape(image.height, image.width),
        aligned_by_librealsense(bag),
    )
    both = (ours > 0) & (theirs > 0)
    gaps = np.abs(ours - on_our_axis)[both]
    return {
        "shared_percent_of_theirs": 100 * both.sum() / (theirs > 0).sum(),
        "shared_percent_of_ours": 100 * both.sum() / (ours > 0).sum(),
        "median_mm": 1e3 * np.median(gaps),
        "median_mm_as_they_give_it": 1e3 * np.median(np.abs(ours - theirs)[both]),
        "within_1_percent": 100 * np.mean(gaps < 0.01 * theirs[both]),
    }


if __name__ == "__main__":
    print(json.dumps({name: round(float(value), 2) for name, value in compare(sys.argv[1]).items()}))
