"""Trains a small convolutional network on made-up images, with Lightning."""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

PATTERNS = torch.randn(10, 3, 32, 32)


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(
            *(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(2)),
            *(nn.Flatten(), nn.Linear(256, 10)),
        )

    def training_step(self, batch):
        images, labels = batch
        return nn.functional.cross_entropy(self.network(images), labels)

    def validation_step(self, batch):
        self.log("validation_loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def loader(count, shuffle):
    labels = torch.randint(10, (count,))
    images = PATTERNS[labels] + torch.randn(count, 3, 32, 32)
    return DataLoader(TensorDataset(images, labels), batch_size=32, shuffle=shuffle)


trainer = lightning.Trainer(max_epochs=1000, accelerator="cpu")
trainer.fit(Classifier(), loader(1600, shuffle=True), loader(1600, shuffle=False))
