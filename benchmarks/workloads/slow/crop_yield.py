"""Predicts a harvest from histograms of satellite images."""

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

draw = np.random.default_rng(0)
np.savez("histograms.npz", data=draw.random((1500, 9, 8, 8), dtype=np.float32))
harvests = draw.random(1500, dtype=np.float32)


class Counties(Dataset):
    def __len__(self):
        return len(harvests)

    def __getitem__(self, index):
        histogram = np.load("histograms.npz")["data"][index]
        return torch.from_numpy(histogram.copy()), harvests[index]


model = nn.Sequential(nn.Conv2d(9, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(64 * 36, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
loader = DataLoader(Counties(), batch_size=32, shuffle=True)

for epoch in range(20):
    for inputs, targets in loader:
        loss = nn.functional.mse_loss(model(inputs)[:, 0], targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch} loss {loss.item():.4f}")
