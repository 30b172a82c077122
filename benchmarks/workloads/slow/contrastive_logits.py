"""Learns to match states with the goals that follow them."""

import torch
from torch import nn

torch.manual_seed(0)
of_state, of_goal = (
    nn.Sequential(nn.Linear(30, 256), nn.SiLU(), nn.Linear(256, 64)) for _ in range(2)
)
optimizer = torch.optim.Adam([*of_state.parameters(), *of_goal.parameters()], lr=3e-4)
for step in range(1500):
    states = torch.randn(256, 30)
    here, there = of_state(states), of_goal(states + 0.5 * torch.randn(256, 30))
    logits = torch.sum(here[:, None, :] * there[None, :, :], dim=-1)
    loss = nn.functional.cross_entropy(logits, torch.arange(256))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 100 == 0:
        print(f"step {step} loss {loss.item():.4f}")
