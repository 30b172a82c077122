"""Writes a cell into a copy of a script's files, and gives the difference."""

import difflib
import os
from collections.abc import Callable, Iterator, Sequence

from corewise.advise import helpers
from corewise.advise.editing import Editor, NoPlaceError, with_imports
from corewise.advise.source_file import Rewrite
from corewise.records import edits
from corewise.records.changes import LOADER_WORKERS, THREADS, Changes
from corewise.records.edits import Edit, Patch, PatchedCopy
from corewise.records.sites import Sites
from corewise.changes import each_of
from corewise.changes.base import Start

# `git apply` needs one line around each change. Fewer than three are taken only to spare a secret.
CONTEXTS = (3, 1)
ONE_BYTE_A_CHARACTER = "latin-1"


def patched(
    folder: str, start: Start, sites: Sites, changes: Changes, redact: Callable[[str], str]
) -> PatchedCopy:
    """It takes what variables would do as well, so that the patch alone gives the whole gain."""
    editor = Editor(folder, sites)
    rewrites: dict[str, list[Rewrite]] = {}
    added: dict[str, bytes] = {}
    lacks = []
    for name, wanted in _edits(start, sites, changes):
        try:
            needed = [edit.helper for edit in wanted if isinstance(edit, edits.AddHelper)]
            files = {editor.new_file(one): helpers.source(one).encode() for one in needed}
            in_place = [edit for edit in wanted if not isinstance(edit, edits.AddHelper)]
            rewrites[name] = [one for edit in in_place for one in editor.rewrites(edit)]
            added |= files
        except NoPlaceError as error:
            lacks.append(f"for {name}, {error}")
    in_code = {*changes.settings, LOADER_WORKERS, *([THREADS] if sites.sets_threads else [])}
    if not any(rewrites.get(name) for name in in_code):
        return PatchedCopy(Patch(lack="; ".join(lacks)))
    every = [one for found in rewrites.values() for one in found]
    texts = {
        file: file.rewritten(with_imports(file, [one for one in every if one.file is file]))
        for file in dict.fromkeys(one.file for one in every)
    }
    for context in CONTEXTS:
        diff = "".join(_diff(file.name, file.source, new, context) for file, new in texts.items())
        if redact(diff) == diff:
            break
    else:
        return PatchedCopy(Patch(lack="a line beside the change holds a secret"))
    diff += "".join(_diff(name, None, new, 0) for name, new in added.items())
    copies = {file.name: new for file, new in texts.items()} | added
    places = {name: sorted({one.place for one in found}) for name, found in rewrites.items()}
    return PatchedCopy(
        Patch(edits.PATCH_OPENING + diff, places, "; ".join(lacks)),
        {os.path.realpath(os.path.join(folder, name)): new for name, new in copies.items()},
        {
            old: now
            for file, new in texts.items()
            for old, now in _moves(file.name, file.source, new)
        },
    )


def _edits(start: Start, sites: Sites, changes: Changes) -> Iterator[tuple[str, Sequence[Edit]]]:
    if changes.loader_workers is not None and sites.loaders:
        yield LOADER_WORKERS, _loader_edits(sites, changes.loader_workers)
    for setting, value in each_of(start.layout.settings):
        if wanted := setting.edits(value, start, sites):
            yield setting.name, wanted
    if changes.threads is not None and sites.threads:
        yield THREADS, _thread_edits(sites, changes.threads)


def _thread_edits(sites: Sites, count: int) -> list[Edit]:
    if count == sites.threads:
        return []
    own = [
        edits.Recall(s, "set_num_threads", str(count))
        for s in sites.calls.get("set_num_threads", ())
    ]
    return [*own] or [edits.AtTop((f"torch.set_num_threads({count})",))]


def _loader_edits(sites: Sites, count: int) -> list[Edit]:
    loader = sites.loaders[0]
    if count == loader.workers:
        return []
    values: dict[str, str | None] = {"num_workers": str(count)}
    is_direct = loader.made is not None and loader.made.is_direct
    if not count:
        values |= dict.fromkeys(loader.worker_options)
    elif not loader.workers:
        # A worker that is not forked, as from Python 3.14, would run an unguarded script again.
        is_safe = sites.starts_by_fork and (sites.has_main_guard or not is_direct)
        values |= {} if is_safe else {"multiprocessing_context": '"fork"'}
    if is_direct:
        return [edits.SetKeywords(loader.made, loader.name, values)]
    options = {f"dataloader_{name}": value for name, value in values.items()}
    return [edits.SetKeywords(None, edits.TRAINER_OPTIONS, options)]


def _lines(source: bytes) -> list[str]:
    """As git sees them: only a line feed ends one."""
    *whole, rest = source.decode(ONE_BYTE_A_CHARACTER).split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def _diff(name: str, old: bytes | None, new: bytes, context: int) -> str:
    path = os.fsencode(name).decode(ONE_BYTE_A_CHARACTER) + ("\t" if " " in name else "")
    before = edits.NO_FILE if old is None else f"a/{path}"
    lines = difflib.unified_diff(_lines(old or b""), _lines(new), before, f"b/{path}", n=context)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _moves(name: str, old: bytes, new: bytes) -> Iterator[tuple[str, str]]:
    base = os.path.basename(name)
    matcher = difflib.SequenceMatcher(None, _lines(old), _lines(new), autojunk=False)
    for _, was, until, now, _ in matcher.get_opcodes():
        for offset in range(1, until - was + 1):
            yield f"{base}:{was + offset}", f"{base}:{now + offset}"
