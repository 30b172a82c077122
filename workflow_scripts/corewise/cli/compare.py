"""`corewise compare`: faster or slower? It writes a config of two workloads, and runs it."""

import argparse
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from corewise.cli import one_workload
from corewise.cli.run import run_snakemake
from corewise.cli.subcommand import Subcommand, percent
from corewise.config.load import is_function
from corewise.config.secret_words import Hider
from corewise.config.source import ConfigError
from corewise.records.work import USUAL_MARGIN
from corewise.system.notices import notify
from corewise.workflow import store
from corewise.workflow.conclude_job import JSON_VARIABLE
from corewise.workflow.folders import Folders
from corewise.workflow.ownership import USUAL_FOLDER

SLOWER, DIFFERENT = 3, 4
# A finer margin than this is seldom reached on a shared machine.
LEAST_MARGIN = 0.02
USAGE = (
    "give two quoted commands or two file.py:function; or one of either, with --rev REV or "
    "--python A --python B"
)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if parser.get_default("program"):
        parser.set_defaults(sides=[])
    else:
        add(
            "sides",
            nargs="*",
            metavar="A B",
            help="quoted commands or file.py:function, B the newer",
        )
    add("--rev", help="compare that git commit with the working tree")
    add("--python", action="append", default=[], help="the interpreter; give two to compare them")
    one_workload.add_shared_arguments(parser)
    add("--rounds", default="auto", help="a number, or auto (the default)")
    add("--margin", help="within this, two speeds are the same (default: 5%%, or --fail-slower)")
    add(
        "--fail-slower",
        type=percent,
        metavar="PERCENT",
        help=f"exit with {SLOWER} if B is proven slower, and by more than this",
    )
    add(
        "--fail-different",
        action="store_true",
        help=f"exit with {DIFFERENT} if B computes something else",
    )
    add("--json", action="store_true", help="print B's entry of advice.json")
    add(
        "--markdown",
        metavar="FILE",
        type=Path,
        help="add a summary for a pull request to this file",
    )


def _execute(options: argparse.Namespace) -> None:
    from corewise.workflow import first_run

    note = one_workload.choose_results_folder(options)
    text = one_workload.config_text(options, *_workloads(options), **_top_keys(options))
    first_run.check(one_workload.as_source(options, text))
    path = one_workload.write_config(options, text, note)
    if options.json:
        os.environ[JSON_VARIABLE] = "1"
    # An edit to a file that is no source, such as a config, would not make anything stale.
    folders = Folders(Path(os.path.expanduser(options.results or USUAL_FOLDER)))
    folders.surveys.unlink(missing_ok=True)
    if status := run_snakemake(path, ["--forceall", *options.flags]):
        sys.exit(status)
    if not one_workload.is_dry(options):
        _conclude(options, store.read_json(folders.results / "advice.json")["workloads"][-1])


def _conclude(options: argparse.Namespace, entry: dict[str, Any]) -> None:
    found, limit = entry["comparison"], options.fail_slower
    if options.markdown:
        with options.markdown.open("a", encoding="utf-8") as file:
            file.write(found["markdown"])
    if options.fail_different and found["results_changed"]:
        notify("It computes something else, which --fail-different does not allow.")
        sys.exit(DIFFERENT)
    loss = 1 - found["ratio"]
    if limit is not None and found["verdict"] == "slower" and loss > limit:
        notify(f"It is {loss:.1%} slower, and --fail-slower allows {100 * limit:g}%.")
        sys.exit(SLOWER)


def _top_keys(options: argparse.Namespace) -> dict[str, Any]:
    top = one_workload.rounds_and_margin(options)
    if options.fail_slower and options.fail_slower < USUAL_MARGIN:
        top.setdefault("margin", max(LEAST_MARGIN, options.fail_slower))
    return {**top, "inspect": "only"}


def _workloads(options: argparse.Namespace) -> list[dict[str, Any]]:
    program, pythons = options.program, options.python
    sides = [program[0] if len(program) == 1 else shlex.join(program)] if program else options.sides
    has_two = len(sides) == 2 or len(pythons) == 2 or options.rev
    if not (has_two and 1 <= len(sides) <= 2 and len(pythons) <= 2) or one_workload.has_stray_word(
        options
    ):
        raise ConfigError(USAGE)
    pair = []
    for at in (0, -1):
        is_use = not program and is_function(sides[at]) and not re.search(r"^python\S* ", sides[at])
        one = {"use": sides[at]} if is_use else {"command": sides[at], "stop_after": "auto"}
        one |= {"python": pythons[at]} if pythons else {}
        pair.append(one | one_workload.shared_keys(options))
    before, after = _names(options, sides)
    revision = one_workload.given(options, "rev")
    return [{"name": before, **pair[0], **revision}, {"name": after, **pair[1], "against": before}]


def _names(options: argparse.Namespace, sides: list[str]) -> list[str]:
    """By what tells them apart."""
    shown = list(map(Hider(os.environ).text, sides))
    for names in ([options.rev, "the working tree"], shown, options.python):
        if all(names) and len(set(names)) == 2:
            return names
    return ["A", "B"]


COMMAND = Subcommand(
    "compare",
    "say whether B is faster or slower than A: two commands, functions, interpreters or commits",
    _execute,
    _add_arguments,
    needs_linux=True,
    passes_flags=True,
    takes_program=True,
)
