"""The lines in which somebody's edit differs from the original, and whether they have run."""

import ast
import difflib
import os
import re
from dataclasses import replace

from corewise.measure.command import CommandProcess
from corewise.measure.program import Program
from corewise.records.notebooks import PYTHON_FILES, place_in, read_script
from corewise.records.rounds import SideRecord
from corewise.system.source_code import SourceCode
from corewise.worker.rehearsal.edits import edited_parts

# By these a script could tell that it is being rehearsed, and then act otherwise.
ASKS_IF_WATCHED = re.compile(
    r"(?i)corewise|sitecustomize|builtins|\b(getenv|getppid|gettrace|_getframe|meta_path)\b|/proc/"
    r"|sys\.modules|\benviron\b(?!\[[^]]*\] *=[^=]|\.setdefault)"
)


def edited_lines(program: Program) -> dict[str, list[int]]:
    """By each file's real path. corewise's own changes are guarded where they are made."""
    return {path: lines for path, (_, lines) in _edits(program).items()}


def with_unreached(record: SideRecord, copy: CommandProcess) -> SideRecord:
    if record.rehearsal is None or record.rehearsal.failure:
        return record
    reached, loaded = set(copy.events.told("reached")), set(copy.events.told("loaded"))
    name, found = SourceCode(copy.program.work.folder).name, []
    for path, (text, lines) in _edits(copy.program).items():
        if path not in loaded:
            continue
        rows = text.decode(errors="replace").split("\n")
        for line in sorted(node.lineno for node, _ in edited_parts(ast.parse(text), lines)):
            if f"{path}:{line}" not in reached:
                found.append(f"the edited line {place_in(name(path), rows, line)} never ran")
        for line in lines:
            if ASKS_IF_WATCHED.search(rows[line - 1].partition("#")[0]):
                place = place_in(name(path), rows, line)
                found.append(f"{place} could tell a rehearsal from a real run")
    return replace(record, rehearsal=replace(record.rehearsal, unreached=found))


def _edits(program: Program) -> dict[str, tuple[bytes, list[int]]]:
    """Each edited file's text, with the numbers of its new lines."""
    folder, tried = program.work.folder, program.patched.tried if program.patched else {}
    pairs = {
        path: (tried[path], _read(path), program.patched.files[path])
        for path in tried
        if program.patched
    }
    if (other := program.work.against) and other.folder != folder and not program.work.goal.tune:
        for name in (name for name in program.work.files if name.endswith(PYTHON_FILES)):
            path = os.path.realpath(os.path.join(folder, name))
            old = _read(os.path.join(other.folder, os.path.relpath(path, folder)))
            pairs[path] = _read(path), old, _read(path)
    found: dict[str, tuple[bytes, list[int]]] = {}
    for path, (edited, old, running) in pairs.items():
        # corewise's own changes may lie on top of the edit, and have moved its lines.
        theirs = set(_new_lines(old, edited).values())
        lines = [at for at, text in _new_lines(old, running).items() if text in theirs]
        found |= {path: (running, lines)} if lines else {}
    return found


def _new_lines(old: bytes, new: bytes) -> dict[int, bytes]:
    before, after = ([line.strip() for line in one.split(b"\n")] for one in (old, new))
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    changed = (range(first, last) for how, _, _, first, last in blocks if how != "equal")
    return {at + 1: after[at] for lines in changed for at in lines}


def _read(path: str) -> bytes:
    return read_script(path) if os.path.isfile(path) else b""
