"""`corewise tune`: writes a config for one workload, and runs it."""

import argparse
import io
import os
import shlex
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from corewise.cli.run import become_snakemake
from corewise.cli.subcommand import Subcommand, positive_seconds, seconds_or_auto
from corewise.flow import ownership
from corewise.flow.store import has_text
from corewise.plan.source import ConfigError, parse

CONFIG_NAME = "corewise-tune"
DRY_RUN = {"-n", "--dry-run", "--dryrun"}
HEADER = "# Written by `corewise tune`. Edit it, and run it with `corewise run --configfile`."


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.set_defaults(use=None)
    # With a command after --, a bare word is no function but a value for a Snakemake flag.
    if not parser.get_default("program"):
        add("use", nargs="?", help="file.py:function, or a built-in's name")
    add(
        "--param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument for the function",
    )
    add("--python", help="the interpreter to measure in")
    add("--goal", choices=["throughput", "latency"])
    add(
        "--budget",
        type=positive_seconds,
        help="seconds to spend (default: 300; for a command 120, or what ten trials need)",
    )
    add(
        "--allow",
        action="append",
        help="a change to the results that you accept, such as precision",
    )
    add("--max-memory-mb", type=float)
    add("--max-latency-p95-s", type=positive_seconds)
    add(
        "--stop-after",
        type=seconds_or_auto,
        help="time the command's steps for so many seconds (default: auto, as long as it takes)",
    )
    add("--progress", metavar="REGEX", help="a line that the command prints at each step")
    add(
        "--writes",
        choices=["auto", "private", "real"],
        default="auto",
        help="whether what a run writes is thrown away (default: where the kernel allows it)",
    )
    add("--rounds", default="auto", help="a number, or auto (the default)")
    add("--margin", help="the half-width of the gain's interval to aim for, such as 0.03")
    add("--results", metavar="FOLDER")


def _execute(options: argparse.Namespace) -> None:
    from corewise.flow import first_run

    note = _choose_results_folder(options)
    source = parse("corewise tune", config_text(options).encode())
    source.lines.clear()
    if options.program and options.budget is None:
        options.budget = first_run.budget(source, is_dry=bool(DRY_RUN & set(options.flags)))
    else:
        first_run.check(source)
    text = config_text(options)
    path = _config_path(text)
    path.write_text(text, encoding="utf-8")
    print(f"The config is in {path}.{note}")
    become_snakemake(str(path), options.flags)


def config_text(options: argparse.Namespace) -> str:
    program = options.program
    has_stray_word = bool(program and options.flags) and not options.flags[0].startswith("-")
    if bool(options.use) == bool(program) or has_stray_word:
        raise ConfigError("give either file.py:function, or -- and then a command")

    def given(*names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(options, name)) is not None}

    workload: dict[str, Any] = given("use")
    if program:
        workload["command"] = program[0] if len(program) == 1 else shlex.join(program)
    for pair in options.param:
        name, equals, value = pair.partition("=")
        if not equals:
            raise ConfigError(f'--param {pair}: write it as name=value, as in "batch_size=8"')
        workload.setdefault("params", {})[name] = parse(f"--param {name}", value.encode()).data
    workload |= given("python", "stop_after", "progress", "allow")
    if program:
        workload.setdefault("stop_after", "auto")
    limits = given("goal", "budget", "max_memory_mb", "max_latency_p95_s")
    workload |= {"modes": [], "tune": limits or True}
    text = io.StringIO()
    top = given("results", "writes")
    for name, value in given("rounds", "margin").items():
        top[name] = parse(f"--{name}", value.encode()).data
    YAML().dump({**top, "workloads": [workload]}, text)
    return f"{HEADER}\n{text.getvalue()}"


def _choose_results_folder(options: argparse.Namespace) -> str:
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


def _config_path(text: str) -> Path:
    """One with other contents may hold the user's edits."""
    path, copies = Path(f"{CONFIG_NAME}.yaml"), 1
    while os.path.lexists(path) and not has_text(path, text):
        copies += 1
        path = Path(f"{CONFIG_NAME}-{copies}.yaml")
    return path


COMMAND = Subcommand(
    "tune",
    "find the fastest way to run file.py:function, or the command after --",
    _execute,
    _add_arguments,
    needs_linux=True,
    passes_flags=True,
    takes_program=True,
)
