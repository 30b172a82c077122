"""Trains attention over a window of earlier hidden states."""

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.form = nn.Parameter(torch.randn(1, width, width) / width)
        self.out = nn.Linear(width, 10)

    def forward(self, state, window):
        forms = self.form.expand(len(state), -1, -1)
        query = torch.bmm(forms, state.unsqueeze(2))
        weights = torch.bmm(window, query).softmax(1)
        return self.out((weights * window).sum(1))


torch.manual_seed(0)
model = Attention(256)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(2500):
    window = torch.randn(128, 5, 256)
    loss = nn.functional.cross_entropy(model(window[:, -1], window), window[:, 0, :10].argmax(1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 100 == 0:
        print(f"step {step} loss {loss.item():.4f}")
