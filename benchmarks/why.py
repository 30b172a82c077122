"""Runs `why` on slow scripts and on their mended twins, and with --budget also `tune`.

--pairs is a folder with NAME.py and NAME_fixed.py, to use in place of the project's own scripts.
"""

import difflib
import shutil
import sys
import tomllib
from pathlib import Path

from harness import WORKLOADS, header, options, row, run_corewise

SLOW = WORKLOADS / "slow"
FIXES = tomllib.loads((SLOW / "fixes.toml").read_text())


def own_pair(name):
    """The script, its twin, and the lines at fault."""
    text, fix, lines = (SLOW / f"{name}.py").read_text(), FIXES[name], set()
    mended = text
    for old, new in fix["edits"]:
        assert mended.count(old) == 1, (name, old)
        mended = mended.replace(old, new)
    for part in [*(old for old, _ in fix["edits"]), *fix.get("also", [])]:
        first = text[: text.index(part)].count("\n") + 1
        lines.update(range(first, first + 1 + part.rstrip("\n").count("\n")))
    return text, mended, lines


def pair_in(folder, name):
    texts = [(folder / f"{name}{end}.py").read_text() for end in ("", "_fixed")]
    blocks = difflib.SequenceMatcher(None, *map(str.splitlines, texts)).get_opcodes()
    changed = (range(first + 1, last + 1) for how, first, last, *_ in blocks if how != "equal")
    return *texts, set().union(*changed)


def ask(folder, text, *words):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "script.py").write_text(text)
    ran = run_corewise(folder, folder / "results", *words, "--", sys.executable, "script.py")
    return ran.advice or {"causes": [], "job": None, "best": None}


def named(advice):
    return ", ".join(f"{one['cause']}:{one['line'] or '-'}" for one in advice["causes"][:2])


def seconds(advice, with_start_up):
    """As its rehearsal estimates them."""
    parts = advice["job"]["parts"] if advice["job"] and advice["job"]["seconds"] else []
    return sum(one["seconds"] for one in parts if with_start_up or one["part"] != "start-up")


def gain(slow, twin, with_start_up):
    before, after = (seconds(one, with_start_up) for one in (slow, twin))
    return before / after if before and after else None


def times(ratio):
    return f"{ratio:.1f}×" if ratio else "–"


def main():
    given = options(__doc__, only="", pairs="", budget=0)
    names = [path.stem.removesuffix("_fixed") for path in Path(given.pairs).glob("*_fixed.py")]
    header(
        *("script", "causes and lines", "at fault", "its twin", "ceiling"),
        *("the fix: its loops", "the fix: whole job", "tuned: whole job"),
    )
    for name in given.only.split(",") if given.only else sorted(names) or FIXES:
        text, mended, lines = pair_in(Path(given.pairs), name) if given.pairs else own_pair(name)
        slow = ask(given.folder / name, text, "why")
        twin = ask(given.folder / f"{name}_fixed", mended, "why")
        right = [one for one in slow["causes"][:2] if one["line"] in lines]
        tuned = "–"
        if given.budget:
            words = "tune", "--budget", str(given.budget)
            best = ask(given.folder / f"{name}_tuned", text, *words)["best"]
            changes = "; ".join(one["change"] for one in best["changes"]) if best else ""
            tuned = f"{best['gain']:.1f}× ({changes})" if best else "nothing"
        row(
            *(name, named(slow), "yes" if right else "no", named(twin)),
            times(right and right[0]["ceiling"]),
            *(times(gain(slow, twin, with_start_up)) for with_start_up in (False, True)),
            tuned,
        )


if __name__ == "__main__":
    main()
