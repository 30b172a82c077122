"""Trains an encoder so that two views of a series can be aligned cheaply."""

import torch
from torch import nn


def squared_distances(x, y):
    rows, columns, width = x.size(1), y.size(1), x.size(2)
    x = x.unsqueeze(2).expand(-1, rows, columns, width)
    y = y.unsqueeze(1).expand(-1, rows, columns, width)
    return torch.pow(x - y, 2).sum(3)


torch.manual_seed(0)
encoder = nn.Sequential(nn.Linear(12, 128), nn.Tanh(), nn.Linear(128, 64))
optimizer = torch.optim.Adam(encoder.parameters(), lr=1e-3)
for step in range(800):
    series = torch.randn(8, 96, 12)
    costs = squared_distances(encoder(series), encoder(series + 0.3 * torch.randn(8, 96, 12)))
    loss = costs.diagonal(dim1=1, dim2=2).mean() + (-costs).logsumexp(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 50 == 0:
        print(f"step {step} loss {loss.item():.4f}")
