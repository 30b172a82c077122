"""The tuner's choice against the best of an exhaustive grid, head to head in fresh rounds."""

import os

from corewise.analyse import ranking
from corewise.records.orders import Order
from corewise.report import words
from corewise.report.answer import answer_for
from harness import ROOT, Run, header, measure, options, planned, row

CORES = len(os.sched_getaffinity(0))
MODES = ["intra_op", "threading", "multiprocessing"]
ALLOCATORS = ["default", "retain", "jemalloc", "tcmalloc"]
GRIDS = {
    "cnn inference": (
        {"use": "torch_inference"},
        {
            "threads": [CORES],
            "settings": {
                "allocator": ALLOCATORS,
                "channels_last": [False, True],
                "wait_policy": ["default", "passive"],
            },
        },
    ),
    "NumPy spectrogram": (
        {"use": f"{ROOT}/examples/numpy/preprocess.py:spectrogram"},
        {
            "threads": [1, CORES, 2 * CORES],
            "settings": {"allocator": ALLOCATORS, "pin": [False, True]},
        },
    ),
}


def jobs(study):
    return sum(len(outcome.rounds) for outcome in study.outcomes)


def main():
    given = options(__doc__, rounds=3, seconds=0.2, budget=120, tuner_rounds=3, only="")
    top = {"rounds": given.rounds, "seconds": given.seconds}
    header("workload", "the grid's best", "jobs", "the tuner's choice", "jobs", "tuner ÷ grid")
    for name, (workload, grid) in GRIDS.items():
        if given.only not in name:
            continue
        folder = given.folder / name.replace(" ", "-")
        tuning = {**workload, "modes": [], "tune": {"budget": given.budget}}
        tuner_top = {**top, "rounds": given.tuner_rounds}
        [tuned] = Run(folder / "tuned", [tuning], **tuner_top).finish().studies()
        [full] = (
            Run(folder / "grid", [{**workload, **grid, "modes": MODES}], **top).finish().studies()
        )
        best = max(ranking.candidates(full), key=lambda candidate: candidate.score.value).cell
        choice = answer_for(tuned).best
        chosen = choice.outcome.cell if choice else tuned.work.default
        work = planned(folder / "duel", workload)
        duel = measure(work, Order(chosen, "tune", 6, leader=best))
        row(
            name,
            words.label(best, work),
            jobs(full),
            words.label(chosen, work),
            jobs(tuned),
            duel.ratio,
        )


if __name__ == "__main__":
    main()
