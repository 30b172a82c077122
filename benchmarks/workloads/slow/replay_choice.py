"""Fit a Q-network to transitions from a large replay buffer."""

import numpy as np
import torch
from torch import nn


class ReplayBuffer:
    def __init__(self, size):
        self.size = size
        self.states = np.random.rand(size, 8).astype("float32")
        self.returns = np.random.rand(size, 4).astype("float32")

    def sample(self, count):
        chosen = np.random.choice(self.size, size=count, replace=False)
        return torch.from_numpy(self.states[chosen]), torch.from_numpy(self.returns[chosen])


buffer = ReplayBuffer(1_000_000)
network = nn.Sequential(nn.Linear(8, 128), nn.ReLU(), nn.Linear(128, 4))
optimizer = torch.optim.Adam(network.parameters())
while True:
    states, returns = buffer.sample(128)
    optimizer.zero_grad()
    nn.functional.mse_loss(network(states), returns).backward()
    optimizer.step()
