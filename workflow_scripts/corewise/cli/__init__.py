"""The `corewise` command: a thin front for the workflow, with one file for each of its commands."""

import argparse
import sys
from collections.abc import Sequence

import corewise
from corewise import start
from corewise.cli import (
    compare,
    exec,
    init,
    prove,
    report,
    run,
    schema,
    skill,
    tune,
    why,
    workflow_path,
)
from corewise.cli.subcommand import Subcommand
from corewise.cli.workflow_path import snakefile
from corewise.config.source import ConfigError
from corewise.records.errors import UnwatchableError
from corewise.records.notebooks import is_notebook
from corewise.workflow.store import StoreError

__all__ = ["main", "make_parser", "snakefile", "split_words"]

COMMANDS = (
    init.COMMAND,
    run.COMMAND,
    tune.COMMAND,
    why.COMMAND,
    exec.COMMAND,
    prove.COMMAND,
    compare.COMMAND,
    report.COMMAND,
    schema.COMMAND,
    skill.COMMAND,
    workflow_path.COMMAND,
)


def make_parser(program: Sequence[str] = ()) -> argparse.ArgumentParser:
    """`program` is the user's own command line, which came after `--`."""
    parser = argparse.ArgumentParser(
        "corewise", description="Why is the CPU idle, and what makes it faster?"
    )
    parser.add_argument("--version", action="version", version=corewise.__version__)
    parsers = parser.add_subparsers(dest="action", required=True)
    for command in COMMANDS:
        own = parsers.add_parser(
            command.name, help=command.about, description=command.about, allow_abbrev=False
        )
        own.set_defaults(subcommand=command, program=list(program))
        if command.add_arguments:
            command.add_arguments(own)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words, program = split_words(list(sys.argv[1:] if argv is None else argv))
    parser = make_parser(program)
    options, flags = parser.parse_known_args(words)
    command: Subcommand = options.subcommand
    if flags and not command.passes_flags:
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    options.flags = flags
    if command.needs_linux:
        start.require_linux()
    try:
        command.execute(options)
    except (ConfigError, StoreError, UnwatchableError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


def split_words(words: list[str]) -> tuple[list[str], list[str]]:
    """Our own words, and the user's command line. A notebook's name stands for one."""
    takers = [command.name for command in COMMANDS if command.takes_program]
    if not words or words[0] not in takers:
        return words, []
    if "--" not in words:
        names = [word for word in words if is_notebook(word) and not word.startswith("-")]
        if len(names) != 1 or words[0] == compare.COMMAND.name:
            return words, []
        return [word for word in words if word not in names], ["python", *names]
    at = words.index("--")
    return words[:at], words[at + 1 :]
