"""What an unmodified script costs to time and to tune, and how true its figures are."""

import json
import shlex
import signal
import statistics
import subprocess
import sys
import time

from corewise.analyse.intervals import Estimate
from corewise.report.answer import answer_for
from harness import ROOT, WORKLOADS, Run, header, options, row
from speed import BUDGET_S, cells_tried, checked_out, in_short

SLOW_START = WORKLOADS / "slow_start.py"
ROUNDS = 5
# What the earlier commit's README gives.
STOP_AFTER_S = 20
CALIBRATIONS = 2
# As Docker does by default. The script then runs in a copy of its project.
REFUSE_NAMESPACES = [
    *("unshare", "--map-root-user", "sh", "-ec"),
    *('echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"', "-"),
    *("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"),
]


def slow_start():
    """The command, with the flags that make it start in 5 s and step in 100 ms today."""
    flags = []
    for _ in range(CALIBRATIONS):
        printed = subprocess.check_output([sys.executable, SLOW_START, "--calibrate", *flags])
        flags = printed.decode().split()
    return [sys.executable, str(SLOW_START), *flags]


def tuned(folder, command, *flags, prefix=()):
    run = Run(folder, [])
    run.command = [*prefix, sys.executable, "-m", "corewise"]
    [study] = run.finish("tune", *flags, "--", *command).studies()
    return run, study


def budget(given):
    header(
        "writes", "start-up", "step", f"time, of {BUDGET_S} s", "trials", "final rounds", "answer"
    )
    for name, prefix in (("private", ()), ("copy", REFUSE_NAMESPACES)):
        flags = "--budget", str(BUDGET_S)
        run, study = tuned(given.folder / f"budget-{name}", slow_start(), *flags, prefix=prefix)
        profile = study.work.profile
        finals = max((len(outcome.rounds) for outcome in study.stage("confirm")), default=0)
        pace = f"{profile.startup_s:.1f} s", f"{profile.step_s * 1000:.0f} ms"
        row(name, *pace, f"{run.seconds:.0f} s", cells_tried(study), finals, in_short(study))


def against_itself(folder, checkout, command, stop_after):
    """On one thread, `default` equals its baseline. The run is stopped once that is measured."""
    workload = {"command": shlex.join(command), "stop_after": stop_after, "modes": []}
    top = {"rounds": ROUNDS} | ({"writes": "private"} if stop_after == "auto" else {})
    run = Run(folder, [{**workload, "env": {"OMP_NUM_THREADS": 1}}], checkout, **top)
    began, process = time.monotonic(), run.start()
    while len(paths := list(run.results.glob("rounds/*/[0-9].json"))) < ROUNDS:
        if process.poll() is not None:
            sys.exit((folder / "output.txt").read_text())
        time.sleep(0.2)
    seconds = time.monotonic() - began
    process.send_signal(signal.SIGTERM)
    process.wait()

    def rate(side):
        return sum(t["items"] for t in side["turns"]) / sum(t["wall_s"] for t in side["turns"])

    rounds = [json.loads(path.read_text())["round"] for path in paths]
    return Estimate.of([rate(one["cell"]) / rate(one["baseline"]) for one in rounds]), seconds


def itself(given):
    header("run by", "tries", "median error", "worst error", "intervals that hold 1", "median time")
    command, then = slow_start(), checked_out(given.against, given.folder / "then")
    sides = (given.against, then, STOP_AFTER_S, given.old_tries), ("now", ROOT, "auto", given.tries)
    for name, checkout, stop_after, tries in sides:
        found = [
            against_itself(given.folder / f"itself-{name}-{at}", checkout, command, stop_after)
            for at in range(tries)
        ]
        errors = [abs(ratio.value - 1) for ratio, _ in found]
        held = sum(ratio.low <= 1 <= ratio.high for ratio, _ in found)
        seconds = statistics.median(seconds for _, seconds in found)
        figures = f"{statistics.median(errors):.1%}", f"{max(errors):.1%}"
        row(name, tries, *figures, held, f"{seconds:.0f} s")


def others(given):
    header("script", "a step is", "budget", "time", "trials", "steps/s today", "answer")
    for at, script in enumerate(filter(None, given.scripts.split(","))):
        run, study = tuned(given.folder / f"script-{at}", [sys.executable, script])
        work, today = study.work, study.default.own
        kind = work.profile.steps.kind if work.profile.steps else "the whole run"
        times = f"{work.goal.budget_s:.0f} s", f"{run.seconds:.0f} s"
        rate = f"{today.rate.value / today.items_per_step:.3g}"
        answer = in_short(study) if answer_for(study).best else answer_for(study).headline
        row(script.rpartition("/")[2], kind, *times, cells_tried(study), rate, answer)


def main():
    examples = ("trainer/finetune.py", "lightning/fit.py", "embedding/embed.py")
    given = options(
        __doc__ + " --scripts are absolute paths, with commas between them.",
        against="79a9b25",
        parts="budget,itself,others",
        tries=5,
        old_tries=1,
        scripts=",".join(str(ROOT / "examples" / name) for name in examples),
    )
    for part in (budget, itself, others):
        if part.__name__ in given.parts:
            part(given)


if __name__ == "__main__":
    main()
