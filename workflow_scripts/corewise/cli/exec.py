"""`corewise exec`: runs a command for real, with the recommended fix in force."""

import argparse
import hashlib
import json
import os
import re
import shlex
import signal
from dataclasses import fields
from pathlib import Path
from typing import Any

from corewise.advise.diffs import DiffError, applied
from corewise.cli.subcommand import Subcommand
from corewise.config.command_line import CommandLine, with_flags
from corewise.config.secret_words import PLACEHOLDER, Hider
from corewise.config.source import ConfigError
from corewise.measure.fingerprint import hash_file
from corewise.measure.program import WORKER
from corewise.records.fix import InForce
from corewise.records.notebooks import as_script
from corewise.system.machine import read_host
from corewise.system.notices import notify
from corewise.worker import script
from corewise.workflow import ownership, patches
from corewise.workflow.folders import Folders
from corewise.workflow.store import StoreError, check_version, read_json, replacing


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    default = "where tune wrote (default: the latest)"
    parser.add_argument("--results", type=Path, metavar="FOLDER", help=default)


def _execute(options: argparse.Namespace) -> None:
    if not options.program:
        raise ConfigError("give the command after --, as in: corewise exec -- python train.py")
    words = options.program
    command = words[0] if len(words) == 1 else shlex.join(words)
    shown = Hider(os.environ).text(command)  # as advice.json has it
    results = options.results or ownership.latest_folder()
    entry = _entry(results, shown)
    env, sources = dict(os.environ), {}
    if best := entry["best"]:
        names = {field.name for field in fields(InForce)}
        fix = InForce(**{name: one for name, one in best["in_force"].items() if name in names})
        _announce(entry, fix, shown)
        env = _variables(fix)
        sources = _patched(results, best)
        line = CommandLine.of(with_flags(command, fix.flags))
        if fix.flags or line.variables.keys() & fix.variables.keys():  # those would overrule it
            words = [line.without(fix.variables)]
        if fix.cpus and set(fix.cpus) <= os.sched_getaffinity(0):
            os.sched_setaffinity(0, fix.cpus)
    else:
        notify("corewise: no change is recommended, so it runs as it is.")
    if name := CommandLine.of(command).notebook:
        sources = {name: Path(name).read_bytes(), **sources}
    if sources:
        env[script.COPIES] = json.dumps(_copies(results, sources))
    if sources or script.THREADS in env:
        env["PYTHONPATH"] = ":".join(filter(None, [str(WORKER / "hook"), env.get("PYTHONPATH")]))
    if len(words) == 1:
        words = shlex.split(words[0]) if CommandLine.of(words[0]).is_plain else ["sh", "-c", *words]
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, env)
    except OSError as error:
        raise ConfigError(f"cannot run {words[0]}: {error.strerror}") from None


def _entry(results: Path, command: str) -> dict[str, Any]:
    """That of this very command, or else of the only command that has a fix."""
    path = results / "advice.json"
    advice = read_json(path)
    if not isinstance(advice, dict) or "format_version" not in advice:
        raise StoreError(f"{path} is missing or damaged; run `corewise tune -- {command}` first")
    check_version(path, advice["format_version"])
    if any("command" not in entry for entry in advice["workloads"]):
        raise StoreError(f"{path} is from an earlier corewise; `corewise report` writes it anew")
    entries = [entry for entry in advice["workloads"] if entry["command"]]
    same = [entry for entry in entries if entry["command"] == command]
    found = same or [entry for entry in entries if entry["best"]] or entries
    if not found or (len(found) > 1 and not same):
        known = "; ".join(entry["command"] for entry in entries) or "no command"
        raise StoreError(f"{path} has nothing for `{command}`, but: {known}")
    return dict(found[0])


def _edited(fix: InForce) -> list[str]:
    return [name for name, mark in fix.code.items() if hash_file(name) != mark]


def _announce(entry: dict[str, Any], fix: InForce, command: str) -> None:
    best, here = entry["best"], read_host().machine.label
    changes = ", ".join(part["change"] for part in best["changes"])
    notify(f"corewise: in force: {changes}. That was measured at {best['gain']:.2f}×.")
    differences = [f"{name} has changed" for name in _edited(fix)]
    if command != fix.command:
        differences.append(f"the command was `{fix.command}`")
    if here != entry["machine"]:
        differences.append(f"the machine was {entry['machine']}, and is now {here}")
    for difference in differences:
        notify(f"corewise: warning: since it was tuned, {difference}; tune again to be sure.")


def _secret(placeholder: re.Match[str]) -> str:
    name = placeholder[1]
    if name not in os.environ:
        raise ConfigError(f"the fix needs the secret {name}, which results do not hold; export it")
    return os.environ[name]


def _patched(results: Path, best: dict[str, Any]) -> dict[str, bytes]:
    """The new contents of each file. A patch that no longer fits is left out."""
    text = best["patch"] or ""
    files = (path.read_bytes() for path in patches.ours(results))  # in the script's own encoding
    diff = next((one for one in files if one.decode(errors="replace") == text), text.encode())
    try:
        return applied(diff, lambda name: Path(name).read_bytes()) if diff else {}
    except DiffError as error:
        notify(
            f"corewise: warning: the patch is not in force, unless you have applied it: {error}."
        )
        return {}


def _copies(results: Path, sources: dict[str, bytes]) -> dict[str, str]:
    """Where the copy of each file lies."""
    copies = {}
    for name, contents in sources.items():
        source = as_script(name, contents)
        copy = (
            Folders(results).caches.absolute()
            / "patched"
            / f"{hashlib.sha256(source).hexdigest()}.py"
        )
        copy.parent.mkdir(parents=True, exist_ok=True)
        with replacing(copy) as partial:
            partial.write_bytes(source)
        copies[os.path.realpath(name)] = str(copy)
    return copies


def _variables(fix: InForce) -> dict[str, str]:
    given = {
        name: value and PLACEHOLDER.sub(_secret, value) for name, value in fix.variables.items()
    }
    wanted = {**os.environ, **given}
    env = {name: value for name, value in wanted.items() if value is not None}
    return env | ({script.THREADS: str(fix.threads)} if fix.threads else {})


COMMAND = Subcommand(
    "exec",
    "run the command after -- for real, with the recommended fix in force and no edit",
    _execute,
    _add_arguments,
    needs_linux=True,
    takes_program=True,
)
