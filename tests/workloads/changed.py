"""A training script with a few habits, each of which its arguments can turn on."""

import gc
import itertools
import json
import random
import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset

HABITS = set(sys.argv[1:])


class Images(Dataset):
    def __init__(self):
        self.images, self.cache = torch.randn(48, 3, 8, 8), {}

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        if "caches" in HABITS:
            self.cache[len(self.cache)] = index
        return self.images[index] + random.random(), index % 2


class Stream(IterableDataset):
    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        share = (worker.id, None, worker.num_workers) if worker and "shards" in HABITS else (None,)
        for number in itertools.islice(itertools.count(), *share):
            yield torch.full((3, 8, 8), number % 7.0), number % 2


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)
        self.head = nn.Linear(144, 2)

    def forward(self, x):
        x = self.norm(self.conv(x))
        self.has_channels_last = x.stride(1) == 1
        x = nn.functional.dropout(x, 0.3)
        return self.head(x.view(len(x), -1) if "views" in HABITS else x.flatten(1))


def tell(model, optimizer, loader):
    seen = {
        "threads": torch.get_num_threads(),
        "channels_last": model.has_channels_last,
        "fused": bool(optimizer.param_groups[0]["fused"]),
        "workers": loader.num_workers,
        "persistent": loader.persistent_workers,
        "anomalies": torch.is_anomaly_enabled(),
        "collected": sum(generation["collections"] for generation in gc.get_stats()[2:]),
        "keys": list(model.state_dict())[:1],
    }
    print("seen", json.dumps(seen))


def main():
    torch.set_num_threads(1)
    torch.autograd.set_detect_anomaly("anomalies" in HABITS)
    transform = nn.Identity()
    data = Stream() if "streams" in HABITS else Images()
    loader = DataLoader(data, batch_size=4, shuffle="streams" not in HABITS)
    model = Net()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-6)
    for _ in range(10**6):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(transform(images)), labels).backward()
            optimizer.step()
            if "leaks" in HABITS:
                cycle = [torch.empty(2**18)]
                cycle.append(cycle)
            if "collects" in HABITS:
                gc.collect()
            time.sleep(0.01)
            tell(model, optimizer, loader)


if __name__ == "__main__":
    main()
