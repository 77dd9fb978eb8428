"""Times our detectors and others in turn, and prints each one's median milliseconds as JSON.

The others have four classes and random weights, and only their networks are timed. Ours go from pixels to boxes.
On a CPU it needs: pip install torch torchvision ultralytics onnx onnxruntime openvino nncf
Those send telemetry, so run it through setup/isolated.py.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

os.environ.update(ORT_DISABLE_TELEMETRY="1", YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", CI="true")

import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn

MODELS = ("organs", "diseases", "organs-large")


def warmed(network, image):
    """Fresh batch statistics would make every activation vanish."""
    with torch.no_grad():
        for _ in range(8):
            network.train()(image)
    return network.eval()


def faster_rcnn(image):
    sizes = {"min_size": 480, "max_size": 640, "rpn_post_nms_top_n_test": 300}
    network = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None, num_classes=5, **sizes)
    warmed(network.backbone, image)
    return network.eval()


def on_cpu(threads):
    import nncf
    import onnxruntime
    import openvino
    from ultralytics.nn.tasks import DetectionModel

    image = torch.rand(1, 3, 480, 640)
    yolo = warmed(DetectionModel("yolo26n.yaml", nc=4, verbose=False), image).fuse()
    yolo.model[-1].export, yolo.model[-1].format = True, "onnx"
    torch.onnx.export(yolo, (image,), "yolo.onnx", opset_version=17, dynamo=False)
    torch.onnx.export(faster_rcnn(image), ([image[0]],), "rcnn.onnx", opset_version=17, dynamo=False)
    pixels, core = image.numpy(), openvino.Core()

    def in_onnxruntime(path, given):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options)
        return lambda: session.run(None, {session.get_inputs()[0].name: given})

    def in_openvino(model):
        settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda: request.infer(pixels, share_inputs=True, share_outputs=True)

    in_bytes = nncf.quantize(core.read_model("yolo.onnx"), nncf.Dataset([pixels]), preset=nncf.QuantizationPreset.MIXED)
    return {
        "YOLO26n, ONNX Runtime": in_onnxruntime("yolo.onnx", pixels),
        "YOLO26n, OpenVINO": in_openvino("yolo.onnx"),
        "YOLO26n, OpenVINO, 8 bits": in_openvino(in_bytes),
        "Faster R-CNN, ONNX Runtime": in_onnxruntime("rcnn.onnx", pixels[0]),
    }


def on_cuda():
    network, frame = (
        faster_rcnn(torch.rand(1, 3, 360, 640)).cuda(),
        torch.randint(256, (3, 720, 1280), dtype=torch.uint8),
    )

    @torch.inference_mode()
    def detect():
        with torch.autocast("cuda", torch.float16):
            return network([frame.cuda() / 255])[0]["boxes"].cpu()

    return {"Faster R-CNN, PyTorch, fp16": detect}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=os.path.abspath)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cuda", action="store_true")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(sys.stderr):
        peers = on_cuda() if asked.cuda else on_cpu(asked.threads)
    where = ["--device=cuda", "--size=1280x720"] if asked.cuda else ["--device=cpu", "--size=640x480"]
    times = defaultdict(list)
    for _ in range(asked.rounds):
        for name, run in peers.items():
            run()
            for _ in range(3):
                started = time.perf_counter()
                run()
                times[name].append(1e3 * (time.perf_counter() - started))
        for model in MODELS:
            command = [asked.program, "bench", "--json", "--frames=5", f"--threads={asked.threads}", f"--model={model}"]
            times[model].append(json.loads(subprocess.check_output(command + where))["milliseconds"][model][0])
    print(json.dumps({name: round(statistics.median(all), 1) for name, all in times.items()}))


if __name__ == "__main__":
    main()
