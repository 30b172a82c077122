"""Tunes scripts from outside the project, and checks each answer in plain runs to the last line.

--list is a YAML list. An entry has a `folder` and a `command`, and may have a `name`, and a
command `by_hand` that runs an expert's version. The plain runs write for real, so use copies.
"""

import shlex
import statistics
import sys
from pathlib import Path

from ruamel.yaml import YAML

from corewise.analyse.intervals import Estimate
from harness import header, options, row, run_corewise
from plain_runs import PlainRun, in_turns

NOTHING = "–"


def check(entry, results):
    """Returns the gain in plain runs. A script that gets no change counts as 1×."""
    folder, command = Path(entry["folder"]), entry["command"]
    ran = run_corewise(folder, results, "tune", "--", command)
    advice = ran.advice or {"best": None, "job": None}
    best, job_s = advice["best"], (advice["job"] or {}).get("seconds")
    runs = {"original": PlainRun(command, folder)}
    if best:
        words = [sys.executable, "-m", "corewise", "exec", "--results", str(results), "--", command]
        runs["tuned"] = PlainRun(shlex.join(words), folder, best["gain"])
    if "by_hand" in entry:
        runs["by hand"] = PlainRun(entry["by_hand"], folder, best["gain"] if best else 1.0)
    seconds = dict(zip(runs, in_turns(list(runs.values())), strict=True))
    gains = {name: seconds["original"] / one for name, one in seconds.items()}
    row(
        entry.get("name", folder.name),
        f"{ran.seconds:.0f} s",
        f"{job_s:.0f} s" if job_s else NOTHING,
        f"{seconds['original']:.0f} s",
        "; ".join(one["change"] for one in best["changes"]) if best else "none",
        Estimate(best["gain"], best["gain_low"], best["gain_high"]) if best else NOTHING,
        *(f"{gains[name]:.2f}×" if name in gains else NOTHING for name in ("tuned", "by hand")),
    )
    return gains.get("tuned", 1.0)


def main():
    given = options(__doc__, list="scripts.yaml")
    entries = YAML(typ="safe").load(Path(given.list))
    header(
        *("script", "tuned in", "estimated", "plain run", "changes"),
        *("promised", "in plain runs", "by hand"),
    )
    gains = [check(entry, given.folder / str(at)) for at, entry in enumerate(entries)]
    print(f"\nGeometric mean: {statistics.geometric_mean(gains):.2f}×.")


if __name__ == "__main__":
    main()
