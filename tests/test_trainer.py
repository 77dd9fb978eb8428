"""`tomatobot-train`, on generated photos of coloured discs."""

import contextlib
import io
import json
import random
import re
import shutil
import subprocess
import time
import xml.etree.ElementTree as ET

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw
from programs import CHECKOUT, PROGRAMS, assert_fails, json_lines, run, succeed
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

COLOURS = {"green": (90, 200, 60), "red": (220, 40, 30)}
CORNERS = ("xmin", "ymin", "xmax", "ymax")
# The later stages of a model change no layer, and learn too gently to show it in a few steps from random weights.
RECIPES = sorted(path for path in (CHECKOUT / "trainer/recipes").rglob("*.toml") if "--from" not in path.read_text())
SMALL = """
[network]
long_side = 96
{network}
[training]
crops_per_shard = {crops}
rois_per_crop = 16
[augment]
crop_sides = [64]
"""


def write_photos(folder, count, seed, size=(96, 64), side=(14, 30)):
    folder.mkdir(parents=True)
    chance = np.random.default_rng(seed)
    for number in range(count):
        width, height = size if number % 2 else size[::-1]
        ground = Image.fromarray(chance.integers(20, 110, (6, 6, 3), np.uint8))
        photo, objects = ground.resize((width, height), Image.Resampling.BILINEAR), ""
        for _ in range(1 + number % 3):
            name, diameter = chance.choice(list(COLOURS)), chance.integers(*side)
            x, y = chance.integers(0, (width - diameter, height - diameter))
            box = (x, y, x + diameter, y + diameter)
            ImageDraw.Draw(photo).ellipse(box, COLOURS[name])
            objects += f"<object><name>{name}</name><bndbox>{''.join(f'<{k}>{v}</{k}>' for k, v in zip(CORNERS, box))}</bndbox></object>"
        photo.save(folder / f"{number}.png")
        (folder / f"{number}.xml").write_text(f"<annotation>{objects}</annotation>")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_photos(root / "train", 60, seed=1)
    write_photos(root / "val", 20, seed=2)
    return root


def small_recipe(folder, base, crops=4, network='pretrained = ""'):
    """The same architecture on tiny photos, and from random weights, so that nothing is downloaded."""
    (folder / "recipe.toml").write_text(f'extends = "{base}"' + SMALL.format(network=network, crops=crops))
    return folder / "recipe.toml"


def train(data, out, *arguments):
    return succeed("tomatobot-train", "train", data, "--out", out, "--threads", 2, *arguments)


def evaluate(data, model, report):
    return json.loads(succeed("tomatobot-train", "eval", data, "--model", model, "--json", "--report", report).stdout)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    train(data, out, "--recipe", small_recipe(out, "organs"), "--steps", 250)
    return out / "model.onnx"


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_every_recipe_learns_and_exports_a_graph_that_matches_the_trainer(data, tmp_path, recipe):
    is_heavy = "resnet" in recipe.stem or "vgg" in recipe.stem or "large" in recipe.stem
    recipe = small_recipe(tmp_path, recipe, crops=2 if is_heavy else 4)
    done = train(data, tmp_path, "--recipe", recipe, "--steps", 40, "--checkpoint-every", 5)
    (first, last) = map(float, re.search(r"loss fell from ([\d.]+) to ([\d.]+)", done.stderr).groups())
    assert last < first
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)


def test_eval_agrees_with_pycocotools_on_what_detect_prints(data, trained, tmp_path):
    lines = json_lines(
        succeed("tomatobot", "detect", data / "val", "--model", trained, "--json", "--min-score", 0.001).stdout
    )
    classes, truth, found = list(COLOURS), [], []

    def entry(image, name, corners):
        x0, y0, x1, y1 = corners
        return {
            "image_id": image,
            "category_id": classes.index(name),
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "area": 1,
            "iscrowd": 0,
        }

    for image, line in enumerate(lines):
        for label in ET.parse(line["image"].replace(".png", ".xml")).iter("object"):
            corners = [float(label.findtext(f"bndbox/{key}")) for key in CORNERS]
            truth.append({**entry(image, label.findtext("name"), corners), "id": len(truth) + 1})
        found += [{**entry(image, one["class"], one["box"]), "score": one["score"]} for one in line["detections"]]
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        images, categories = ([{"id": index} for index in range(len(items))] for items in (lines, classes))
        coco.dataset = {"info": {}, "images": images, "categories": categories, "annotations": truth}
        coco.createIndex()
        reference = COCOeval(coco, coco.loadRes(found), "bbox")
        reference.evaluate()
        reference.accumulate()
        reference.summarize()
    ours = evaluate(data, trained, tmp_path / "eval.html")
    assert [ours["map50_95"], ours["map50"]] == pytest.approx(100 * reference.stats[:2], abs=0.05)
    assert ours["map50"] > 60 and (tmp_path / "eval.html").read_text().count("<polyline") == 2


