"""Trains a convolutional network with Lightning."""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def stage(before, after):
    return [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(
            *stage(3, 32),
            nn.MaxPool2d(2),
            *stage(32, 64),
            nn.MaxPool2d(2),
            *stage(64, 64),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(64, 10),
        )

    def training_step(self, batch):
        images, labels = batch
        print(f"step {self.global_step}")
        return nn.functional.cross_entropy(self.network(images), labels)

    def validation_step(self, batch):
        images, labels = batch
        self.log("accuracy", (self.network(images).argmax(1) == labels).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def loader(count, shuffle):
    images, labels = torch.randn(count, 3, 32, 32), torch.randint(10, (count,))
    return DataLoader(TensorDataset(images, labels), batch_size=64, shuffle=shuffle)


trainer = lightning.Trainer(max_epochs=1000, enable_progress_bar=False)
trainer.fit(Classifier(), loader(6400, shuffle=True), loader(640, shuffle=False))
