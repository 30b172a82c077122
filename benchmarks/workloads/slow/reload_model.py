"""Recognise one image for each call."""

import argparse
import tempfile

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=1_000_000)
args = parser.parse_args()


def network():
    return nn.Sequential(
        nn.Conv2d(1, 64, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(64, 128, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(128, 256, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(256, 512, 3, 2, 1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(512 * 16, 256),
        nn.ReLU(),
        nn.Linear(256, 37),
    )


file = tempfile.NamedTemporaryFile(suffix=".pt")  # noqa: SIM115
torch.save(network().state_dict(), file.name)


def recognise(image):
    model = network().eval()
    model.load_state_dict(torch.load(file.name))
    with torch.inference_mode():
        return int(model(image).argmax())


for step in range(1, args.steps + 1):
    recognise(torch.rand(1, 1, 32, 128))
    print(f"step {step}", flush=True)
