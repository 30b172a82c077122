"""What a job costs beyond its turns, and what Snakemake and the supervisor use during one."""

import itertools
import statistics
import sys
import time

import psutil

from corewise.system.counters import cpu_clock_s
from harness import WORKLOADS, Run, header, options, row

# Other variables would each need an importer of their own.
NINE_ALIKE = [{"history": number} for number in range(9)]


def beyond_the_turns(folder, work):
    """The median from one job's end to the next one's, less the turns with their lead-ins."""
    workload = {"use": f"{WORKLOADS}/known.py:build", "params": {"work": work}}
    run = Run(
        folder,
        [{**workload, "modes": ["serial"], "settings": {"params": NINE_ALIKE}}],
        rounds=1,
    ).finish()
    [study] = run.studies()
    jobs = sorted(
        ((run.results / f"rounds/{o.order.id}/1.json").stat().st_mtime, at)
        for at, o in enumerate(study.outcomes)
    )
    extras = []
    for (before, _), (after, at) in itertools.pairwise(jobs):
        outcome = study.outcomes[at]
        turns_s = sum(side.records[0].counters.window_s for side in (outcome.own, outcome.baseline))
        extras.append(after - before - turns_s)
    return statistics.median(extras)


def share_during_a_turn(folder, jobs):
    """After `jobs` quick jobs comes a second round of `slow`, whose turns last four seconds."""
    quick = {
        "use": "cpu_loop",
        "modes": ["threading"],
        "threads": [1],
        "rounds": 1,
        "seconds": 0.002,
    }
    quick |= {"settings": {"env": [{"N": n} for n in range(jobs)]}, "params": {"iterations": 1000}}
    slow = {
        "name": "slow",
        "use": "sleep_loop",
        "params": {"delay": 4},
        "steps": 1,
        "modes": [],
        "rounds": 2,
    }
    run = Run(folder, [quick, slow])
    snakemake = psutil.Process(run.start().pid)
    while len(list(run.results.glob("rounds/*/1.json"))) < jobs + 2:
        time.sleep(0.25)
    time.sleep(5.5)  # the untimed first step, and into the first turn
    ours = [snakemake, *snakemake.children()]
    before = [cpu_clock_s(process.pid) for process in ours]
    time.sleep(2)
    after = [cpu_clock_s(process.pid) for process in ours]
    snakemake.terminate()
    snakemake.wait()
    if len(ours) < 2 or not all(before + after):
        sys.exit("Snakemake and a supervisor were not both there to be read.")
    return (sum(after) - sum(before)) / 2


def main():
    given = options(__doc__, jobs=500)
    header("what", "figure")
    row(
        "a pure-Python job, beyond its turns",
        f"{beyond_the_turns(given.folder / 'loop', 'loop'):.2f} s",
    )
    torch_s = beyond_the_turns(given.folder / "torch", "cnn1")
    row("a forked torch job, beyond its turns", f"{torch_s:.2f} s")
    share = share_during_a_turn(given.folder / "many", given.jobs)
    row(
        f"Snakemake and the supervisor during a turn, after {given.jobs} jobs",
        f"{share:.2%} of a core",
    )


if __name__ == "__main__":
    main()
