"""Work with one fault planted in it, and healthy work. causes.py says which is which."""

import hashlib
import json
import os
import socket
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor


def count(limit):
    return sum(number * number for number in range(limit))


def parse_in_a_pool():
    text, pool = (
        json.dumps([{"id": n, "tags": ["a", "b"]} for n in range(3000)]),
        ThreadPoolExecutor(3),
    )
    return lambda: len(list(pool.map(lambda _: len(json.dumps(json.loads(text))), range(12))))


def slow_server():
    ours, theirs = socket.socketpair()

    def serve():
        while theirs.recv(1):
            time.sleep(0.004)
            theirs.send(b"y")

    threading.Thread(target=serve, daemon=True).start()
    return lambda: (ours.send(b"x"), ours.recv(1), count(20_000))


def tiny_cell():
    import torch

    cell, x = torch.nn.GRUCell(16, 16), torch.randn(1, 16)
    return lambda: [cell(x).sum().item() for _ in range(20)][-1]


def blas_between_python(size, python):
    import numpy

    a, out = numpy.random.rand(size, size), numpy.empty((size, size))
    return lambda: (numpy.matmul(a, a, out=out)[0, 0], count(python))


def decoded_dataset():
    import torch

    packed = zlib.compress(bytes(range(256)) * 200)

    class Decoded(torch.utils.data.Dataset):
        def __len__(self):
            return 1000

        def __getitem__(self, index):
            pixels = [byte / 255 for byte in zlib.decompress(packed)[:20_000]]
            return torch.tensor(pixels[:256]), index % 10

    layers = [torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 10)]
    return {"model": torch.nn.Sequential(*layers), "dataset": Decoded(), "batch_size": 8}


def torch_matmul(threads=None, cpus=None, size=512, nap=0):
    import torch

    if cpus:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cpus])
    if threads:
        torch.set_num_threads(threads * os.cpu_count() if threads > 1 else 1)
    a, out = torch.randn(size, size), torch.empty(size, size)

    def step():
        torch.mm(a, a, out=out)
        if nap:
            time.sleep(nap)

    return step


def large_temporaries():
    import numpy

    a = numpy.ones(400_000)
    return lambda: sum(part[0] for part in [a + shift for shift in range(8)])


def hashing():
    data = bytes(2**20)
    return lambda: hashlib.sha256(data).digest()


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        list(workers.map(lambda _, step=hashing(): step(), range(400)))  # noqa: B008
