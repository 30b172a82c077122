"""Turns batches of images into feature vectors with a residual network."""

import torch
from torch import nn


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, x):
        return torch.relu(x + self.body(x))


def load_model():
    layers = [nn.Conv2d(3, 32, 7, stride=2, padding=3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    layers += [Residual(32), nn.Conv2d(32, 64, 3, stride=2), Residual(64)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


model = load_model()
model.eval()
images = torch.rand(64, 3, 160, 160)
vectors = []
for number in range(1_000_000):
    batch = images[torch.randint(len(images), (16,))]
    vectors.append(model(batch).detach().numpy())
    print(f"step {number}")
