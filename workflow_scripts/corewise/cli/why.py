"""`corewise why`: where the time goes, in a running job, a command or a function."""

import argparse
import json
import os

from corewise.cli import one_workload
from corewise.cli.run import become_snakemake
from corewise.cli.subcommand import Subcommand, positive_seconds
from corewise.config.source import ConfigError
from corewise.system.notices import show
from corewise.workflow.conclude_job import JSON_VARIABLE

# Half for the counters, and half for 250 stacks.
USUAL_SECONDS = 5.0


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    one_workload.add_arguments(parser, "a process id, NAME.ipynb, file.py:function or a built-in")
    about = f"how long to watch a process (default: {USUAL_SECONDS:g})"
    parser.add_argument("--seconds", type=positive_seconds, help=about)
    parser.add_argument("--json", action="store_true", help="print its entry of advice.json")


def _execute(options: argparse.Namespace) -> None:
    if not (options.use or options.program):
        raise ConfigError("give a process id, file.py:function, or -- and then a command")
    if options.use and options.use.isdecimal():
        _watch_process(options)
    else:
        _inspect(options)


def _watch_process(options: argparse.Namespace) -> None:
    from corewise.profile.observe import observe
    from corewise.report.running_job import verdict, verdict_as_json

    unfit = one_workload.given(
        options, "python", "watch", "progress", "results", "writes", "network"
    )
    if words := [*options.flags, *(f"--{name}" for name in unfit)]:
        raise ConfigError(f"{words[0]} does not go with a process id")
    seen = observe(int(options.use), options.seconds or USUAL_SECONDS)
    if options.json:
        print(json.dumps(verdict_as_json(seen), indent=2))
    else:
        show(verdict(seen))


def _inspect(options: argparse.Namespace) -> None:
    from corewise.workflow import first_run

    if options.seconds:
        raise ConfigError("--seconds goes with a process id only")
    note = one_workload.choose_results_folder(options)
    workload = one_workload.workload(options) | {"inspect": "only"}
    text = one_workload.config_text(options, workload, rounds="auto")
    first_run.check(one_workload.as_source(options, text))
    path = one_workload.write_config(options, text, note)
    if options.json:
        os.environ[JSON_VARIABLE] = "1"
    # Its data or the machine may have changed, and looking again takes only seconds.
    become_snakemake(path, ["--forceall", *options.flags])


COMMAND = Subcommand(
    "why",
    "say where the time goes, and why: in a running job, file.py:function, or the command after --",
    _execute,
    _add_arguments,
    needs_linux=True,
    passes_flags=True,
    takes_program=True,
)
