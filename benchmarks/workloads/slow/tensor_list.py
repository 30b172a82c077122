"""Train on batches drawn from a replay buffer of NumPy frames."""

import argparse
import random

import numpy as np
import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=1_000_000)
args = parser.parse_args()

rng = np.random.default_rng(0)
buffer = [(rng.random((4, 32, 32), dtype=np.float32), i % 6) for i in range(2000)]
model = nn.Sequential(
    nn.Conv2d(4, 16, 5, 2),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, 2),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(32 * 36, 6),
)
optimizer = torch.optim.Adam(model.parameters())

for step in range(1, args.steps + 1):
    frames, actions = zip(*random.sample(buffer, 64), strict=True)
    x = torch.tensor(frames)
    y = torch.tensor(actions)
    loss = nn.functional.cross_entropy(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}", flush=True)
