"""Classifies digits that are stored as bytes."""

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

draw = np.random.default_rng(0)
pixels, digits = (
    draw.integers(256, size=(20_000, 784), dtype=np.uint8),
    draw.integers(10, size=20_000),
)


class Digits(Dataset):
    def __len__(self):
        return len(digits)

    def __getitem__(self, index):
        image = pixels[index].astype(np.float32) / 255
        return torch.tensor((image - image.mean()) / image.std()), digits[index]


model = nn.Sequential(nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
loader = DataLoader(Digits(), batch_size=128, shuffle=True)

for epoch in range(60):
    for inputs, targets in loader:
        loss = nn.functional.cross_entropy(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch} loss {loss.item():.4f}")
