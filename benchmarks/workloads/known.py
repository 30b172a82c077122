"""Work whose true difference is known.

`extra` adds exactly that share to every step, and `passes` repeats it. `history` changes only
the past of the process, as another mode or another program would.
"""

import random
import time

from corewise.worker.workloads.loops import cpu_loop

KEPT = []


def litter(history):
    draw = random.Random(history)
    blocks = [bytearray(int(2 ** draw.uniform(9, 15))) for _ in range(history)]
    KEPT.extend(draw.sample(blocks, history // 2))


def loop():
    return cpu_loop()


def cnn(threads):
    import torch

    from corewise.worker.workloads.models import torch_inference

    torch.set_num_threads(threads)
    workload = torch_inference("cnn")
    model = workload["model"].eval()
    return torch.inference_mode()(lambda: model(workload["inputs"]))


def build(work, extra=0.0, passes=1, history=0):
    litter(history)
    step = loop() if work == "loop" else cnn(int(work[-1]))

    def padded():
        began = time.perf_counter()
        for _ in range(passes):
            step()
        until = began + (time.perf_counter() - began) * (1 + extra)
        while time.perf_counter() < until:
            pass

    return padded
