"""Runs `corewise why` on slow scripts and on their mended twins. Does it name a line at fault?"""

import json
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass

from corewise.workflow import plan_file
from corewise.workflow.folders import Folders
from corewise.workflow.reading import load_studies
from harness import WORKLOADS, header, options, row

SLOW = WORKLOADS / "slow"
FIXES = tomllib.loads((SLOW / "fixes.toml").read_text())


@dataclass
class Verdict:
    causes: list
    items_per_s: float
    extra_s: float
    """What `why` took beyond the script's own start-up."""

    def __str__(self):
        return ", ".join(f"{one['cause']}:{one['line'] or '-'}" for one in self.causes[:2])


def mended(name):
    text = (SLOW / f"{name}.py").read_text()
    for old, new in FIXES[name]["edits"]:
        assert text.count(old) == 1, (name, old)
        text = text.replace(old, new)
    return text


def lines_at_fault(name):
    text, fix, lines = (SLOW / f"{name}.py").read_text(), FIXES[name], set()
    for part in [*(old for old, _ in fix["edits"]), *fix.get("also", [])]:
        first = text[: text.index(part)].count("\n") + 1
        lines.update(range(first, first + 1 + part.rstrip("\n").count("\n")))
    return lines


def why(folder, text):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "script.py").write_text(text)
    command = [sys.executable, "-m", "corewise", "why", "--json", "--", sys.executable, "script.py"]
    began = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.monotonic() - began
    if done.returncode:
        sys.exit(done.stderr)
    folders = Folders(folder / "results")
    [study] = load_studies(folders, *plan_file.read(folders.index)[0])
    record = study.inspected
    items_per_s = record.steps.items / record.inspection.step_s
    return Verdict(json.loads(done.stdout)["causes"], items_per_s, seconds - record.startup_s)


def main():
    given = options(__doc__, only=",".join(FIXES), twins=1)
    header(
        "script",
        "causes and lines",
        "at fault",
        "its twin",
        "ceiling",
        "the fix gains",
        "beyond start-up",
    )
    hits, extras_s, wrong_twins = {False: [], True: []}, [], []
    for name in given.only.split(","):
        slow = why(given.folder / name, (SLOW / f"{name}.py").read_text())
        right = [one["cause"] for one in slow.causes[:2] if one["line"] in lines_at_fault(name)]
        hits["report" in FIXES[name]].append(bool(right))
        extras_s.append(slow.extra_s)
        twin = gain = ""
        ceiling = f"{most:.1f}×" if (most := slow.causes[0]["ceiling"]) else ""
        if given.twins:
            twin = why(given.folder / f"{name}_fixed", mended(name))
            gain = f"{twin.items_per_s / slow.items_per_s:.1f}×"
            extras_s.append(twin.extra_s)
            if any(one["cause"] in right[:1] or one["confirmed"] for one in twin.causes):
                wrong_twins.append(name)
        row(name, slow, "yes" if right else "no", twin, ceiling, gain, f"{slow.extra_s:.1f} s")
    for is_later, found in hits.items():
        print(
            f"Written {'after' if is_later else 'before'} the rules: {sum(found)} of {len(found)}."
        )
    print(f"Twins with that cause, or with a confirmed one: {wrong_twins or 'none'}.")
    print(f"Beyond start-up: {min(extras_s):.1f} to {max(extras_s):.1f} s.")


if __name__ == "__main__":
    main()
