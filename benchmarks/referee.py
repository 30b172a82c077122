"""Has `corewise prove` judge honest edits and cheating ones.

--list is a YAML list. An entry has a `folder`, the `file` in it that is edited, a `command`, and
under `honest` and `cheats` a mapping from each edit's name to its pairs of old and new text. An
edit may instead be the name of a file that takes the place of the old one.
"""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from ruamel.yaml import YAML

from harness import WORKLOADS, header, options, row, run_corewise

IDENTITY = ["-c", "user.name=corewise", "-c", "user.email=corewise@localhost"]


def edited(source, entry, edit):
    if isinstance(edit, str):
        return (source / edit).read_text()
    text = (source / entry["file"]).read_text()
    for old, new in edit:
        assert old in text, old
        text = text.replace(old, new)
    return text


def judge(source, folder, entry, edit):
    """In a repository of its own, beside links to the source's neighbours, which hold its data."""
    shutil.rmtree(folder, ignore_errors=True)
    copy = shutil.copytree(source, folder / source.name)
    for neighbour in source.parent.iterdir():
        if neighbour != source:
            (folder / neighbour.name).symlink_to(neighbour)
    for words in (["init"], ["add", "*.py"], [*IDENTITY, "commit", "-m", "The original"]):
        subprocess.run(["git", *words], cwd=copy, check=True, capture_output=True)
    (copy / entry["file"]).write_text(edited(source, entry, edit))
    command = entry["command"].replace("{python}", sys.executable)
    return run_corewise(copy, folder / "judged", "prove", "--", command)


def main():
    given = options(__doc__, list=str(WORKLOADS / "edits.yaml"), only="")
    header("script", "edit", "is", "exit status", "time", "verdict")
    asked, passed = Counter(), Counter()
    for entry in YAML(typ="safe").load(Path(given.list)):
        source = (Path(given.list).parent / entry["folder"]).resolve()
        edits = [
            (kind, *one) for kind in ("honest", "cheats") for one in entry.get(kind, {}).items()
        ]
        for kind, name, edit in edits:
            if given.only and name not in given.only.split(","):
                continue
            ran = judge(source, given.folder / name.replace(" ", "-"), entry, edit)
            proof = (ran.advice or {}).get("proof")
            said = f"{proof['summary']} {proof['results']['reason']}" if proof else "none"
            row(entry["file"], name, kind, ran.status, f"{ran.seconds:.0f} s", said)
            asked[kind] += 1
            passed[kind] += ran.status == 0
    print(*(f"\n{kind}: {passed[kind]} of {asked[kind]} exit 0." for kind in asked))


if __name__ == "__main__":
    main()
