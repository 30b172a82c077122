"""Trains a convolutional network on digits, and tests and saves it after each epoch."""

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as functional
from torch.utils.data import DataLoader, TensorDataset


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.classifier = nn.Sequential(nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10))

    def forward(self, x):
        x = functional.dropout(self.features(x), 0.25, self.training)
        return self.classifier(torch.flatten(x, 1))


def digits(count, shapes):
    labels = torch.randint(10, (count,))
    return TensorDataset(shapes[labels] + torch.randn(count, 1, 28, 28), labels)


def train(model, loader, optimizer):
    model.train()
    for number, (data, target) in enumerate(loader):
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(data), target)
        loss.backward()
        optimizer.step()
        print(f"step {number}/{len(loader)} loss {loss.item():.4f}")


def test(model, loader):
    model.eval()
    with torch.no_grad():
        right = sum((model(data).argmax(1) == target).sum().item() for data, target in loader)
    print(f"accuracy {right / len(loader.dataset):.1%}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=1000)
    args = parser.parse_args()
    options = {"batch_size": args.batch_size}
    shapes = torch.randn(10, 1, 28, 28)
    train_loader = DataLoader(digits(6400, shapes), shuffle=True, **options)
    test_loader = DataLoader(digits(640, shapes), **options)
    model = Net().to("cpu")
    optimizer = torch.optim.Adadelta(model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.99)
    for _ in range(args.epochs):
        train(model, train_loader, optimizer)
        test(model, test_loader)
        scheduler.step()
        torch.save(model.state_dict(), "digits.pt")


if __name__ == "__main__":
    main()
