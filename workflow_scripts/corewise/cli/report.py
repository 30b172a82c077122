"""`corewise report`."""

import argparse
import os
from pathlib import Path

from corewise import start
from corewise.cli.subcommand import Subcommand
from corewise.system.notices import show
from corewise.workflow import ownership
from corewise.workflow.folders import Folders


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    default = "default: the latest of results and those that tune chose"
    parser.add_argument("results", nargs="?", type=Path, help=default)


def _execute(options: argparse.Namespace) -> None:
    if os.name != "posix":  # it measures nothing, but takes the same file locks
        start.require_linux()
    from corewise.workflow.report_job import write_outputs

    text, _ = write_outputs(Folders(options.results or ownership.latest_folder()))
    show(text)


COMMAND = Subcommand(
    "report",
    "rebuild the tables and the report from a results folder alone",
    _execute,
    _add_arguments,
)
