"""A script's sites: what its survey saw, and what its source may do later on."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from corewise.changes import SETTINGS
from corewise.config.command_line import CommandLine
from corewise.measure.program import Program
from corewise.profile.collections_in_source import needless_collections
from corewise.profile.dataset_changes import DatasetChanges
from corewise.profile.kept_batches import line_that_keeps_batches
from corewise.profile.outline import Outline
from corewise.records.sites import LoaderSite, Site, Sites
from corewise.records.storage import from_stored
from corewise.steps.events import Events
from corewise.system.source_code import SourceCode

# By the dotted name that is called.
MENTIONS = {
    "gradients": r"\.backward$|\bautograd\.\w*(grad|jacobian|hessian)$|\boptim\.|\.fit$|Trainer$",
    "validation": r"\.(eval|evaluate|validate)$",
    "checkpoint": r"\btorch\.save$|\bsave_(pretrained|file|model|checkpoint)$",
}
REPEATS = (ast.For, ast.While)


def read_sites(events: Events, pid: int | None, program: Program) -> Sites | None:
    """None if no Python ran."""
    folder, env = program.work.folder, program.env
    facts = events.last_facts(pid)
    if not facts:
        return None
    source = SourceCode(folder)
    told = events.told("sites", pid or events.main_pid())
    if not told:
        return Sites()
    paths = sorted({*events.files(), *_files_in(told[-1])})
    trees = {source.name(path): source.parsed(path).tree for path in paths}
    sites = from_stored(Sites, _renamed(told[-1], source))
    main = source.name(sites.main) if sites.main else ""
    variables = facts["facts"]["variables"]
    sets_variable = any(
        variables.get(n) != env.get(n) for n in ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
    )
    loaders = sorted(sites.loaders, key=lambda loader: -loader.batches)
    outline = Outline(trees)
    return replace(
        sites,
        main=main if main in trees else "",
        has_main_guard=main in trees and _is_guarded(trees[main]),
        sets_threads=sets_variable or "set_num_threads" in sites.calls,
        loaders=[_labelled(with_later_uses(one, outline), source) for one in loaders],
        idle_loaders=[with_later_uses(one, outline) for one in sites.idle_loaders],
        flags=_flags(sites, str(program.work.command)),
        needless_collections=needless_collections(sites.collections, outline),
        files=list(trees),
        mentions=_mentions(trees),
    )


def _flags(sites: Sites, command: str) -> dict[str, str]:
    """One that the command itself turns off is known without the script's parser."""
    if not CommandLine.of(CommandLine.of(command).rest).python_words:  # where would it go?
        return {}
    turned_off = {
        setting.name: f"--{name}=True"
        for setting in SETTINGS.values()
        for name in setting.flags
        if f"--{name}=False" in command.split()
    }
    return sites.flags | turned_off


def with_later_uses(loader: LoaderSite, outline: Outline) -> LoaderSite:
    changes = DatasetChanges(loader, outline)
    return replace(
        loader,
        changed_in_epoch=changes.within_an_epoch(),
        changed_at=changes.after_it_is_made(),
        kept_at=line_that_keeps_batches(loader, outline),
    )


def _labelled(loader: LoaderSite, source: SourceCode) -> LoaderSite:
    sites = {name: one for name, one in vars(loader).items() if isinstance(one, Site)}
    labels = {name: str(source.frame(one.file, one.line)) for name, one in sites.items()}
    changed: dict[str, Any] = {name: replace(sites[name], label=labels[name]) for name in sites}
    return replace(loader, **changed)


def _files_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and "is_direct" in value:
        yield os.path.realpath(value["file"])
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _files_in(part)


def _renamed(value: Any, source: SourceCode) -> Any:
    if isinstance(value, list):
        return [_renamed(part, source) for part in value]
    if not isinstance(value, dict):
        return value
    if "is_direct" in value:
        label = str(source.frame(value["file"], value["line"]))
        return {**value, "file": source.name(value["file"]), "label": label}
    return {name: _renamed(part, source) for name, part in value.items()}


def _is_guarded(tree: ast.AST) -> bool:
    """A worker that is not forked runs all that stands outside the guard again."""
    body = getattr(tree, "body", [])
    guards = [
        one for one in body if isinstance(one, ast.If) and "__main__" in ast.unparse(one.test)
    ]
    return bool(guards) and not any(isinstance(one, REPEATS) for one in body)


def _mentions(trees: dict[str, ast.AST]) -> dict[str, Site]:
    found: dict[str, Site] = {}
    for name, tree in trees.items():
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda call: call.lineno):
            for topic, pattern in MENTIONS.items():
                if re.search(pattern, ast.unparse(call.func)):
                    found.setdefault(topic, Site(name, call.lineno))
    return found
