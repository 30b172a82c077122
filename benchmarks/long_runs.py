"""Speedups from short turns, beside those of long plain runs of the same cells."""

import os
import subprocess
import sys

from corewise.advise.fix import make_fix
from corewise.analyse.intervals import Estimate
from corewise.config.cells import make_cell
from corewise.records.orders import Order
from corewise.report import words
from corewise.system.machine import read_host
from corewise.targets import target_of
from harness import ROOT, header, measure, options, planned, row

SAMPLES = f"{ROOT}/examples/slow_dataset/samples.py:build"
CASES = {
    "items that sleep 2 ms": ({"use": SAMPLES}, ["dataloader"]),
    "items in memory": ({"use": SAMPLES, "params": {"delay": 0}}, ["dataloader"]),
    "counting": ({"use": "cpu_loop"}, ["threading", "multiprocessing"]),
    "sleeping": ({"use": "sleep_loop"}, ["threading", "asyncio"]),
    "transformer inference": (
        {"use": "torch_inference", "params": {"model": "transformer", "batch_size": 8}},
        ["default", "intra_op"],
    ),
    "MLP training": ({"use": "torch_training"}, ["ddp", "hogwild"]),
}


def plain_rate(folder, work, outcome):
    """The script that corewise hands over, run for about three seconds with nothing beside it."""
    target = target_of(work)
    fix = make_fix(target, read_host().machine, outcome)
    (folder / "plain.py").write_text(target.deliver(fix).script)
    env = {name: value for name, value in {**os.environ, **fix.variables}.items() if value}
    printed = subprocess.check_output([sys.executable, "plain.py"], cwd=folder, env=env, text=True)
    return float(printed.split()[-2])


def main():
    given = options(__doc__, rounds=5, only="")
    header("workload", "cell", "short turns", "long plain runs", "they differ")
    for name, (workload, modes) in CASES.items():
        if given.only not in name:
            continue
        work = planned(given.folder, workload)
        serial = measure(work, Order(work.serial, "tune", 1))
        short = [
            measure(work, Order(make_cell("", mode, 2), "tune", given.rounds)) for mode in modes
        ]
        rates = []
        for number in range(given.rounds):
            step = -1 if number % 2 else 1
            rates.append(
                [plain_rate(given.folder, work, o) for o in [serial, *short][::step]][::step]
            )
        for at, outcome in enumerate(short, 1):
            long = Estimate.of([found[at] / found[0] for found in rates])
            differ = long.beats(outcome.ratio) or outcome.ratio.beats(long)
            gap = outcome.ratio.value / long.value - 1
            verdict = f"{gap:+.0%}, {'beyond' if differ else 'within'} the noise"
            row(name, words.label(outcome.cell, work), outcome.ratio, long, verdict)


if __name__ == "__main__":
    main()
