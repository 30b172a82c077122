"""Trains a small model. Its arguments: which, the steps, and the share by which each is slowed."""

import sys
import time

import torch
from torch import nn

name, steps, slowdown = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
torch.manual_seed(0)
if name == "cnn":  # it takes thousands of page faults a step, more in some launches than in others
    layers = [nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 3, 2), nn.ReLU(), nn.Flatten()]
    model, inputs = nn.Sequential(*layers, nn.Linear(16 * 14 * 14, 10)), torch.randn(64, 3, 32, 32)
else:
    layers = [part for _ in range(12) for part in (nn.Linear(128, 128), nn.ReLU())]
    model, inputs = nn.Sequential(*layers, nn.Linear(128, 10)), torch.randn(64, 128)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
labels = torch.randint(10, (64,))
# By the wall clock, a step would include its rest between turns, and be slowed by too much.
for _ in range(steps):
    began = time.thread_time()
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(inputs), labels).backward()
    optimizer.step()
    until = began + (time.thread_time() - began) * (1 + slowdown)
    while time.thread_time() < until:
        pass
