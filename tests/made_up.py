"""Machines, works and rounds that never ran, for testing the pure parts."""

from dataclasses import replace

from corewise.analyse.study import Outcome, Study
from corewise.config.cells import make_cell
from corewise.records.counters import Counters
from corewise.records.machine import Machine
from corewise.records.orders import Order
from corewise.records.rounds import ReadBack, Round, SideRecord, Turn
from corewise.records.work import Interpreter, Profile, Work
from corewise.targets import target_of

JITTER = (1.0, 1.01, 0.99, 1.005, 0.995)


def machine(cores=4, **more):
    return Machine(
        **{"model": "Made-up", "online_cpus": cores, "cpus": cores, "physical_cores": cores, **more}
    )


def work(shape="inputs", profile=None, **more):
    profile = profile or Profile(shape, has_model=shape != "steps", preload=["torch"])
    given = {"name": "w", "params": "{}", "use": "w.py:build", "command": None, **more}
    given.setdefault("today", make_cell("", "default"))
    return Work(interpreters={"": Interpreter("python", "", profile)}, **given)


def cell(mode, threads=0, **settings):
    return make_cell("", mode, threads, **settings)


def side(rate, busy=1.0, latency=None, loss=None, **more):
    steps = 100
    turn = Turn(1, 1.8e9, steps, steps, steps / rate, busy * steps / rate, None, loss, steps)
    more = {"startup_s": 1.0, "memory_mb": 100.0, "read_back": ReadBack("3.11.7", gil=True), **more}
    counters = more.pop("counters", Counters(turn.wall_s, turn.cpu_s, cpus=0))
    return SideRecord([turn], counters, latencies_s=[latency or 1 / rate] * 30, **more)


def rounds(ratio, count=5, on=None, error=0.0, jitter=JITTER, baseline=None, **own):
    return [
        Round(
            number + 1,
            on or machine(),
            "ok",
            baseline=side(100, **(baseline or {})),
            cell=side(100 * ratio * jitter[number % len(jitter)], **own),
            output_error=error,
            elapsed_s=3.0,
        )
        for number in range(count)
    ]


def outcome(of, ratio, stage="matrix", **more):
    measured = rounds(ratio, **more)
    return Outcome(Order(of, stage, len(measured)), measured)


def study(*outcomes, of=None, **changes):
    return Study(
        target_of(replace(of or work(), **changes)), outcomes[0].rounds[0].machine, outcomes
    )
