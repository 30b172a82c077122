"""Every kind of fix, pasted into a shell and a plain script that cannot import corewise."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from corewise.advise.fix import make_fix
from corewise.records.rounds import ReadBack
from corewise.records.work import Profile
from corewise.system.machine import read_host
from corewise.targets import target_of
from made_up import cell, outcome, work

WORKLOAD = """
import asyncio, os, sys, threading
sys.modules["corewise"] = None

def note(**facts):
    facts.update(pid=os.getpid(), thread=threading.get_ident(), cpus=len(os.sched_getaffinity(0)))
    facts.update(interval=round(sys.getswitchinterval(), 3))
    facts.update(tcmalloc="tcmalloc" in open("/proc/self/maps").read())
    for name in ("OMP_WAIT_POLICY", "OMP_PROC_BIND", "MALLOC_TRIM_THRESHOLD_", "FLAG"):
        facts[name] = os.environ.get(name)
    with open("seen", "a") as file:
        file.write("".join(f"{key}={value}\\n" for key, value in facts.items()))

def steps(n_jobs=1):
    async def async_step():
        note(task=id(asyncio.current_task()))
        await asyncio.sleep(0)
    return {"step": lambda: note(n_jobs=n_jobs), "async_step": async_step}

def inputs():
    import torch

    def look(x):
        flushed = torch.tensor([1e-39]).mul(0.5).item() == 0
        ranks = torch.distributed.is_initialized() and torch.distributed.get_world_size()
        note(threads=torch.get_num_threads(), inter_op=torch.get_num_interop_threads(),
             flushed=flushed, batch=len(x), ranks=ranks,
             nhwc=x.is_contiguous(memory_format=torch.channels_last), dtype=x.dtype,
             shared=model.conv.weight.is_shared(), head=type(model.head).__module__.split(".")[1])

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.head = torch.nn.Conv2d(3, 2, 3), torch.nn.Linear(8, 2)
        def forward(self, x):
            x = self.conv(x)
            if not torch.compiler.is_compiling():
                look(x)
            return self.head(x.flatten(1))

    torch.set_num_threads(1)
    model = Model()
    return {"model": model, "inputs": torch.randn(4, 3, 4, 4)}

def training():
    import torch

    class Data(torch.utils.data.Dataset):
        def __len__(self):
            return 16
        def __getitem__(self, index):
            note(loader=getattr(torch.utils.data.get_worker_info(), "num_workers", 0))
            return torch.randn(3, 4, 4), index % 2

    return {"model": inputs()["model"], "dataset": Data(), "batch_size": 4,
            "loss": torch.nn.CrossEntropyLoss(),
            "optimizer": lambda parameters: torch.optim.SGD(parameters, lr=0.1)}
