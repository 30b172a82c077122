"""What the commands share that write a config from their flags, and then run it."""

import argparse
import io
import os
import shlex
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from corewise.cli.run import add_sandbox_arguments
from corewise.config.secret_words import Hider
from corewise.config.source import ConfigError, Source, parse
from corewise.system.notices import notify
from corewise.workflow import ownership
from corewise.workflow.store import has_text

DRY_RUN = {"-n", "--dry-run", "--dryrun"}


def add_arguments(parser: argparse.ArgumentParser, about_word: str) -> None:
    add = parser.add_argument
    parser.set_defaults(use=None)
    # With a command after --, a bare word is no function but a value for a Snakemake flag.
    if not parser.get_default("program"):
        add("use", nargs="?", help=about_word)
    add("--python", help="the interpreter to measure in")
    add_shared_arguments(parser)


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument for the function",
    )
    add("--watch", action="append", metavar="FILES", help="more files whose change counts")
    add("--progress", metavar="REGEX", help="a line that the command prints at each step")
    add_sandbox_arguments(parser)
    add("--results", metavar="FOLDER", help="where to write")


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def rounds_and_margin(options: argparse.Namespace) -> dict[str, Any]:
    """Each is read as it would be in a config."""
    texts = given(options, "rounds", "margin")
    return {name: parse(f"--{name}", text.encode()).data for name, text in texts.items()}


def is_dry(options: argparse.Namespace) -> bool:
    return not DRY_RUN.isdisjoint(options.flags)


def has_stray_word(options: argparse.Namespace) -> bool:
    return bool(options.program and options.flags) and not options.flags[0].startswith("-")


def workload(options: argparse.Namespace) -> dict[str, Any]:
    program = options.program
    if bool(options.use) == bool(program) or has_stray_word(options):
        raise ConfigError("give either NAME.ipynb or file.py:function, or -- and then a command")
    found = given(options, "use")
    if program:
        found["command"] = program[0] if len(program) == 1 else shlex.join(program)
        found["stop_after"] = "auto"
    return found | given(options, "python") | shared_keys(options)


def shared_keys(options: argparse.Namespace) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for pair in options.param:
        name, equals, value = pair.partition("=")
        if not equals:
            raise ConfigError(f'--param {pair}: write it as name=value, as in "batch_size=8"')
        found.setdefault("params", {})[name] = parse(f"--param {name}", value.encode()).data
    return found | given(options, "watch", "progress")


def config_text(options: argparse.Namespace, *workloads: dict[str, Any], **top: Any) -> str:
    text = io.StringIO()
    yaml = YAML()
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(
        {**given(options, "results", "writes", "network"), **top, "workloads": list(workloads)},
        text,
    )
    header = f"# Written by `corewise {options.action}`. Edit it, and run it with "
    return f"{header}`corewise run --configfile`.\n{text.getvalue()}"


def as_source(options: argparse.Namespace, text: str) -> Source:
    """Its errors name the command, since the user has seen no file."""
    source = parse(f"corewise {options.action}", text.encode())
    source.lines.clear()
    return source


def choose_results_folder(options: argparse.Namespace) -> str:
    """Sets `options.results`, and returns what the user should hear of it."""
    for flag in options.flags:
        if flag.startswith("results="):  # a value of Snakemake's --config
            options.results = flag.removeprefix("results=")
    if options.results is not None:
        return ""
    free = str(ownership.free_folder())
    if free == ownership.USUAL_FOLDER:
        return ""
    options.results = free
    return f" {ownership.USUAL_FOLDER}/ is taken, so the results go to {free}/."


def write_config(options: argparse.Namespace, text: str, note: str) -> str:
    """A file with other contents may hold the user's edits. Returns the one that it wrote."""
    name = f"corewise-{options.action}"
    path, copies = Path(f"{name}.yaml"), 1
    while os.path.lexists(path) and not has_text(path, text):
        copies += 1
        path = Path(f"{name}-{copies}.yaml")
    path.touch(0o600 if Hider(os.environ).text(text) != text else 0o666)
    path.write_text(text, encoding="utf-8")
    notify(f"The config is in {path}.{note}")
    return str(path)
