"""Train a wide network on a small table, for many epochs, with Lightning."""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(200_000, 128).requires_grad_(False)
        self.net = nn.Sequential(nn.Flatten(), nn.Linear(8 * 128, 64), nn.ReLU(), nn.Linear(64, 2))

    def training_step(self, batch, index):
        x, y = batch
        return nn.functional.cross_entropy(self.net(self.words(x)), y)

    def configure_optimizers(self):
        return torch.optim.SGD(self.net.parameters(), lr=0.01)


data = TensorDataset(torch.randint(200_000, (640, 8)), torch.randint(2, (640,)))
trainer = lightning.Trainer(max_epochs=100_000, logger=False)
trainer.fit(Classifier(), DataLoader(data, batch_size=32))
