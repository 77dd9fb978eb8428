"""`tomatobot detect`."""

import os
import struct
import zlib

import numpy as np
import onnx
import pytest
from PIL import Image
from programs import CHECKOUT, DEMO, PHOTO, assert_fails, json_lines, run, succeed


def detect(*arguments):
    return json_lines(succeed("tomatobot", "detect", "--json", *arguments).stdout)


def sure_boxes(line):
    return np.array(sorted(found["box"] for found in line["detections"] if found["score"] > 0.75))


def test_every_format_and_orientation_gives_the_boxes_of_the_upright_photo(tmp_path):
    photo = Image.open(PHOTO)
    (tmp_path / "deep").mkdir()
    for name in ("a.png", "b.BMP", "deep/c.tiff", "d é.webp"):
        photo.save(tmp_path / name, lossless=True)
    photo.save(tmp_path / "misnamed.jpg", "PNG")
    photo.convert("RGBA").save(tmp_path / "alpha.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    (tmp_path / "._a.png").write_text("macOS's resource fork")
    lines = detect(tmp_path)
    assert len(lines) == 7 and len(sure_boxes(lines[0])) >= 10
    assert all(line["detections"] == lines[0]["detections"] for line in lines)


def test_boxes_are_in_the_pixels_of_a_large_photo(tmp_path):
    Image.open(PHOTO).resize((2560, 1920)).save(tmp_path / "large.jpg")
    small, large = map(sure_boxes, detect(PHOTO, tmp_path / "large.jpg"))
    assert np.median(np.abs(small[:, None] * 4 - large).max(-1).min(-1)) < 8


def test_an_object_is_listed_once_unless_a_low_score_is_asked_for():
    (plain,), (lenient,) = detect(PHOTO), detect(PHOTO, "--min-score", 0.002)
    assert [found["object"] for found in plain["detections"]] == list(range(len(plain["detections"])))
    assert all(set(found["scores"]) == {"flower", "green", "turning", "red"} for found in plain["detections"])
    assert len(lenient["detections"]) > len({found["object"] for found in lenient["detections"]})


def test_drawing_into_the_photos_own_folder_replaces_nothing(tmp_path):
    for name in ("a.jpg", "a.png"):
        Image.open(PHOTO).save(tmp_path / name)
    before = (tmp_path / "a.jpg").read_bytes()
    for _ in range(2):
        succeed("tomatobot", "detect", tmp_path, "--draw", tmp_path)
    assert (tmp_path / "a.jpg").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.2.boxes.jpg", "a.boxes.jpg", "a.jpg", "a.png"]


def enormous_png():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0)) + chunk(b"IDATx")
    )


@pytest.mark.parametrize("content", [b"", b"no photo", PHOTO.read_bytes()[:20000], enormous_png()], ids=len)
def test_a_corrupt_photo_is_named_and_the_others_are_still_done(tmp_path, content):
    (tmp_path / "bad.jpg").write_bytes(content)
    done = run("tomatobot", "detect", "--json", tmp_path / "bad.jpg", PHOTO)
    assert_fails(done, "bad.jpg")
    assert len(json_lines(done.stdout)) == 1


def test_a_missing_photo_and_an_empty_folder_are_errors(tmp_path):
    assert_fails(run("tomatobot", "detect", tmp_path / "absent.jpg"), "absent.jpg", "No such file")
    assert_fails(run("tomatobot", "detect", tmp_path), tmp_path, "no JPEG")


def test_a_missing_corrupt_or_foreign_model_is_an_error(tmp_path):
    model = onnx.load(CHECKOUT / "models/organs.onnx")
    (tmp_path / "cut.onnx").write_bytes(model.SerializeToString()[:100_000])
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "foreign.onnx")
    for name, cause in (
        ("absent.onnx", "No such file"),
        ("cut.onnx", "not a usable"),
        ("foreign.onnx", "not written by"),
    ):
        assert_fails(run("tomatobot", "detect", PHOTO, "--model", tmp_path / name), name, cause)


def test_a_missing_runtime_is_an_error():
    done = run("tomatobot", "detect", PHOTO, env={**os.environ, "ORT_DYLIB_PATH": "/absent/libonnxruntime.so"})
    assert_fails(done, "ONNX Runtime", "ORT_DYLIB_PATH")


def test_many_photos_on_several_threads_come_in_order_with_the_same_boxes(tmp_path):
    (tmp_path / "1.500.jpg").write_text("not a photo")
    one, three = (
        run("tomatobot", "detect", tmp_path, DEMO / "color", "--json", "--device", "cpu", "--threads", threads)
        for threads in (1, 3)
    )
    assert one.stdout == three.stdout and len(json_lines(one.stdout)) == 10
    assert three.returncode == 1 and "1.500.jpg" in three.stderr and "3 photos at once" in three.stderr


@pytest.mark.parametrize("name", ["organs", "organs-large", "diseases"])
def test_no_pair_of_products_can_overflow_on_a_cpu_without_vnni(name):
    graph = onnx.load(CHECKOUT / f"models/{name}.onnx").graph
    dequantised = {node.input[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    kernels = [
        onnx.numpy_helper.to_array(one) for one in graph.initializer if one.name in dequantised and len(one.dims) == 4
    ]
    assert max(abs(kernel.astype(int)).max() for kernel in kernels if kernel.shape[1] > 1) == 64


def test_auto_says_what_it_chose_and_cuda_is_never_quietly_the_cpu():
    chosen, cuda = succeed("tomatobot", "detect", PHOTO).stderr, run("tomatobot", "detect", PHOTO, "--device", "cuda")
    if chosen.startswith("running on CUDA"):
        assert cuda.returncode == 0
    else:
        assert chosen.startswith("running on CPU")
        assert_fails(cuda, "cannot use CUDA")


@pytest.mark.parametrize("model", sorted((CHECKOUT / "models").glob("*.onnx")), ids=lambda path: path.stem)
def test_each_shipped_model_is_valid_onnx_and_runs_by_name(model):
    onnx.checker.check_model(model, full_check=True)
    assert detect(PHOTO, "--model", model.stem, "--min-score", 0.01)[0]["detections"]
