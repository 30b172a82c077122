"""Counts how many requests a model accepts, refuses or passes on."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 1)).eval()
accepted = refused = 0
with torch.no_grad():
    for number in range(6000):
        scores = model(torch.randn(1024, 64))[:, 0]
        for score in scores:
            if score > 0.2:
                accepted += 1
            elif score < -0.2:
                refused += 1
        if number % 200 == 0:
            print(f"batch {number} accepted {accepted} refused {refused}")