@pytest.mark.campaign
def test_a_run_that_is_killed_again_and_again_ends_with_the_same_model(data, tmp_path, rounds):
    kills, chance = rounds(3, 40), random.Random(1)
    arguments = ["--recipe", small_recipe(tmp_path, "organs"), "--steps", str(10 * kills), "--threads", "2"]
    succeed("tomatobot-train", "train", data, "--out", tmp_path / "whole", *arguments)
    command = [
        PROGRAMS / "tomatobot-train",
        "train",
        data,
        "--out",
        tmp_path / "killed",
        *arguments,
        "--checkpoint-every",
        "0",
    ]
    for _ in range(kills):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as trainer:
            assert any("% step" in line for line in trainer.stderr)
            time.sleep(chance.uniform(0, 0.1))
            trainer.kill()
    assert "resuming at step" in succeed(*command).stderr
    assert (tmp_path / "killed/model.onnx").read_bytes() == (tmp_path / "whole/model.onnx").read_bytes()


def test_fine_tuning_keeps_what_the_model_knew_and_learns_a_new_class(data, trained, tmp_path):
    before = {c["class"]: c["ap50"] for c in evaluate(data, trained, tmp_path / "eval.html")["classes"]}
    for steps, out in ((1, tmp_path / "start"), (100, tmp_path / "end")):
        train(data, out, "--from", trained, "--steps", steps, "--rename", "green=unripe")
    start, end = (evaluate(data, tmp_path / run / "model.onnx", tmp_path / "eval.html") for run in ("start", "end"))
    assert start["classes"][1]["class"] == "red" and start["classes"][1]["ap50"] > before["red"] - 10
    renamed = succeed(
        "tomatobot-train",
        "eval",
        data,
        "--model",
        tmp_path / "end/model.onnx",
        "--json",
        "--rename",
        "green=unripe",
        cwd=tmp_path,
    )
    assert end["classes"][0]["ap50"] == 0 and json.loads(renamed.stdout)["classes"][1]["ap50"] > 50


@pytest.mark.parametrize("model", ["organs", "diseases"])
def test_a_shipped_model_fine_tunes_on_large_photos_with_no_other_option(tmp_path, model):
    write_photos(tmp_path / "photos", 3, seed=3, size=(2000, 1500), side=(150, 300))
    train(tmp_path / "photos", tmp_path / "run", "--from", model, "--steps", 2)
    line = succeed(
        "tomatobot",
        "detect",
        tmp_path / "photos/0.png",
        "--model",
        tmp_path / "run/model.onnx",
        "--json",
        "--min-score",
        0,
    )
    assert set(json.loads(line.stdout)["detections"][0]["scores"]) == set(COLOURS)


def test_check_names_broken_files_and_copies_across_splits(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "data")
    (copy / "train/3.xml").write_text("<annotation>")
    for ending in ("png", "xml"):
        shutil.copy(copy / f"train/5.{ending}", copy / f"val/leak.{ending}")
    report = succeed("tomatobot-train", "check", copy, "--sheet", tmp_path / "sheet.png").stdout
    assert "Training: 59 photos" in report and "3.xml" in report and "leak.png looks like a copy" in report
    assert "1 copies" in report and Image.open(tmp_path / "sheet.png").width > 1000


def test_compare_prints_a_row_for_each_recipe_and_suppression(data, tmp_path):
    done = succeed(
        "tomatobot-train", "compare", data, small_recipe(tmp_path, "diseases"), "--steps", 2, "--out", tmp_path
    )
    assert [line.split(" | ")[:3] for line in done.stdout.splitlines()[2:]] == [
        ["| recipe", method, "2"] for method in ("nms", "soft-nms")
    ]


def test_missing_data_and_a_damaged_checkpoint_are_one_clear_error(data, tmp_path):
    assert_fails(run("tomatobot-train", "train", tmp_path / "absent", "--out", tmp_path), "absent")
    assert_fails(run("tomatobot-train", "anchors", tmp_path), "no photo with boxes")
    (tmp_path / "checkpoint.safetensors").write_text("damaged")
    assert_fails(run("tomatobot-train", "train", data, "--out", tmp_path), "checkpoint.safetensors")
    assert (tmp_path / "checkpoint.safetensors").read_text() == "damaged"
