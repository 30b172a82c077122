"""Writes a cell into a copy of a script's files, and gives the difference."""

import difflib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from corewise.advise import helpers
from corewise.advise.diffs import ONE_BYTE_A_CHARACTER, DiffError, applied, lines_of
from corewise.advise.editing import Editor, NoPlaceError, with_imports
from corewise.advise.notebook_file import with_script
from corewise.advise.source_file import Rewrite
from corewise.changes import each_of
from corewise.changes.base import Start
from corewise.records import edits
from corewise.records.changes import LOADER_WORKERS, THREADS, Changes
from corewise.records.edits import Edit, Patch, PatchedCopy
from corewise.records.errors import SkipError
from corewise.records.notebooks import as_script, is_notebook
from corewise.records.sites import Sites

# `git apply` needs one line around each change. Fewer than three are taken only to spare a secret.
CONTEXTS = (3, 1)
DIFFS = "diffs"


def patched(
    start: Start, changes: Changes, redact: Callable[[str], str], is_delivered: bool
) -> PatchedCopy:
    """Raises `SkipError` if a change to the code has no place in it.

    One that is delivered takes what variables would do as well, and so gives the whole gain alone.
    """
    assert start.sites
    editor, sites = Editor(start.folder, start.sites), start.sites
    rewrites: dict[str, list[Rewrite]] = {}
    added: dict[str, bytes] = {}
    flags: dict[str, list[str]] = {}
    in_code = {*changes.settings, LOADER_WORKERS, *([THREADS] if sites.sets_threads else [])}
    wanted = {name: own for name, own in _edits(start, sites, changes) if name in in_code}
    needs_patch = any(not isinstance(edit, edits.Flag) for own in wanted.values() for edit in own)
    # More lines than a trial had could lie in the way of the user's diff.
    if is_delivered and DIFFS not in changes.settings and (needs_patch or is_notebook(sites.main)):
        wanted = dict(_edits(start, sites, changes))
    if idle := changes.settings.keys() - wanted.keys() - {DIFFS}:
        raise SkipError(f"nothing in this script's code was seen to need {', '.join(sorted(idle))}")
    for name, own in wanted.items():
        try:
            needed = [edit.helper for edit in own if isinstance(edit, edits.AddHelper)]
            added |= {editor.new_file(one): helpers.source(one).encode() for one in needed}
            flags[name] = [edit.word for edit in own if isinstance(edit, edits.Flag)]
            in_place = [edit for edit in own if not isinstance(edit, edits.AddHelper | edits.Flag)]
            rewrites[name] = [one for edit in in_place for one in editor.rewrites(edit)]
        except NoPlaceError as error:
            if name in changes.settings or name == LOADER_WORKERS:
                raise SkipError(f"{name} has no place in the script: {error}") from None
    every = [one for found in rewrites.values() for one in found]
    texts = {
        file.name: file.rewritten(with_imports(file, [one for one in every if one.file is file]))
        for file in dict.fromkeys(one.file for one in every)
    }
    texts = {
        name: with_script(name, Path(start.folder, name).read_bytes(), script)
        for name, script in texts.items()
    }
    places = {
        name: sorted({one.place for one in found}) or flags[name]
        for name, found in rewrites.items()
    }
    tried = _with_diffs({}, start.folder, changes.settings.get(DIFFS, ()))
    texts = _with_diffs(texts, start.folder, changes.settings.get(DIFFS, ())) | added
    places |= {DIFFS: sorted(tried)} if tried else {}
    paths = {name: os.path.realpath(os.path.join(start.folder, name)) for name in texts}
    olds = {
        name: Path(path).read_bytes() if os.path.exists(path) else None
        for name, path in paths.items()
    }
    diff = _diff_of({name: (olds[name], new) for name, new in texts.items()}, redact)
    return PatchedCopy(
        Patch(
            diff and edits.PATCH_OPENING + diff,
            places,
            flags=[f for own in flags.values() for f in own],
        ),
        {paths[name]: as_script(name, new) for name, new in texts.items()},
        {
            old: now
            for name, new in texts.items()
            for old, now in _moves(name, as_script(name, olds[name] or b""), as_script(name, new))
        },
        {paths[name]: as_script(name, new) for name, new in tried.items()},
    )


def _with_diffs(texts: dict[str, bytes], folder: str, names: Sequence[str]) -> dict[str, bytes]:
    """The user's diffs, on top of these files. Where our changes touch theirs, that fails."""
    texts = dict(texts)

    def read(file: str) -> bytes:
        return texts.get(file) or Path(folder, file).read_bytes()

    for name in names:
        try:
            diff = Path(folder, name).read_bytes()
            texts |= applied(diff, read)
        except DiffError as error:
            raise SkipError(f"{name} cannot be applied: {error}") from None
    return texts


def _diff_of(files: dict[str, tuple[bytes | None, bytes]], redact: Callable[[str], str]) -> str:
    for context in CONTEXTS:
        diff = "".join(
            _diff(name, *pair, context) for name, pair in files.items() if pair[0] is not None
        )
        if redact(diff) == diff:
            return diff + "".join(
                _diff(name, *pair, 0) for name, pair in files.items() if pair[0] is None
            )
    raise SkipError("a line beside the change holds a secret, which a patch would pass on")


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
    if flag := sites.flags.get(LOADER_WORKERS):
        return [edits.Flag(f"{flag}={count}")]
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


def _diff(name: str, old: bytes | None, new: bytes, context: int) -> str:
    path = os.fsencode(name).decode(ONE_BYTE_A_CHARACTER) + ("\t" if " " in name else "")
    before = edits.NO_FILE if old is None else f"a/{path}"
    lines = difflib.unified_diff(
        lines_of(old or b""), lines_of(new), before, f"b/{path}", n=context
    )
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _moves(name: str, old: bytes, new: bytes) -> Iterator[tuple[str, str]]:
    base = os.path.basename(name)
    matcher = difflib.SequenceMatcher(None, lines_of(old), lines_of(new), autojunk=False)
    for _, was, until, now, _ in matcher.get_opcodes():
        for offset in range(1, until - was + 1):
            yield f"{base}:{was + offset}", f"{base}:{now + offset}"
