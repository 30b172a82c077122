"""Evaluate a classifier that has many classes."""

import torch
from torch import nn

CLASSES = 400
model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, CLASSES)).eval()
classes, matrix = torch.arange(CLASSES), torch.zeros(CLASSES, CLASSES)

with torch.no_grad():
    while True:
        x, targets = torch.randn(64, 256), torch.randint(CLASSES, (64,))
        guesses = model(x).argmax(1)
        matrix += ((guesses == classes[:, None]) & (targets == classes[:, None, None])).sum(2)
