"""`corewise run`."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from corewise.cli.subcommand import Subcommand
from corewise.cli.workflow_path import PACKAGE, snakefile
from corewise.flow.configs import CONFIG_VARIABLE


def become_snakemake(configfile: str | None, flags: Sequence[str]) -> NoReturn:
    """In this very process, so that signals and the exit status need no passing on."""
    if configfile:
        os.environ[CONFIG_VARIABLE] = os.path.abspath(configfile)
    # By path and with -P, so that no file of the user's is taken for a module of Snakemake's.
    starter = [sys.executable, "-P", str(PACKAGE / "start.py")]
    # Later flags win, so the user's own --cores does.
    command = [*starter, "--cores", "1", "-s", str(snakefile()), *flags]
    sys.stdout.flush()
    os.execv(sys.executable, command)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--configfile", help="default: config.yaml")


COMMAND = Subcommand(
    "run",
    "run the workflow; other flags go to Snakemake",
    lambda options: become_snakemake(options.configfile, options.flags),
    _add_arguments,
    needs_linux=True,
    passes_flags=True,
)
