"""Times the training of the `organs` network in PyTorch and torchvision, on two threads: crops a second.

Needs: pip install torch torchvision timm
Its crops are ready-made tensors and it keeps no running mean of the weights, both of which favour it.
"""

import time
from collections import OrderedDict

import timm
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import Conv2dNormActivation, MultiScaleRoIAlign

WIDTH, SIDE, BATCH, OBJECTS = 64, 320, 16, 6


def separable(kernel):
    spatial = Conv2dNormActivation(WIDTH, WIDTH, kernel, groups=WIDTH, activation_layer=None)
    return nn.Sequential(spatial, Conv2dNormActivation(WIDTH, WIDTH, 1))


class Pyramid(nn.Module):
    out_channels = WIDTH

    def __init__(self):
        super().__init__()
        trunk = timm.create_model("mobilenetv4_conv_small")
        self.frozen = nn.Sequential(trunk.conv_stem, trunk.bn1, trunk.blocks[0]).requires_grad_(False)
        self.stages = trunk.blocks[1:4]
        self.laterals = nn.ModuleList(Conv2dNormActivation(n, WIDTH, 1, activation_layer=None) for n in (64, 96, 128))
        self.mixers = nn.ModuleList(separable(5) for _ in range(3))

    def forward(self, x):
        x, features, maps = self.frozen.eval()(x.contiguous(memory_format=torch.channels_last)), [], []
        for stage in self.stages:
            features.append(x := stage(x))
        for feature, lateral, mixer in reversed(list(zip(features, self.laterals, self.mixers))):
            coarser = nn.functional.interpolate(maps[0], scale_factor=2) if maps else 0
            maps.insert(0, mixer(lateral(feature) + coarser))
        return OrderedDict(zip("012", maps))


class FirstStage(nn.Module):
    def __init__(self):
        super().__init__()
        self.towers = nn.ModuleList(nn.Sequential(separable(3), nn.Conv2d(WIDTH, 10, 1)) for _ in range(3))

    def forward(self, maps):
        values = [tower(one) for tower, one in zip(self.towers, maps)]
        return [one[:, :2].contiguous() for one in values], [one[:, 2:].contiguous() for one in values]


def main():
    torch.set_num_threads(2)
    model = FasterRCNN(
        Pyramid(),
        min_size=SIDE,
        max_size=SIDE,
        rpn_anchor_generator=AnchorGenerator(((23, 40), (64, 97), (135, 195)), ((1.0,),) * 3),
        rpn_head=FirstStage(),
        rpn_pre_nms_top_n_train=200,
        rpn_post_nms_top_n_train=64,
        box_roi_pool=MultiScaleRoIAlign(["0"], 5, 1),
        box_head=TwoMLPHead(WIDTH * 25, 256),
        box_predictor=FastRCNNPredictor(256, 5),
        box_batch_size_per_image=64,
    ).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-3)
    crops, corners = list(torch.rand(BATCH, 3, SIDE, SIDE)), torch.rand(BATCH, OBJECTS, 2) * 250
    targets = [{"boxes": torch.cat([at, at + 50], 1), "labels": torch.randint(1, 5, (OBJECTS,))} for at in corners]
    times = []
    for _ in range(30):
        started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            loss = sum(model(crops, targets).values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        times.append(time.perf_counter() - started)
    print(f"{BATCH / sorted(times)[15]:.1f} crops/s")


if __name__ == "__main__":
    main()
