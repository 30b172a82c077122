"""A small model fed by a dataset whose items take `delay` seconds each to fetch."""

import time

import torch


class Samples(torch.utils.data.Dataset):
    def __init__(self, delay):
        self.delay = delay
        self.features = torch.randn(4096, 64)

    def __len__(self):
        return len(self.features)

    def __getitem__(self, index):
        if self.delay:
            time.sleep(self.delay)
        return self.features[index], index % 10


def build(delay=0.002, batch_size=8):
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
    return {"model": model, "dataset": Samples(delay), "batch_size": batch_size}
