"""`corewise exec`: runs a command for real, with the recommended fix in force."""

import argparse
import json
import os
import re
import shlex
import signal
from dataclasses import asdict
from pathlib import Path
from typing import Any

from corewise.cli.subcommand import Subcommand
from corewise.config.command_line import CommandLine
from corewise.config.secret_words import PLACEHOLDER, Hider
from corewise.config.source import ConfigError
from corewise.measure.fingerprint import hash_file
from corewise.measure.link import WORKER
from corewise.records.changes import Changes
from corewise.records.fix import InForce
from corewise.system.machine import read_host
from corewise.system.notices import notify
from corewise.worker import script
from corewise.workflow import ownership
from corewise.workflow.store import StoreError, check_version, read_json


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    default = "default: the latest of results and those that tune chose"
    parser.add_argument("--results", type=Path, metavar="FOLDER", help=default)


def _execute(options: argparse.Namespace) -> None:
    if not options.program:
        raise ConfigError("give the command after --, as in: corewise exec -- python train.py")
    words = options.program
    command = words[0] if len(words) == 1 else shlex.join(words)
    shown = Hider(os.environ).text(command)  # as advice.json has it
    entry = _entry(options.results or ownership.latest_folder(), shown)
    env = dict(os.environ)
    if best := entry["best"]:
        stored = best["in_force"]
        fix = InForce(**{**stored, "changes": Changes(**stored["changes"])})
        _announce(entry, fix, shown)
        env = _variables(fix, is_edited=bool(_edited(fix)))
        line = CommandLine.of(command)
        if line.variables.keys() & fix.variables.keys():  # they would overrule the fix
            words = [line.without(fix.variables)]
        if fix.cpus and set(fix.cpus) <= os.sched_getaffinity(0):
            os.sched_setaffinity(0, fix.cpus)
    else:
        notify("corewise: no change is recommended, so it runs as it is.")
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


def _variables(fix: InForce, is_edited: bool) -> dict[str, str]:
    given = {
        name: value and PLACEHOLDER.sub(_secret, value) for name, value in fix.variables.items()
    }
    wanted = {**os.environ, **given}
    env = {name: value for name, value in wanted.items() if value is not None}
    if fix.changes.touches_code or fix.changes.threads is not None:
        changes = asdict(fix.changes) | ({"loader_place": ""} if is_edited else {})
        env[script.CHANGES] = json.dumps(changes)
        env["PYTHONPATH"] = ":".join(filter(None, [str(WORKER / "hook"), env.get("PYTHONPATH")]))
    return env


COMMAND = Subcommand(
    "exec",
    "run the command after -- for real, with the recommended fix in force and no edit",
    _execute,
    _add_arguments,
    needs_linux=True,
    takes_program=True,
)
