"""Fits a wide MLP to a table, with Adam."""

import torch
import torch.nn as nn
import torch.optim as optim

features = torch.randn(20_000, 256)
targets = features[:, :8].sum(1, keepdim=True).tanh()

net = nn.Sequential(
    nn.Linear(256, 1024),
    nn.ReLU(),
    nn.Linear(1024, 1024),
    nn.ReLU(),
    nn.Linear(1024, 1024),
    nn.ReLU(),
    nn.Linear(1024, 1),
)
criterion = nn.MSELoss()
opt = optim.Adam(net.parameters(), lr=1e-4)

for step in range(1_000_000):
    rows = torch.randint(len(features), (32,))
    loss = criterion(net(features[rows]), targets[rows])
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(f"step {step} loss {loss.item():.4f}")
