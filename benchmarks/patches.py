"""Tunes whole scripts, and times each patch beside train-doctor's and PyTorch's launcher."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import contest
from corewise.analyse.intervals import Estimate
from corewise.processes.tree import Tree
from corewise.system.machine import read_host
from harness import WORKLOADS, header, options, row
from scripts import REFUSE_NAMESPACES, tuned
from tuning import LAUNCHER, launcher_variables

# Long enough for a loader's workers and its queue to show what they do in a real run.
contest.SLICE_S = 1.0
WARM_STEPS = 8
DOCTOR = "train-doctor==0.2.*"
DOCTOR_TIMEOUT_S = 900
# Where train-doctor finds no steps it waits out its limit for one run, which is 600 s unless told.
DOCTOR_RUN_LIMIT_S = 180


class Script(contest.Contender):
    """A plain run, whose steps are the lines that it prints."""

    def __init__(self, folder, variables=None, launcher=()):
        self.folder, self.launcher = folder, launcher
        wanted = {**os.environ, **(variables or {}), "PYTHONUNBUFFERED": "1"}
        self.env = {name: value for name, value in wanted.items() if value is not None}

    def start(self, stack):
        self.tree = Tree()
        argv = [sys.executable, *self.launcher, "train.py"]
        with open(self.folder / "log", "w") as log:
            self.tree.start(argv, self.env, str(self.folder), (log.fileno(), log.fileno()))
        stack.callback(self.tree.close)

    def counts(self):
        return [(b"\n" + (self.folder / "log").read_bytes()).count(b"\nstep ")]

    def is_stepping(self):
        return self.counts()[0] > WARM_STEPS


def copy_of(script, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copy(script, folder / "train.py")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return folder


def by_corewise(script, folder, given):
    """The patched script, what was promised for it, and the seconds that tuning took."""
    prefix = REFUSE_NAMESPACES if given.writes == "copy" else ()
    flags = ["--allow", given.allow] if given.allow else []
    project = copy_of(script, folder / "tuned")
    run, _ = tuned(project, [sys.executable, "train.py"], *flags, prefix=prefix)
    best = run.advice()[0]["best"]
    if best is None:
        return None, "nothing", run.seconds
    patched = copy_of(script, folder / "patched")
    if best["patch"]:
        subprocess.run(["git", "apply", run.results / "fix.patch"], cwd=patched, check=True)
    changes = "; ".join(part["change"] for part in best["changes"])
    promised = f"{Estimate(best['gain'], best['gain_low'], best['gain_high'])}: {changes}"
    return Script(patched, best["variables"]), promised, run.seconds


def install_doctor(folder):
    if not (folder / "bin/train-doctor").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", DOCTOR], check=True)
    return folder / "bin/train-doctor"


def by_doctor(script, folder, doctor):
    """The script as its `fix --keep` leaves it; None if that is as it was."""
    project, began = copy_of(script, folder / "doctor"), time.monotonic()
    flags = ["--keep", "--no-card", "--timeout", str(DOCTOR_RUN_LIMIT_S)]
    command = [doctor, "fix", *flags, "--", sys.executable, "train.py"]
    with open(project / "output.txt", "w") as log:
        subprocess.run(command, cwd=project, stdout=log, stderr=log, timeout=DOCTOR_TIMEOUT_S)
    is_changed = (project / "train.py").read_bytes() != script.read_bytes()
    return Script(project) if is_changed else None, time.monotonic() - began


def gains(field, rounds):
    """Over today's run. One that changed nothing is today's run."""
    running = {name: one for name, one in field.items() if one}
    rates = [contest.one_round(running) for _ in range(rounds)]
    return {name: [one.get(name, one["today"]) / one["today"] for one in rates] for name in field}


def shown(ratios):
    return "unchanged" if set(ratios) == {1.0} else Estimate.of(ratios)


def against_peers(scripts, given):
    doctor, machine = install_doctor(given.folder / "train-doctor"), read_host().machine
    header(
        *("script", "tuned in", "promised", "corewise", "train-doctor (its time)", "launcher"),
        "corewise ÷ the better peer",
    )
    means = {"corewise": [], "doctor": [], "launcher": []}
    for script in scripts:
        folder = given.folder / script.stem
        ours, promised, seconds = by_corewise(script, folder, given)
        theirs, doctor_s = by_doctor(script, folder, doctor)
        launched = copy_of(script, folder / "launched")
        launcher = Script(launched, launcher_variables(launched, machine), [*LAUNCHER, "1"])
        today = Script(copy_of(script, folder / "today"))
        field = {"today": today, "corewise": ours, "doctor": theirs, "launcher": launcher}
        found = gains(field, given.rounds)
        for name, values in means.items():
            values.append(statistics.geometric_mean(found[name]))
        peer = max(("doctor", "launcher"), key=lambda name: means[name][-1])
        lead = [one / other for one, other in zip(found["corewise"], found[peer], strict=True)]
        doctors = f"{shown(found['doctor'])} ({doctor_s:.0f} s)"
        figures = shown(found["corewise"]), doctors, shown(found["launcher"]), shown(lead)
        row(script.stem, f"{seconds:.0f} s", promised, *figures)
    totals = [f"{name} {statistics.geometric_mean(one):.2f}×" for name, one in means.items()]
    print(f"\nGeometric means over today's run: {', '.join(totals)}.")


def against_known_fixes(scripts, given):
    """Each script has its known fix beside it, as NAME_fixed.py."""
    header("script", "writes", "tuned in", "promised", "patched", "known fix")
    for script in scripts:
        folder = given.folder / f"{script.stem}-{given.writes}"
        ours, promised, seconds = by_corewise(script, folder, given)
        known = Script(copy_of(script.with_stem(f"{script.stem}_fixed"), folder / "known"))
        today = Script(copy_of(script, folder / "today"))
        found = gains({"today": today, "corewise": ours, "known": known}, given.rounds)
        figures = shown(found["corewise"]), shown(found["known"])
        row(script.stem, given.writes, f"{seconds:.0f} s", promised, *figures)


def main():
    given = options(
        __doc__ + " --scripts are paths with commas between them, and each prints `step ...`.",
        scripts=",".join(map(str, sorted((WORKLOADS / "whole").glob("*.py")))),
        against="peers",
        rounds=3,
        allow="",
        writes="private",
    )
    scripts = [Path(name).absolute() for name in given.scripts.split(",")]
    {"peers": against_peers, "known": against_known_fixes}[given.against](scripts, given)


if __name__ == "__main__":
    main()
