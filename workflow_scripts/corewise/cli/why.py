"""`corewise why`."""

import argparse

from corewise.cli.subcommand import Subcommand, positive_seconds
from corewise.measure.notices import show


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pid", type=int)
    parser.add_argument("--seconds", type=positive_seconds, default=3.0)


def _execute(options: argparse.Namespace) -> None:
    from corewise.measure.observe import observe
    from corewise.report.running_job import verdict

    show(verdict(observe(options.pid, options.seconds)))


COMMAND = Subcommand(
    "why",
    "watch a running job, without touching it, and say why it leaves the CPU idle",
    _execute,
    _add_arguments,
    needs_linux=True,
)
