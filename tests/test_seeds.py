"""The luck of a launch is shared within a round, and drawn afresh for the next."""

import json
import os
import subprocess
import sys

import pytest

from corewise.config.cells import with_settings
from corewise.measure.round import Supervisor, round_seed
from corewise.measure.target import Comparison
from corewise.records.orders import Order
from corewise.system.machine import read_host
from corewise.targets import target_of
from corewise.worker import cores
from made_up import cell, work

GAPS = """
import ctypes, random

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_size_t
libc.free.argtypes = [ctypes.c_size_t]

def litter(history):
    draw = random.Random(history)
    taken = [libc.malloc(draw.randrange(20, 9000)) for _ in range(history)]
    for address in draw.sample(taken, history // 2):
        libc.free(address)

def places():
    first = libc.malloc(3000)
    return [libc.malloc(size) - first for size in (40, 700, 1500, 5000, 30000)]
"""


def run(lines):
    script = f"{GAPS}\nfrom corewise.worker.heap import shuffle\n{lines}"
    return json.loads(subprocess.check_output([sys.executable, "-c", script]))


def test_the_seed_and_not_the_past_decides_where_allocations_land():
    def places(history, seed):
        return run(f"litter({history}); shuffle({seed}); print(places())")

    assert places(10, 1) == places(300, 1) != places(10, 2)


def test_a_large_gap_that_the_workload_left_is_still_there():
    assert run(
        "blocks = [libc.malloc(100_000) for _ in range(100)]\n"
        "for block in blocks[:-1]: libc.free(block)\n"
        "shuffle(1)\n"
        "print(int(libc.malloc(5_000_000) < blocks[-1]))"
    )


def test_cells_share_a_rounds_luck_but_later_rounds_and_confirmation_do_not():
    def seed(of, stage, number):
        return round_seed(work(), Order(of, stage, 5), number)

    threads = cell("intra_op", 2)
    assert seed(threads, "tune", 1) == seed(cell("default"), "matrix", 1)
    assert len({seed(threads, stage, n) for stage in ("tune", "confirm") for n in (1, 2)}) == 4


def test_both_sides_of_a_real_round_get_the_same_heap_and_hashes(project):
    project.write(
        "w.py",
        GAPS
        + """
def build(history=10):
    litter(history)
    return lambda: [*places()[:1], hash("text") % 1000]
""",
    )
    [(plan, _)] = project.plan({"use": "w.py:build", "steps": 1}, seconds=1e-6)
    order = Order(with_settings(plan.serial, params={"history": 300}), "tune", 1)
    [found] = Supervisor([Comparison.of(target_of(plan), order)], 1, read_host()).measure()
    assert found.output_error == 0


def test_a_heap_may_be_each_sides_own_or_left_alone():
    def seeds(heap):
        order = Order(cell("default"), "matrix", 5)
        return {round_seed(work(heap=heap), order, 1, is_baseline) for is_baseline in (False, True)}

    assert (len(seeds("shared")), len(seeds("independent")), seeds("off")) == (1, 2, {None})


@pytest.mark.usefixtures("real_writes")
def test_neither_side_is_always_the_last_to_warm_up(project):
    project.write(
        "w.py",
        """
        import time
        def build(name="baseline"):
            steps = []
            def step():
                steps.append(time.sleep(0.002))
                if len(steps) == 6:  # past those of the build
                    print(name, file=open("warm", "a"), flush=True)
            return step
        """,
    )
    [(plan, _)] = project.plan({"use": "w.py:build"})
    order = Order(with_settings(plan.serial, params={"name": "cell"}), "matrix", 2)
    (project.folder / "warm").unlink(missing_ok=True)
    for number in (1, 2):
        Supervisor([Comparison.of(target_of(plan), order)], number, read_host()).measure()
    assert (project.folder / "warm").read_text().split() == ["baseline", "cell", "cell", "baseline"]


def test_a_thread_that_was_moved_is_free_to_leave_again():
    allowed = os.sched_getaffinity(0)
    reached = set()
    for core in [*allowed] * 20:  # on a busy machine the kernel may move it on at once
        cores.move_to(core)
        reached.add(cores.current())
    assert len(reached) >= min(2, len(allowed))
    assert os.sched_getaffinity(0) == allowed


@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_both_copies_of_a_script_get_the_same_heap_at_their_models_first_call(project):
    project.write(
        "train.py",
        GAPS
        + """
import os, time, torch

class Model(torch.nn.Linear):
    def forward(self, x):
        if not hasattr(self, "seen"):
            self.seen = places()
            print(self.seen[2:], file=open("places", "a"))
        return super().forward(x)

model = Model(1, 1)
litter(os.getpid() % 300)
while True:
    time.sleep(0.01)
    model(torch.ones(1)).backward()
""",
    )
    both = {"command": "python train.py", "stop_after": "auto", "inspect": "only"}
    _, (plan, _) = project.plan({"name": "a", **both}, {"name": "b", "against": "a", **both})
    (project.folder / "places").unlink()
    assert project.measure(plan, plan.default, "compare").status == "ok"
    first, second = (project.folder / "places").read_text().splitlines()[:2]
    assert first == second
