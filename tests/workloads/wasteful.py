"""Work with one kind of waste in it. `python wasteful.py NAME` runs one as a script.

The line to change has a comment with its cause.
"""

import asyncio
import gc
import io
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

SCRATCH = os.environ.get("COREWISE_SCRATCH", ".")
# Beside another test, several threads would wait for each other and outweigh the waste.
torch.set_num_threads(1)


def mlp(width=64, depth=2):
    return nn.Sequential(*(nn.Linear(width, width) for _ in range(depth)))


def training(model, make_batch, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=1e-4)

    def step():
        optimizer.zero_grad()
        model(make_batch()).mean().backward()
        optimizer.step()

    return step


def small_training():
    return training(mlp(), lambda: torch.randn(32, 64))


def endless(loader):
    while True:
        yield from loader


def count(limit):
    return sum(number * number for number in range(limit))  # hot_line


def healthy():
    return training(mlp(768), lambda: torch.ones(512, 768))


def garbage_collection():
    train = small_training()

    def step():
        train()
        gc.collect()  # garbage_collection

    return step


def checkpoints():
    train, state = small_training(), mlp(512, 8).state_dict()

    def step():
        train()
        torch.save(state, f"{SCRATCH}/last.pt")  # checkpoints

    return step


def step_logging():
    train, weights, log = small_training(), torch.randn(30, 30), io.StringIO()

    def step():
        train()
        print(weights, file=log)  # step_logging

    return step


def validation():
    model = mlp()
    train, held_out = training(model, lambda: torch.randn(32, 64)), torch.randn(200, 32, 64)

    @torch.no_grad()
    def evaluate():
        return sum(model(batch).mean() for batch in held_out)

    def step():
        train()
        evaluate()  # validation

    return step


def reloading():
    path, model = f"{SCRATCH}/labels.json", mlp()
    with open(path, "w") as file:
        json.dump({str(number): [number] for number in range(20_000)}, file)

    @torch.no_grad()
    def step():
        with open(path) as file:
            labels = json.load(file)  # reloading
        return labels[str(int(model(torch.randn(4, 64)).argmax()))]

    return step


def slow_conversion():
    rows = [numpy.ones(64, "float32")] * 512

    def make_batch():
        return torch.tensor(rows)  # slow_conversion

    return training(mlp(), make_batch)


def slow_dtype():
    model = mlp(384).to(torch.float64)  # slow_dtype
    inputs = torch.ones(384, 384, dtype=torch.float64)
    return torch.no_grad()(lambda: model(inputs))


def anomaly_detection():
    torch.autograd.set_detect_anomaly(True)  # anomaly_detection
    return training(mlp(16, 12), lambda: torch.randn(8, 16))


def unused_gradients():
    model = nn.Sequential(mlp(512, 6), nn.Linear(512, 2))
    optimizer = torch.optim.SGD(model[1].parameters(), lr=1e-4)  # unused_gradients
    return training(model, lambda: torch.ones(128, 512), optimizer)


def one_sample():
    model, rows = mlp(64, 8), torch.randn(100, 64)

    @torch.no_grad()
    def classify(row):
        return model(row)

    return lambda: [classify(row) for row in rows]  # one_sample


def padding():
    rows = [torch.randint(1, 100, (length,)) for length in range(4, 36)]
    tokens = torch.stack([nn.functional.pad(row, (0, 256 - len(row))) for row in rows])  # padding
    return training(nn.Sequential(nn.Embedding(100, 128), mlp(128)), lambda: tokens)


def dense_embedding():
    table = nn.Embedding(100_000, 32)  # dense_embedding
    return training(table, lambda: torch.randint(100_000, (16, 4)))


def costly_optimizer():
    model = mlp(512, 4)
    optimizer = torch.optim.Adam(model.parameters())  # costly_optimizer
    return training(model, lambda: torch.ones(4, 512), optimizer)


def hot_line():
    train = small_training()
    return lambda: (count(200_000), train())


def in_a_pool():
    pool = ProcessPoolExecutor(1)
    return lambda: pool.submit(count, 400_000).result()


def waiting():
    def step():
        count(1000)
        time.sleep(0.01)  # waiting

    return step


class Photos(Dataset):
    def __init__(self):
        from PIL import Image

        self.open, self.jpeg = Image.open, io.BytesIO()
        Image.effect_noise((1200, 900), 30).convert("RGB").save(self.jpeg, "JPEG")

    def __len__(self):
        return 10_000

    def __getitem__(self, index):
        image = self.open(io.BytesIO(self.jpeg.getvalue())).resize((32, 32))  # slow_items
        return torch.from_numpy(numpy.array(image)).permute(2, 0, 1).float()


def slow_items():
    batches = endless(DataLoader(Photos(), batch_size=2, num_workers=1))
    return training(nn.Conv2d(3, 4, 3), lambda: next(batches))


def worker_restarts():
    loader = DataLoader(torch.randn(64, 64), batch_size=8, num_workers=2)  # worker_restarts
    batches = endless(loader)
    return training(mlp(), lambda: next(batches))


def blocked_event_loop():
    async def answer():
        time.sleep(0.03)  # blocked_event_loop

    async def step():
        await asyncio.gather(*(answer() for _ in range(4)))

    return step


if __name__ == "__main__":
    take_step = globals()[sys.argv[1]]()
    while True:
        take_step()
