"""Trains an MLP on large batches. Its time goes to matrix products, on all cores."""

import torch
from torch import nn

inputs, labels = torch.randn(512, 1024), torch.randint(10, (512,))
model = nn.Sequential(nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.Linear(1024, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, fused=True)

for step in range(1_000_000):
    optimizer.zero_grad(set_to_none=False)
    nn.functional.cross_entropy(model(inputs), labels).backward()
    optimizer.step()
    print(f"step {step}")
