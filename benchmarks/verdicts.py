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

# About 3 s of them, for hyperfine, which must wait for the end. The others stop it themselves.
STEPS = {"mlp": 1500, "cnn": 300}
ENDLESS = 10**9
LEAST_PAIRS = 4
# The slowdowns of one pass. They take turns, so that each meets the same moods of the machine.
SLOWDOWNS = (0.1, 0, 0.05, 0)


def commands(model, slowdown, steps):
    script = [sys.executable, str(WORKLOADS / "slowed.py"), model, str(steps)]
    # Spelt otherwise, so that nothing can tell that two are the same.
    return shlex.join([*script, "0"]), shlex.join([*script, f"{slowdown:.2f}"])


def timed(command, folder):
    began = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return done.stdout, time.monotonic() - began


def by_corewise(model, slowdown, folder):
    sides = commands(model, slowdown, ENDLESS)
    printed, seconds = timed(
        [sys.executable, "-m", "corewise", "compare", *sides, "--json"], folder
    )
    found = json.loads(printed)["comparison"]
    print(f"{slowdown:.0%}: {found['ratio']:.3f} in {found['rounds']} rounds", file=sys.stderr)
    return found["verdict"], seconds


def by_hyperfine(model, slowdown, folder, runs):
    """It gives no verdict, so this is Welch's test on its runs, as its own scripts make it."""
    flags = ["--runs", str(max(2, runs)), "--export-json", "times.json"]
    _, seconds = timed(["hyperfine", *flags, *commands(model, slowdown, STEPS[model])], folder)
    found = json.loads((folder / "times.json").read_text())["results"]
    before, after = (numpy.array(one["times"]) for one in found)
    if stats.ttest_ind(before, after, equal_var=False).pvalue >= 0.05:
        return "undecided", seconds
    return "slower" if after.mean() > before.mean() else "faster", seconds


def install_doctor(folder):
    if not (folder / "bin/train-doctor").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [folder / "bin/pip", "install", "--quiet", "train-doctor==0.2.*"], check=True
        )
    return folder / "bin/train-doctor"


def by_doctor(model, slowdown, folder, runs, doctor):
    pairs = max(LEAST_PAIRS, runs - 1)  # one more warms up
    before, after = commands(model, slowdown, ENDLESS)
    flags = ["--baseline", before, "--candidate", after, "--repeats", str(pairs), "--json"]
    printed, seconds = timed([doctor, "compare", *flags], folder)
    return json.loads(printed)["verdict"], seconds


def main():
    about = f"{__doc__} The peers take part in the first --peer-passes."
    given = options(about, model="mlp", passes=10, peer_passes=10)
    model, folder = given.model, given.folder
    doctor = install_doctor(folder / "train-doctor")
    began = time.monotonic()
    subprocess.run(commands(model, 0, STEPS[model])[0], shell=True, check=True)
    run_s = time.monotonic() - began
    found = collections.defaultdict(list)
    for number in range(given.passes):
        for slowdown in SLOWDOWNS:
            tried = {"corewise": by_corewise(model, slowdown, folder)}
            if number < given.peer_passes:
                runs = round(tried["corewise"][1] / run_s / 2)
                tried["hyperfine"] = by_hyperfine(model, slowdown, folder, runs)
                tried["train-doctor"] = by_doctor(model, slowdown, folder, runs, doctor)
            print(tried, file=sys.stderr)
            for tool, result in tried.items():
                found[slowdown, tool].append(result)
    header("slowed by", "tool", "tries", "faster", "slower", "neither", "median time")
    for (slowdown, tool), results in sorted(found.items()):
        verdicts, times_s = zip(*results, strict=True)
        counts = [verdicts.count(word) for word in ("faster", "slower")]
        time_s = f"{statistics.median(times_s):.0f} s"
        row(f"{slowdown:.0%}", tool, len(results), *counts, len(results) - sum(counts), time_s)


if __name__ == "__main__":
    main()
