"""Train on signal windows whose labels and offsets are in a DataFrame."""

import argparse

import numpy as np
import pandas as pd
import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=1_000_000)
args = parser.parse_args()


class Windows(torch.utils.data.Dataset):
    def __init__(self, n=20_000):
        self.signal = torch.randn(n + 128)
        self.table = pd.DataFrame(
            {"start": np.arange(n), "label": np.arange(n) % 4, "who": "a", "gain": 1.0}
        )

    def __len__(self):
        return len(self.table)

    def __getitem__(self, i):
        start, label = self.table.iloc[i]["start"], self.table.iloc[i]["label"]
        return self.signal[start : start + 128], int(label)


loader = torch.utils.data.DataLoader(Windows(), batch_size=128, shuffle=True)
model = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 4))
optimizer = torch.optim.Adam(model.parameters())
step = 0
while step < args.steps:
    for x, y in loader:
        loss = nn.functional.cross_entropy(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        step += 1
        print(f"step {step}", flush=True)
        if step == args.steps:
            break
