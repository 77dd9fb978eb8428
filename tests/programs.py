"""Our programs, run as a user runs them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

CHECKOUT = Path(__file__).parent.parent
PROGRAMS = Path(os.environ.get("TOMATOBOT_PROGRAMS", CHECKOUT / "target/release"))
DEMO = CHECKOUT / "demo/recording"
PHOTO = DEMO / "color/1.000.jpg"


def run(program, *arguments, **options):
    command = [PROGRAMS / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)


def succeed(program, *arguments, **options):
    done = run(program, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_fails(done, *named):
    """One line of error that names the cause, and an exit that is neither success nor a crash."""
    lines = [line for line in done.stderr.splitlines() if not line.startswith(("running on", "Setting up"))]
    assert done.returncode == 1 and len(lines) == 1 and lines[0].startswith("error: "), done.stderr
    assert all(str(name) in lines[0] for name in named), done.stderr


def demo_pixels(index):
    line = (DEMO / "poses.txt").read_text().splitlines()[1 + index].split()
    colour, depth = (np.array(Image.open(DEMO / name.format(line[0]))) for name in ("color/{}.jpg", "depth/{}.png"))
    return colour, depth.astype("<u2"), [float(value) for value in line[1:]]


def truth(recording=DEMO):
    return json.loads((recording / "truth.json").read_text())


def nearest_fruit(position, fruit):
    """The index of the true fruit nearest to a position, and the distance."""
    distances = np.linalg.norm(np.array([f["position"] for f in fruit]) - position, axis=1)
    return int(distances.argmin()), float(distances.min())


def assert_one_goal_on_each_of(positions, at_least, recording=DEMO):
    """Every goal is within 8 mm of a red fruit of its own."""
    fruit = truth(recording)
    matches = [nearest_fruit(position, fruit) for position in positions]
    assert all(fruit[index]["class"] == "red" and error < 0.008 for index, error in matches), matches
    assert len({index for index, _ in matches}) == len(matches) >= at_least, matches
