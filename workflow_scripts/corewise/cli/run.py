"""`corewise run`."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from corewise import start
from corewise.cli.subcommand import Subcommand
from corewise.cli.workflow_path import PACKAGE, snakefile
from corewise.workflow.configs import CONFIG_VARIABLE, FLAGS_VARIABLE


def become_snakemake(configfile: str | None, flags: Sequence[str]) -> NoReturn:
    """In this very process, so that signals and the exit status need no passing on."""
    # By path and with -P, so that no file of the user's is taken for a module of Snakemake's.
    starter = [sys.executable, "-P", str(PACKAGE / "start.py")]
    command = [*starter, *_arguments(configfile, flags)]
    sys.stdout.flush()
    os.execv(sys.executable, command)


def run_snakemake(configfile: str, flags: Sequence[str]) -> int:
    """For a command that has more to do afterwards. Returns its exit status."""
    try:
        start.snakemake_main(_arguments(configfile, flags))
    except SystemExit as ending:
        if not isinstance(ending.code, int | None):
            raise
        return ending.code or 0
    return 0


def _arguments(configfile: str | None, flags: Sequence[str]) -> list[str]:
    """It also names the config, by a variable. Later flags win, so the user's own --cores does."""
    if configfile:
        os.environ[CONFIG_VARIABLE] = os.path.abspath(configfile)
    return ["--cores", "1", "-s", str(snakefile()), *flags]


def add_sandbox_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--writes",
        choices=["private", "real", "auto"],
        metavar="{private,real}",
        help="private, the default, throws away what a run writes; "
        "with real, each of the many runs changes and deletes your files for good",
    )
    parser.add_argument(
        "--network",
        action="store_const",
        const=True,
        help="let each of the many runs really connect to other programs and machines",
    )


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--configfile", help="the config (default: config.yaml)")
    add_sandbox_arguments(parser)


def _execute(options: argparse.Namespace) -> NoReturn:
    given = {key: value for key in ("writes", "network") if (value := getattr(options, key))}
    os.environ[FLAGS_VARIABLE] = json.dumps(given)
    become_snakemake(options.configfile, options.flags)


COMMAND = Subcommand(
    "run",
    "run the workflow; other flags go to Snakemake",
    _execute,
    _add_arguments,
    needs_linux=True,
    passes_flags=True,
)
