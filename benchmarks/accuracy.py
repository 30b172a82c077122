"""corewise beside pyperf and torch.utils.benchmark, on identical work and on a planted 10%.

Each peer times the work three times, as A, A again and A + 10%, which gives both comparisons.
"""

import contextlib
import math
import multiprocessing
import statistics
import subprocess
import sys
import time
from dataclasses import replace

import pyperf
from scipy import stats

from corewise.analyse.intervals import Estimate
from corewise.config.cells import with_settings
from corewise.records.orders import Order
from corewise.workflow import plan_file, store
from corewise.workflow.folders import Folders
from corewise.workflow.reading import load_studies
from harness import WORKLOADS, Run, header, options, planned, row

WORKS = ("loop", "cnn1", "cnn2")
PLANTED = 0.1


def ratio_of_samples(first, second):
    """Welch's 95% interval on the logarithms of a peer's own samples."""
    logs = [list(map(math.log, times)) for times in (first, second)]
    low, high = stats.ttest_ind(*logs, equal_var=False).confidence_interval()
    return Estimate(math.exp((low + high) / 2), math.exp(low), math.exp(high))


def by_pyperf(folder, work, extra):
    """Its defaults: 20 processes of 3 values each."""
    output = folder / f"pyperf-{time.monotonic_ns()}.json"
    command = [sys.executable, WORKLOADS / "known.py", work, str(extra), "--quiet", "-o", output]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return pyperf.Benchmark.load(str(output)).get_values()


def _autorange(work, extra):
    from torch.utils.benchmark import Timer

    from workloads.known import build

    timer = Timer("step()", globals={"step": build(work, extra)}, num_threads=1 + (work == "cnn2"))
    return timer.blocked_autorange(min_run_time=2).times


def peer_trial(folder, work, tool):
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # torch's Timer: one process for all
        began = time.monotonic()
        base, same, slower = (
            by_pyperf(folder, work, extra)
            if tool == "pyperf"
            else pool.apply(_autorange, (work, extra))
            for extra in (0.0, 0.0, PLANTED)
        )
    return (
        ratio_of_samples(base, same),
        ratio_of_samples(base, slower),
        (time.monotonic() - began) * 2 / 3,
    )


def corewise_trial(folder, work, number):
    """Both comparisons as real Snakemake jobs with the default settings; its start-up counts too.

    They are ordered as probes, because a matrix compares with one thread and `cnn2` has two.
    """
    workload = {"use": f"{WORKLOADS}/known.py:build", "params": {"work": work}}
    plan, run = planned(folder, workload), Run(folder, [workload])
    folders, trials = Folders(run.results), []
    for extra in (0.0, PLANTED):
        own = replace(plan, name=f"{number} {extra}")  # the name seeds the luck of the rounds
        order = Order(
            with_settings(own.default, params={"extra": extra}), "probe", own.rounds
        ).placed(own)
        with contextlib.chdir(folder):
            store.write_order_file(folders, own, order)
        trials.append((own, [order]))
    run.finish(*(str(path.relative_to(folder)) for path in plan_file.round_paths(trials, folders)))
    same, slower = (load_studies(folders, *trial)[0].outcomes[0].ratio for trial in trials)
    return same, slower, run.seconds / 2


def describe(trials):
    same, slower, seconds = zip(*trials, strict=True)
    held = sum(e.low <= 1 <= e.high for e in same) + sum(
        e.low <= 1 / (1 + PLANTED) <= e.high for e in slower
    )
    return (
        f"{statistics.median(abs(e.value - 1) for e in same):.1%}",
        f"{held} of {2 * len(trials)}",
        f"{sum(e.above(1) or e.below(1) for e in same)} of {len(trials)}",
        f"{sum(e.below(1) for e in slower)} of {len(trials)}",
        f"{statistics.fmean(seconds):.0f}",
    )


def main():
    given = options(__doc__, tries=7, pyperf_every=4)
    given.folder.mkdir(parents=True, exist_ok=True)
    found = {}
    for number in range(given.tries):
        for work in WORKS:
            trials = {"corewise": corewise_trial(given.folder / work, work, number)}
            for tool in ("torch.utils.benchmark", "pyperf")[
                : 1 + (number % given.pyperf_every == 0)
            ]:
                trials[tool] = peer_trial(given.folder, work, tool)
            for tool, trial in trials.items():
                found.setdefault(tool, {}).setdefault(work, []).append(trial)
                print(tool, work, *trial, file=sys.stderr, flush=True)
    header(
        "tool",
        "work",
        "median error on identical work",
        "intervals that hold the truth",
        "false differences",
        "10% found",
        "seconds a comparison",
    )
    for tool, by_work in found.items():
        for work, trials in by_work.items():
            row(tool, work, *describe(trials))
        row(f"**{tool}**", "all", *describe([trial for each in by_work.values() for trial in each]))


if __name__ == "__main__":
    main()
