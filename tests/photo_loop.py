"""Plays labelled photos to the running node at 640x480 and 30 Hz, and scores the goals that an arm receives.

    ./run ros python setup/isolated.py python tests/photo_loop.py FOLDER_OF_VOC_PHOTOS

Each label becomes a ball of 30 mm radius, at the distance that its box implies. Each photo is a new place along a row.
"""

import argparse
import json
import tempfile
import time
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path

import numpy as np
from peers import K, Robot, Shot, image_message, transform
from PIL import Image
from programs import nearest_fruit
from tf2_msgs.msg import TFMessage

RADIUS, WALL, SPACING, FRAMES_PER_PHOTO = 0.03, 4.0, 10.0, 15
ROWS, COLUMNS = np.mgrid[:480, :640]
RAYS = np.dstack([(COLUMNS - K[2]) / K[0], (ROWS - K[5]) / K[4], np.ones((480, 640))])


def load(label_file, place, portrait):
    photo = Image.open(label_file.with_suffix(".jpg")).convert("RGB")
    objects = list(ET.parse(label_file).iter("object"))
    corners = [[float(o.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax")] for o in objects]
    boxes = np.array(corners).reshape(-1, 4)
    if photo.height > photo.width and portrait == "turn":
        boxes = boxes[:, [1, 2, 3, 0]] * [1, -1, 1, -1] + [0, photo.width, 0, photo.width]
        photo = photo.transpose(Image.Transpose.ROTATE_90)
    scale = min(640 / photo.width, 480 / photo.height)
    colour = Image.new("RGB", (640, 480))
    colour.paste(photo.resize((round(photo.width * scale), round(photo.height * scale)), Image.Resampling.BILINEAR))

    depth, fruit = np.full((480, 640), WALL), []
    for label, (x0, y0, x1, y1) in zip(objects, boxes * scale):
        z = K[0] * RADIUS / ((x1 - x0 + y1 - y0) / 4)
        centre = np.array([((x0 + x1) / 2 - 320) / K[0], ((y0 + y1) / 2 - 240) / K[4], 1]) * z
        window = np.s_[int(y0) : int(y1) + 1, int(x0) : int(x1) + 1]
        lengths, along = (RAYS[window] ** 2).sum(-1), RAYS[window] @ centre
        with np.errstate(invalid="ignore"):
            depth[window] = np.fmin(
                depth[window], (along - np.sqrt(along**2 - lengths * (centre @ centre - RADIUS**2))) / lengths
            )
        fruit.append({"class": label.findtext("name"), "position": centre + [place, 0, 0]})
    millimetres = (depth * 1000).round().astype("<u2")
    return Shot(
        image_message(np.array(colour), "rgb8"), image_message(millimetres, "16UC1"), [place, 0, 0, 0, 0, 0, 1]
    ), fruit


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default="organs")
    parser.add_argument(
        "--portrait", choices=["turn", "shrink"], default="turn", help="how an upright photo is made to fit"
    )
    args = parser.parse_args()
    scenes = [
        load(file, SPACING * index, args.portrait) for index, file in enumerate(sorted(args.photos.glob("*.xml")))
    ]
    fruit = [one for _, of_scene in scenes for one in of_scene]

    with tempfile.TemporaryDirectory() as folder, Robot(Path(folder, "node.log")) as robot:
        # The camera jumps from photo to photo, on a trolley that stands still.
        robot.tf_static.publish(TFMessage(transforms=[transform("odom", "base_link", [0, 0, 0, 0, 0, 0, 1])]))
        robot.start(models=[args.model])
        robot.enable()
        robot.wait_health("arm", "ok", "enabled")
        shots, start = [shot for shot, _ in scenes for _ in range(FRAMES_PER_PHOTO)], time.monotonic()
        for index, shot in enumerate(shots):
            time.sleep(max(0, start + index / 30 - time.monotonic()))
            robot.publish(shot, robot.now())
        seconds = time.monotonic() - start
        time.sleep(0.5)
        robot.log.write_text("")

    # A goal is on a fruit if the fruit's ball holds it.
    hits = Counter(
        index for index, error in (nearest_fruit(at, fruit) for at in robot.arm.positions()) if error < RADIUS
    )
    figures = {
        "fruit": Counter(one["class"] for one in fruit),
        "fruit_with_a_goal": Counter(fruit[index]["class"] for index in hits),
        "goals": len(robot.arm.goals),
        "repeated_goals": hits.total() - len(hits),
        "goals_on_no_label": len(robot.arm.goals) - hits.total(),
        "frames_sent": len(shots),
        "frames_done": robot.frames,
        "frames_per_second": round(robot.frames / seconds, 1),
        "frame_to_targets_ms": {
            f"p{share}": round(1e3 * np.percentile(robot.latencies, share), 1) for share in (50, 99)
        },
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
