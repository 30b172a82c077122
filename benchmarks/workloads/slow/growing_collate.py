"""Fits energies to the fingerprints of atoms and their derivatives."""

import torch
from torch import nn
from torch.utils.data import DataLoader

torch.manual_seed(0)
systems = [(torch.randn(24, 400), torch.randn(())) for _ in range(2000)]


def collate(batch):
    derivatives = torch.empty(0, 400)
    for rows, _ in batch:
        derivatives = torch.cat((derivatives, rows))
    return derivatives.view(len(batch), 24, 400), torch.stack([energy for _, energy in batch])


model = nn.Sequential(nn.Linear(400, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
loader = DataLoader(systems, batch_size=200, shuffle=True, collate_fn=collate)

for epoch in range(60):
    for inputs, targets in loader:
        loss = (model(inputs).sum((1, 2)) - targets).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch} loss {loss.item():.4f}")
