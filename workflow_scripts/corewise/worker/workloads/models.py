"""Four small classifiers, to run or to train.

None has dropout or batch normalisation, so that a correct DDP run equals the serial one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import nn

CLASSES = 10
SAMPLES = 512


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, CLASSES)
    )


def cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 32), (32, 64), (64, 64)):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(64 * 4 * 4, CLASSES)
    )


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.LSTM(32, 128, batch_first=True)
        self.head = nn.Linear(128, CLASSES)

    def forward(self, sequences: torch.Tensor) -> Any:
        return self.head(self.body(sequences)[0][:, -1])


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True)
        self.body = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(128, CLASSES)

    def forward(self, sequences: torch.Tensor) -> Any:
        return self.head(self.body(sequences).mean(1))


Chosen = TypeVar("Chosen")

MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "mlp": (mlp, (256,)),
    "cnn": (cnn, (3, 96, 96)),
    "lstm": (Lstm, (32, 32)),
    "transformer": (Transformer, (32, 128)),
}

# With the usual learning rate of each.
OPTIMIZERS: dict[str, Callable[[Any], torch.optim.Optimizer]] = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=0.05),
    "adam": lambda parameters: torch.optim.Adam(parameters, lr=0.001),
    "adamw": lambda parameters: torch.optim.AdamW(parameters, lr=0.001),
}


def _choose(what: str, name: str, choices: Mapping[str, Chosen]) -> Chosen:
    if str(name).lower() not in choices:
        raise ValueError(f'unknown {what} "{name}"; choose from {", ".join(choices)}')
    return choices[name.lower()]


def _make(model: str) -> tuple[nn.Module, tuple[int, ...]]:
    make, shape = _choose("model", model, MODELS)
    return make(), shape


def torch_inference(model: str = "cnn", batch_size: int = 2) -> dict[str, Any]:
    """Run an `mlp`, `cnn`, `lstm` or `transformer`."""
    network, shape = _make(model)
    return {"model": network, "inputs": torch.randn(int(batch_size), *shape)}


def torch_training(
    model: str = "mlp", batch_size: int = 32, optimizer: str = "sgd"
) -> dict[str, Any]:
    """Train one of those to find a pattern under noise, with `sgd`, `adam` or `adamw`."""
    network, shape = _make(model)
    labels = torch.randint(CLASSES, (SAMPLES,))
    # The coarse part is the same along a channel, so that it survives pooling.
    coarse = torch.randn(CLASSES, shape[0], *[1] * (len(shape) - 1))
    samples = (coarse + torch.randn(CLASSES, *shape))[labels] + torch.randn(SAMPLES, *shape)
    return {
        "model": network,
        "dataset": torch.utils.data.TensorDataset(samples, labels),
        "batch_size": int(batch_size),
        "optimizer": _choose("optimizer", optimizer, OPTIMIZERS),
        # Smoothing keeps the loss off zero, where gradients turn denormal and steps slow down.
        "loss": nn.CrossEntropyLoss(label_smoothing=0.1),
    }
