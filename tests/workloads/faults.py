"""Ways for a workload to go wrong. Each spares the main process, and so the serial baseline."""

import ctypes
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time


def _raise():
    print("about to fail with", os.environ.get("MY_TOKEN"), dict(os.environ), flush=True)
    raise RuntimeError("<b>bad</b> batch")


def _run_out_of_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    return bytearray(2**31)


FAULTS = {
    "raise": _raise,
    "segfault": lambda: ctypes.string_at(0),
    "hang": lambda: time.sleep(600),
    "memory_error": _run_out_of_memory,
    "oom_kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "stdin": lambda: input(),
    "exit": lambda: sys.exit(3),
}


def in_workers(fault):
    def step():
        if multiprocessing.parent_process() and not os.path.exists("mended"):
            FAULTS[fault]()

    return step


def always(fault):
    return FAULTS[fault]


def leaves_a_daemon():
    subprocess.run("setsid sleep 600 &", shell=True, check=True)
    return lambda: None


def floods_the_log():
    print("x" * 5_000_000)
    return lambda: print("y" * 1000)


def holds_shared_memory(name):
    from multiprocessing import shared_memory

    block = shared_memory.SharedMemory(f"{name}-{os.getpid()}", create=True, size=1024)

    def step():
        if multiprocessing.parent_process() and not os.path.exists("mended"):
            open("stepping", "w").close()
            time.sleep(600)
        return block.size

    return step


def loses_a_rank():
    import torch

    def loss(output, target):
        if torch.distributed.is_initialized() and torch.distributed.get_rank() == 1:
            os._exit(7)
        return output.sum()

    return {
        "model": torch.nn.Linear(2, 1),
        "dataset": torch.utils.data.TensorDataset(torch.ones(8, 2), torch.ones(8)),
        "batch_size": 4,
        "optimizer": lambda parameters: torch.optim.SGD(parameters, lr=0.01),
        "loss": loss,
    }
