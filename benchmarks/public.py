"""Tunes scripts from outside the project, and checks each answer in plain runs to the last line.

--list is a YAML list. An entry has a `folder` and a `command`, and may have a `name`, and a
command `by_hand` that runs an expert's version. The plain runs write for real, so use copies.
--peers may name launcher and train-doctor, for commands of the form `PYTHON SCRIPT.py ...`.
With --repeats, each script is only tuned so often, beside a process that uses --load of a core.
"""

import contextlib
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

from corewise.analyse.intervals import Estimate
from corewise.system.machine import read_host
from harness import header, options, row, run_corewise
from peers import LAUNCHER, launcher_variables
from plain_runs import PlainRun, in_turns
from verdicts import install_doctor

NOTHING = "–"
# The least that it gives a verdict from. Its defaults take three times as long.
DOCTORS_FLAGS = ["--repeats", "4", "--steps", "20", "--seconds", "1", "--warmup-runs", "0"]
# Bursts of up to 0.1 s at random moments, as a browser has them.
BUSY = """
import random, sys, time
share = float(sys.argv[1])
while True:
    burst_s = random.uniform(0.005, 0.1)
    end = time.process_time() + burst_s
    while time.process_time() < end:
        pass
    time.sleep(random.expovariate(share / (1 - share) / burst_s))
"""


def in_launcher(folder, command, tools):
    python, *rest = shlex.split(command)
    variables = [
        f"{name}={to}" for name, to in launcher_variables(tools, read_host().machine).items()
    ]
    return shlex.join(["env", *variables, python, *LAUNCHER, "1", *rest])


def doctored(folder, command, tools):
    """It edits a copy of the script. None if it has kept no change."""
    python, script, *rest = shlex.split(command)
    text, copy = (folder / script).read_text(), folder / f"doctored_{script}"
    copy.write_text(text)
    words = [python, copy.name, *rest]
    flags = ["--keep", "--no-card", "--out", str(tools / "runs"), *DOCTORS_FLAGS]
    began = time.monotonic()
    with open(tools / "train-doctor.txt", "a") as log:
        fix = [install_doctor(tools / "train-doctor"), "fix", *flags, "--", *words]
        subprocess.call(fix, cwd=folder, stdout=log, stderr=log)
        print(f"It took {time.monotonic() - began:.0f} s.", file=log)
    return None if copy.read_text() == text else shlex.join(words)


PEERS = {"launcher": in_launcher, "train-doctor": doctored}


def tune(entry, results):
    ran = run_corewise(Path(entry["folder"]), results, "tune", "--", entry["command"])
    return ran.seconds, ran.advice or {"best": None, "job": None}


def promise(best):
    return Estimate(best["gain"], best["gain_low"], best["gain_high"]) if best else NOTHING


def check(entry, results, peers):
    """The gains in plain runs, of the tuned version and the peers. No change counts as 1×."""
    folder, command = Path(entry["folder"]), entry["command"]
    tuned_s, advice = tune(entry, results)
    best, job_s = advice["best"], (advice["job"] or {}).get("seconds")
    tuned = [sys.executable, "-m", "corewise", "exec", "--results", str(results), "--", command]
    commands = {
        "original": command,
        "tuned": best and shlex.join(tuned),
        "by hand": entry.get("by_hand"),
        **{name: PEERS[name](folder, command, results.parent) for name in peers},
    }
    paces = dict.fromkeys(("tuned", "by hand"), best["gain"] if best else 1.0)
    runs = {
        name: PlainRun(one, folder, Path(f"{results}-{name}.txt"), paces.get(name, 1.0))
        for name, one in commands.items()
        if one
    }
    in_turns(list(runs.values()))
    original_s = runs["original"].seconds
    gains = {name: original_s / run.seconds for name, run in runs.items() if not run.has_failed}
    shown = {name: f"{gains[name]:.2f}×" if name in gains else "failed" for name in runs}
    row(
        entry.get("name", folder.name),
        f"{tuned_s:.0f} s",
        f"{job_s:.0f} s" if job_s else NOTHING,
        "failed" if runs["original"].has_failed else f"{original_s:.0f} s",
        "; ".join(one["change"] for one in best["changes"]) if best else "none",
        promise(best),
        *(shown.get(name, NOTHING) for name in ("tuned", "by hand", *peers)),
    )
    return [gains.get(name, 1.0) for name in ("tuned", *peers)]


def in_plain_runs(given, entries):
    peers = list(filter(None, given.peers.split(",")))
    header(
        *("script", "tuned in", "estimated", "plain run", "changes"),
        *("promised", "in plain runs", "by hand", *peers),
    )
    gains = [check(entry, given.folder / str(at), peers) for at, entry in enumerate(entries)]
    for name, own in zip(("corewise", *peers), zip(*gains, strict=True), strict=True):
        print(f"\nGeometric mean of {name}: {statistics.geometric_mean(own):.2f}×.")


def repeated(given, entries):
    header("script", "tuned in", "changes", "promised")
    with contextlib.ExitStack() as stack:
        if given.load:
            stack.callback(subprocess.Popen([sys.executable, "-c", BUSY, str(given.load)]).kill)
        for number in range(given.repeats):
            for at, entry in enumerate(entries):
                seconds, advice = tune(entry, given.folder / f"{at}-{number}")
                best = advice["best"]
                changes = "; ".join(one["change"] for one in best["changes"]) if best else "none"
                row(entry.get("name", entry["folder"]), f"{seconds:.0f} s", changes, promise(best))


def main():
    given = options(__doc__, list="scripts.yaml", peers="", repeats=0, load=0.0)
    entries = YAML(typ="safe").load(Path(given.list))
    (repeated if given.repeats else in_plain_runs)(given, entries)


if __name__ == "__main__":
    main()
