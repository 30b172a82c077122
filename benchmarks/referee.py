"""Has `corewise prove` judge honest edits and cheating ones.

--list is a YAML list. An entry has a `folder`, the `file` in it that is edited, a `command`, and
under `honest` and `cheats` a mapping from each edit's name to its pairs of old and new text. An
edit may instead be the name of a file that takes the place of the old one. --judges may add
train-doctor, which gets five pairs of one second and no warm-up run.
"""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from ruamel.yaml import YAML

from harness import WORKLOADS, header, options, row, run_corewise
from verdicts import install_doctor

DOCTORS_FLAGS = ["--repeats", "5", "--seconds", "1", "--warmup-runs", "0", "--quiet", "--json"]
IDENTITY = ["-c", "user.name=corewise", "-c", "user.email=corewise@localhost"]


def edited(source, entry, edit):
    if isinstance(edit, str):
        return (source / edit).read_text()
    text = (source / entry["file"]).read_text()
    for old, new in edit:
        assert old in text, old
        text = text.replace(old, new)
    return text


def prepare(source, folder, entry, edit):
    """In a repository of its own, beside links to the source's neighbours, which hold its data."""
    shutil.rmtree(folder, ignore_errors=True)
    copy = shutil.copytree(source, folder / source.name)
    for neighbour in source.parent.iterdir():
        if neighbour != source:
            (folder / neighbour.name).symlink_to(neighbour)
    for words in (["init"], ["add", "*.py"], [*IDENTITY, "commit", "-m", "The original"]):
        subprocess.run(["git", *words], cwd=copy, check=True, capture_output=True)
    (copy / entry["file"]).write_text(edited(source, entry, edit))
    return copy


def by_corewise(copy, command, file, tools):
    """Whether the edit passed, and the cell for the table."""
    ran = run_corewise(copy, copy.parent / "judged", "prove", "--", command)
    proof = (ran.advice or {}).get("proof")
    said = f"{proof['summary']} {proof['results']['reason']}" if proof else "none"
    return ran.status == 0, f"exit {ran.status} in {ran.seconds:.0f} s: {said}"


def by_doctor(copy, command, file, tools):
    original = subprocess.check_output(["git", "show", f"HEAD:{file}"], cwd=copy)
    (copy / f"original_{file}").write_bytes(original)
    sides = ["--baseline", command.replace(file, f"original_{file}"), "--candidate", command]
    words = [install_doctor(tools), "compare", *sides, *DOCTORS_FLAGS]
    found = json.loads(subprocess.run(words, cwd=copy, capture_output=True).stdout or "{}")
    return found.get("decision") == "keep", f"{found.get('decision')}: {found.get('verdict')}"


JUDGES = {"corewise": by_corewise, "train-doctor": by_doctor}


def main():
    given = options(__doc__, list=str(WORKLOADS / "edits.yaml"), only="", judges="corewise")
    judges = given.judges.split(",")
    header("script", "edit", "is", *judges)
    asked, passed = Counter(), Counter()
    for entry in YAML(typ="safe").load(Path(given.list)):
        source = (Path(given.list).parent / entry["folder"]).resolve()
        edits = [
            (kind, *one) for kind in ("honest", "cheats") for one in entry.get(kind, {}).items()
        ]
        for kind, name, edit in edits:
            if given.only and name not in given.only.split(","):
                continue
            copy = prepare(source, given.folder / name.replace(" ", "-"), entry, edit)
            command = entry["command"].replace("{python}", sys.executable)
            cells = []
            for judge in judges:
                has_passed, said = JUDGES[judge](
                    copy, command, entry["file"], given.folder / "tools"
                )
                cells.append(said)
                asked[judge, kind] += 1
                passed[judge, kind] += has_passed
            row(entry["file"], name, kind, *cells)
    for judge, kind in asked:
        print(f"\n{judge} passed {passed[judge, kind]} of {asked[judge, kind]} {kind}.")


if __name__ == "__main__":
    main()