"""


def delivered(planned, found):
    target = target_of(planned)
    return target.deliver(make_fix(target, read_host().machine, found))


def paste_and_run(project, shape, of, script=None, workload=WORKLOAD, **measured):
    """Returns what the workload saw, as a set of `fact=value`."""
    project.write("w.py", workload)
    profile = Profile(shape, preload=[] if shape == "steps" else ["torch"])
    planned = work(profile=profile, use=f"w.py:{shape}", variables={"OMP_PROC_BIND": "false"})
    found = outcome(of, 2.0, "confirm", **measured)
    delivery = delivered(planned, found)
    shell, _, lines = delivery.paste.partition("\n\n")
    project.write("plain.py", script.format(lines=lines) if script else delivery.script)
    command = f"export OMP_PROC_BIND=false\n{shell}\n{sys.executable} plain.py 3"
    output = project.run(command=["sh", "-ec", command])
    assert script or float(output.split()[-2]) > 0
    (project.folder / "seen").touch()
    return set((project.folder / "seen").read_text().splitlines())


def distinct(seen, fact):
    return sum(line.startswith(f"{fact}=") for line in seen)


def test_variables_params_and_threads(project):
    settings = {"env": {"FLAG": "it's $x"}, "params": {"n_jobs": 4}, "switch_interval": 0.02}
    seen = paste_and_run(
        project,
        "steps",
        cell("threading", 3, allocator="retain", wait_policy="passive", **settings),
    )
    assert {"FLAG=it's $x", "n_jobs=4", "interval=0.02", "OMP_PROC_BIND=None"} <= seen
    assert {"OMP_WAIT_POLICY=PASSIVE", "MALLOC_TRIM_THRESHOLD_=1073741824"} <= seen
    assert (distinct(seen, "pid"), distinct(seen, "thread")) == (1, 3)


def test_asyncio(project):
    assert distinct(paste_and_run(project, "steps", cell("asyncio", 3)), "task") >= 3


def test_pinned_processes_with_a_preloaded_allocator(project):
    if "tcmalloc" not in read_host().machine.allocators:
        pytest.skip("tcmalloc is not installed")
    of = cell("multiprocessing", 2, pin=True, allocator="tcmalloc", start_method="spawn")
    seen = paste_and_run(project, "steps", of, masks=[read_host().cores[0].cpus[:1]] * 2)
    assert (project.folder / "seen").read_text().count("pid=") == 2 * (2 + 3)  # warm-up and steps
    assert {"cpus=1", "tcmalloc=True"} <= seen and distinct(seen, "pid") == 2


def test_a_command_is_handed_back_with_its_variables(project):
    planned = replace(work("command"), use=None, command='echo "$OMP_NUM_THREADS" ok')
    found = outcome(
        cell("intra_op", 3, pin=True), 2.0, "confirm", masks=[read_host().cores[0].cpus]
    )
    text = delivered(planned, found).paste
    assert "taskset" in text
    assert subprocess.check_output(["sh", "-ec", text], text=True) == "3 ok\n"


def test_the_short_lines_work_in_the_users_own_script(project):
    script = "import torch, w\nmodel = w.inputs()['model']\n{lines}\nmodel(torch.randn(4, 3, 4, 4))"
    of = cell("intra_op", 3, channels_last=True, precision="int8")
    seen = paste_and_run(project, "inputs", of, script, read_back=ReadBack(overrides=["torch"]))
    assert {"threads=3", "nhwc=True", "head=ao"} <= seen


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "of", "expected"),
    [
        (
            "inputs",
            cell(
                "multiprocessing", 2, precision="bfloat16", flush_denormal=True, inter_op_threads=3
            ),
            {"dtype=torch.bfloat16", "flushed=True", "inter_op=3"},
        ),
        ("training", cell("dataloader", 2), {"loader=2", "batch=4"}),
        ("training", cell("ddp", 2), {"ranks=2", "batch=2"}),
        ("training", cell("hogwild", 2), {"shared=True", "batch=4"}),
    ],
    ids=["bfloat16", "dataloader", "ddp", "hogwild"],
)
def test_torch_modes_and_settings(project, shape, of, expected):
    assert expected <= paste_and_run(project, shape, of)


@pytest.mark.slow
def test_compile(project):
    assert paste_and_run(project, "inputs", cell("serial", compile=True)) == set()  # never eager


BOUND = """
import os, sys, threading, time
sys.modules["corewise"] = sys.modules["threadpoolctl"] = None
assert "torch" not in sys.modules
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
helper = threading.Thread(target=time.sleep, args=(600,), daemon=True)
helper.start()

def note():
    import ctypes
    [path] = {line.split()[-1] for line in open("/proc/self/maps") if "openblas" in line}
    threads = ctypes.CDLL(path).scipy_openblas_get_num_threads64_()
    with open("seen", "a") as file:
        print(f"blas={threads}\\nhelper={len(os.sched_getaffinity(helper.native_id))}", file=file)

def steps():
    return note

def inputs():
    import torch
    return {"model": lambda _: note(), "inputs": torch.ones(1)}
"""


@pytest.mark.parametrize(
    ("shape", "script"),
    [("inputs", None), ("steps", "import w\n{lines}\nw.note()")],
    ids=["script", "lines"],
)
def test_a_workload_that_sets_its_own_threads_and_mask_is_overruled_as_it_was_when_measured(
    project, shape, script
):
    overruled = ReadBack(pools={"openblas": 3}, overrides=["affinity", "openblas"])
    seen = paste_and_run(project, shape, cell("intra_op", 3), script, BOUND, read_back=overruled)
    assert seen == {"blas=3", f"helper={len(os.sched_getaffinity(0))}"}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs to tell apart")
@pytest.mark.slow
def test_loader_workers_are_pinned_to_their_own_cpus(project):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    workload = WORKLOAD.replace("note(loader=", "note(loader_on=os.sched_getaffinity(0), loader=")
    of = cell("dataloader", 1, pin=True)
    seen = paste_and_run(project, "training", of, None, workload, masks=[[first], [second]])
    assert {line for line in seen if "loader_on" in line} == {f"loader_on={{{second}}}"}


def test_the_loaders_line_names_the_start_method_that_was_measured():
    planned, found = work("training"), outcome(cell("dataloader", 2), 2.0, "confirm")
    text = delivered(planned, found).paste
    assert "num_workers=2, persistent_workers=True, multiprocessing_context='fork')" in text
