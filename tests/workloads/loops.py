"""Training and inference loops of many kinds: `python loops.py NAME`. None of them ends."""

import os
import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 1))
DATA = TensorDataset(torch.randn(40_000, 4))


def loss(rows=8, batch=None):
    time.sleep(0.01)
    return model(torch.randn(rows, 4) if batch is None else batch).square().mean()


def accumulation():
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for at, (batch,) in enumerate(DataLoader(DATA, batch_size=5), 1):
        loss(batch=batch).backward()
        if at % 4 == 0:
            optimizer.step()


def two_optimizers():
    first, second = (torch.optim.SGD(model[at].parameters(), 0.01) for at in (0, 2))
    while True:
        loss().backward()
        first.step()
        second.step()


def by_hand():
    while True:
        gradients = torch.autograd.grad(loss(), list(model.parameters()))
        with torch.no_grad():
            for weight, gradient in zip(model.parameters(), gradients, strict=True):
                weight -= 0.01 * gradient


def lbfgs():
    optimizer = torch.optim.LBFGS(model.parameters(), 1e-3, max_iter=3, tolerance_grad=0)

    def closure():
        optimizer.zero_grad()
        value = loss()
        value.backward()
        return value

    while True:
        optimizer.step(closure)


def validated():
    """Its training data is in memory, and its validation data is slow."""
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    slow = DataLoader(range(2), collate_fn=lambda _: time.sleep(0.25))
    while True:
        for (batch,) in DataLoader(torch.utils.data.Subset(DATA, range(100)), batch_size=5):
            loss(batch=batch).backward()
            optimizer.step()
        model.eval()
        list(slow)


def ranks():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo")
    shared = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(shared.parameters(), 0.01)
    while True:
        time.sleep(0.01)
        shared(torch.randn(8, 4)).sum().backward()
        optimizer.step()


def inference():
    transform, network = nn.Upsample(scale_factor=2), nn.Conv2d(3, 2, 1)
    while True:
        images = [transform(torch.rand(1, 3, 2, 2)) for _ in range(6)]
        network(torch.cat(images))
        time.sleep(0.01)


def generate():
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = GPT2Config(vocab_size=50, n_embd=8, n_layer=1, n_head=1)
    network = GPT2LMHeadModel(sizes).eval()
    while True:
        network.generate(torch.ones(2, 3, dtype=torch.long), max_new_tokens=5, pad_token_id=0)


def prepares_first():
    from tqdm import trange

    for _ in trange(400, desc="Tokenizing"):
        time.sleep(0.01)
    two_optimizers()


def compiled():
    network = torch.compile(model, backend="eager")
    while True:
        network(torch.randn(8, 4))
        time.sleep(0.01)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
