"""Resample sound to the model's rate, and tag it."""

import functools
import math

import torch
from torch import nn


def sinc_kernel(old, new, width=24):
    positions = torch.arange(-width, width + old)
    rows = []
    for phase in range(new):
        t = (positions / old - phase / new) * min(old, new)
        t = t.clamp(-6, 6) * math.pi
        rows.append(torch.sinc(t / math.pi) * torch.cos(t / 12) ** 2)
    return torch.stack(rows)[:, None]


kept_kernel = functools.cache(sinc_kernel)


def resample(wave, old, new):
    kernel = sinc_kernel(old, new)
    return nn.functional.conv1d(wave, kernel, stride=old).transpose(1, 2).flatten(1)[:, None]


tagger = nn.Sequential(nn.Conv1d(1, 16, 64, 32), nn.ReLU(), nn.AdaptiveAvgPool1d(1)).eval()
with torch.no_grad():
    while True:
        tags = tagger(resample(torch.randn(4, 1, 22_050), 441, 320))
