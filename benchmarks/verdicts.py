"""Gives corewise compare, hyperfine and train-doctor the same time to find a known slowdown."""

import collections
import json
import shlex
import statistics
import subprocess
import sys
import time

import numpy
from scipy import stats

from harness import WORKLOADS, header, options, row
from patches import install_doctor

# About 3 s of them, for hyperfine, which must wait for the end. The others stop it themselves.
STEPS = 300
LEAST_PAIRS = 4


def commands(slowdown, steps):
    script = [sys.executable, str(WORKLOADS / "slowed.py"), str(steps)]
    # Spelt otherwise, so that nothing can tell that two are the same.
    return shlex.join([*script, "0"]), shlex.join([*script, f"{slowdown:.2f}"])


def timed(command, folder):
    began = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return done.stdout, time.monotonic() - began


def by_corewise(slowdown, folder):
    command = [sys.executable, "-m", "corewise", "compare", *commands(slowdown, 10**9), "--json"]
    printed, seconds = timed(command, folder)
    return json.loads(printed)["comparison"]["verdict"], seconds


def by_hyperfine(slowdown, folder, seconds, run_s):
    """It gives no verdict, so this is Welch's test on its runs, as its own scripts make it."""
    runs = max(2, round(seconds / run_s / 2))
    flags = ["--runs", str(runs), "--export-json", "times.json"]
    _, seconds = timed(["hyperfine", *flags, *commands(slowdown, STEPS)], folder)
    found = json.loads((folder / "times.json").read_text())["results"]
    before, after = (numpy.array(one["times"]) for one in found)
    if stats.ttest_ind(before, after, equal_var=False).pvalue >= 0.05:
        return "undecided", seconds
    return "slower" if after.mean() > before.mean() else "faster", seconds


def by_doctor(slowdown, folder, seconds, run_s, doctor):
    pairs = max(LEAST_PAIRS, round(seconds / run_s / 2) - 1)  # one more warms up
    before, after = commands(slowdown, 10**9)
    flags = ["--baseline", before, "--candidate", after, "--repeats", str(pairs), "--json"]
    printed, seconds = timed([doctor, "compare", *flags], folder)
    return json.loads(printed)["verdict"], seconds


def main():
    given = options(__doc__, same=20, slower=10)
    doctor = install_doctor(given.folder / "train-doctor")
    began = time.monotonic()
    subprocess.run(commands(0, STEPS)[0], shell=True, check=True)
    run_s = time.monotonic() - began
    header("slowed by", "tool", "faster", "slower", "neither", "median time")
    for slowdown, tries in ((0, given.same), (0.05, given.slower), (0.1, given.slower)):
        found = collections.defaultdict(list)
        for _ in range(tries):
            ours = _, seconds = by_corewise(slowdown, given.folder)
            found["corewise"].append(ours)
            found["hyperfine"].append(by_hyperfine(slowdown, given.folder, seconds, run_s))
            found["train-doctor"].append(by_doctor(slowdown, given.folder, seconds, run_s, doctor))
        for tool, pairs in found.items():
            verdicts, times_s = zip(*pairs, strict=True)
            counts = [verdicts.count(word) for word in ("faster", "slower")]
            time_s = statistics.median(times_s)
            row(f"{slowdown:.0%}", tool, *counts, tries - sum(counts), f"{time_s:.0f} s")


if __name__ == "__main__":
    main()
