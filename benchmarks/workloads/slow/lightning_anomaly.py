"""Train a deep, narrow network with Lightning."""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Regressor(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        blocks = [nn.Sequential(nn.Linear(64, 64), nn.LayerNorm(64), nn.GELU()) for _ in range(8)]
        self.net = nn.Sequential(*blocks, nn.Linear(64, 1))

    def training_step(self, batch, index):
        x, y = batch
        return nn.functional.mse_loss(self.net(x), y)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1e-3)


data = TensorDataset(torch.randn(200_000, 64), torch.randn(200_000, 1))
trainer = lightning.Trainer(
    max_epochs=100,
    logger=False,
    detect_anomaly=True,
)
trainer.fit(Regressor(), DataLoader(data, batch_size=32))
