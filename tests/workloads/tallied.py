"""Workloads that write down what they really do, for comparing with what is reported."""

import asyncio
import os
import threading
import time


def note(log, text):
    with open(log, "a") as file:
        file.write(f"{os.getpid()} {threading.get_ident()} {text}\n")


def steps(log):
    def step():
        note(log, "blocking")
        time.sleep(0.001)

    async def async_step():
        note(log, "async")
        await asyncio.sleep(0.001)

    return {"step": step, "async_step": async_step, "items": 3}


def only_async():
    async def step():
        await asyncio.sleep(0.001)
        return 7

    return step


def training(log):
    """The built-in MLP, after a threaded op that would hang a forked child."""
    import torch

    from corewise.worker.workloads.models import torch_training

    torch.set_num_threads(2)
    (torch.ones(600, 600) @ torch.ones(600, 600)).exp().sum()
    workload = torch_training("mlp", 8)
    model, loss, make = workload["model"], workload["loss"], workload["optimizer"]
    sizes = []

    def noting_loss(output, target):
        sizes.append(len(target))
        return loss(output, target)

    def after_step(*_):
        note(log, sizes[-1])
        if len(sizes) == 5:
            torch.save(model.state_dict(), f"{log}.{os.getpid()}.pt")

    def optimizer(parameters):
        made = make(parameters)
        made.register_step_post_hook(after_step)
        return made

    return {**workload, "loss": noting_loss, "optimizer": optimizer}


def inference(stream=None):
    import torch

    torch.set_num_threads(2)
    (torch.ones(600, 600) @ torch.ones(600, 600)).exp().sum()

    class Model(torch.nn.Linear):
        def forward(self, x, scale=1):
            assert torch.is_inference_mode_enabled() and not self.training
            return {"scores": super().forward(x) * scale}

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            worker = torch.utils.data.get_worker_info()
            rows = range(worker.id, 64, 2) if worker and stream == "sharded" else range(64)
            return (torch.full((256,), float(row)) for row in rows)

    if stream:
        return {"model": Model(256, 256), "dataset": Stream(), "batch_size": 4}
    return {"model": Model(256, 256), "inputs": {"x": torch.randn(300, 256), "scale": 2}}
