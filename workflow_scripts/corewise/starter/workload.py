"""A sample workload. Put your own model in its place; nothing here imports corewise."""

from typing import Any

import torch


def build(batch_size: int = 1) -> dict[str, Any]:
    """Called once in each process, with the config's `params`.

    For training, return "model", "dataset", "batch_size", "optimizer" and "loss" instead.
    For anything else, return a function that does one step of the work.
    """
    model = torch.nn.Sequential(
        torch.nn.Linear(128, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)
    )
    return {"model": model, "inputs": torch.randn(batch_size, 128)}
