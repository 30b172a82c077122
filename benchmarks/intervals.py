"""Whether `rounds: auto` tells the truth, what the seeded heap is worth, and a small gain's proof.

Unlike sides have different pasts, and one does the work twice in a step, so the truth is one half.
"""

import contextlib
import itertools
import statistics
import sys
from dataclasses import replace

from corewise.analyse.study import Outcome
from corewise.config.cells import with_settings
from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison
from corewise.processes.fork_servers import OwnForkServers
from corewise.records.orders import Order
from corewise.system.machine import read_host
from corewise.targets import target_of
from corewise.tune.looks import next_look
from harness import WORKLOADS, Run, header, options, planned, row

USE = f"{WORKLOADS}/known.py:build"
WORKS = ("loop", "cnn1")
PLANTED, MARGIN = 0.07, 0.03
# With one thread or page faults, the CNN has a larger gain, which would rightly win.
RETAIN = {"MALLOC_TRIM_THRESHOLD_": 1 << 30, "MALLOC_MMAP_MAX_": 0}
OTHERWISE_HEALTHY = {
    "loop": {"modes": ["serial"]},
    "cnn2": {"modes": ["intra_op"], "threads": [2], "env": RETAIN},
}


def sides(kind, number):
    """The cell's params, and its true ratio."""
    return {
        "identical": ({}, 1.0),
        "10% slower": ({"extra": 0.1}, 1 / 1.1),
        "unlike": ({"passes": 2, "history": 100 + 37 * number}, 0.5),
    }[kind]


def matrix_cell(given, work, kind, number, **top):
    """Measured and stopped as a run would do it, but without the rest of the run."""
    params, truth = sides(kind, number)
    # The name seeds the luck of the rounds.
    workload = {"name": f"{kind} {number}", "use": USE, "params": {"work": work}}
    plan = planned(given.folder / work, workload, seconds=given.seconds, **top)
    cell = with_settings(plan.serial, params=params)
    order, rounds = Order(cell, "matrix", plan.rounds, has_looks=plan.auto_rounds), []
    with contextlib.closing(OwnForkServers()) as fork_servers:
        while len(rounds) < order.rounds:
            comparisons, cache = [Comparison.of(target_of(plan), order)], given.folder / "cache"
            supervisor = Supervisor(comparisons, len(rounds) + 1, read_host(), cache, fork_servers)
            rounds += supervisor.measure()
            if len(rounds) == order.rounds:
                order = replace(
                    order, rounds=next_look(Outcome(order, rounds), plan) or len(rounds)
                )
    outcome = Outcome(order, rounds)
    if not outcome.ok:
        sys.exit(outcome.failure.reason)
    print(work, kind, top, outcome.ratio, len(rounds), file=sys.stderr, flush=True)
    return outcome, truth


COLUMNS = ("hold the truth", "median error", "worst error", "median half-width", "median rounds")


def describe(found):
    errors = [abs(outcome.ratio.value / truth - 1) for outcome, truth in found]
    ratios = [outcome.ratio for outcome, _ in found]
    held = sum(outcome.ratio.low <= truth <= outcome.ratio.high for outcome, truth in found)
    return (
        f"{held} of {len(found)}",
        f"{statistics.median(errors):.1%}",
        f"{max(errors):.1%}",
        f"{statistics.median(ratio.high / ratio.value - 1 for ratio in ratios):.1%}",
        f"{statistics.median(len(outcome.rounds) for outcome, _ in found):.0f}",
    )


def coverage(given):
    cases = list(itertools.product(WORKS, ("identical", "10% slower", "unlike", "unlike")))
    found = {}
    for number, case in zip(range(given.intervals), itertools.cycle(cases)):
        found.setdefault(case, []).append(matrix_cell(given, *case, number, rounds="auto"))
    header("work", "sides", *COLUMNS)
    for case, outcomes in found.items():
        row(*case, *describe(outcomes))
    row("**all**", "", *describe([each for outcomes in found.values() for each in outcomes]))


def heaps(given):
    found = {}
    for number, heap in itertools.product(
        range(given.heap_tries), ("shared", "independent", "off")
    ):
        found.setdefault(heap, []).append(matrix_cell(given, "cnn1", "unlike", number, heap=heap))
    header("heap", *COLUMNS)
    for heap, outcomes in found.items():
        row(heap, *describe(outcomes))


def planted(given):
    """Whole runs, in which today's step is the slower one."""
    header("work", "recommended", "final rounds", "time")
    proven = 0
    for number, work in zip(range(given.tries), itertools.cycle(OTHERWISE_HEALTHY)):
        workload = {"name": f"try {number}", "use": USE, **OTHERWISE_HEALTHY[work]}
        workload["params"] = {"work": work, "extra": PLANTED}
        workload["settings"] = {"params": {"extra": 0}}
        top = {"rounds": 4, "margin": MARGIN, "seconds": given.seconds}
        run = Run(given.folder / f"planted-{number}", [workload], **top).finish()
        [study], [entry] = run.studies(), run.advice()
        finals = [o for o in study.stage("confirm") if "params" in o.cell.settings]
        is_proven = bool(entry["best"]) and "params" in entry["best"]["settings"]
        proven += is_proven
        shown = [f"{o.ratio} in {len(o.rounds)}" for o in finals]
        row(work, "yes" if is_proven else "no", "; ".join(shown), f"{run.seconds:.0f} s")
    print(f"\nProven in {proven} of {given.tries}.")


def main():
    given = options(
        __doc__, parts="coverage,heaps,planted", intervals=40, heap_tries=8, tries=10, seconds=0.25
    )
    for part in (coverage, heaps, planted):
        if part.__name__ in given.parts:
            part(given)


if __name__ == "__main__":
    main()
