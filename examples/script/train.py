"""An ordinary training script. It knows nothing of corewise."""

import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=100_000)
parser.add_argument("--out", default="model.pt")
options = parser.parse_args()

labels = torch.randint(10, (256,))
images = torch.randn(10, 3, 64, 64)[labels] + torch.randn(256, 3, 64, 64)
loader = torch.utils.data.DataLoader(
    torch.utils.data.TensorDataset(images, labels), batch_size=16, shuffle=True
)
model = nn.Sequential(
    *(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(32, 32, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(4)),
    *(nn.Flatten(), nn.Linear(512, 10)),
)
optimizer = torch.optim.Adam(model.parameters())

for epoch in range(options.epochs):
    for step, (batch, target) in enumerate(loader):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(batch), target)
        loss.backward()
        optimizer.step()
        print(f"step {step} of epoch {epoch}: loss {loss.item():.3f}")
    torch.save(model.state_dict(), options.out)
