"""Trains a small CNN. Its arguments: the steps, and the share by which each is made slower."""

import sys
import time

import torch
from torch import nn

steps, slowdown = int(sys.argv[1]), float(sys.argv[2])
torch.manual_seed(0)
layers = [nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 3, 2), nn.ReLU(), nn.Flatten()]
model = nn.Sequential(*layers, nn.Linear(16 * 14 * 14, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
images, labels = torch.randn(64, 3, 32, 32), torch.randint(10, (64,))
for _ in range(steps):
    began = time.perf_counter()
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    until = began + (time.perf_counter() - began) * (1 + slowdown)
    while time.perf_counter() < until:
        pass
