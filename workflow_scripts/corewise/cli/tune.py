"""`corewise tune`: writes a config for one workload, and runs it."""

import argparse

from corewise.cli import one_workload
from corewise.cli.one_workload import given
from corewise.cli.run import become_snakemake
from corewise.cli.subcommand import Subcommand, positive_seconds, seconds_or_auto


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    one_workload.add_arguments(parser, "NAME.ipynb, file.py:function, or a built-in's name")
    add = parser.add_argument
    add("--goal", choices=["throughput", "latency"], help="what to make best")
    add(
        "--budget",
        type=positive_seconds,
        help="seconds to spend (default: 300; for a command 150, and 90 more to compile)",
    )
    add(
        "--allow",
        action="append",
        help="a change to the results that you accept, such as precision",
    )
    add(
        "--try",
        action="append",
        metavar="EDIT.patch",
        help="a diff of your own, to try alone and with ours",
    )
    add("--max-error", help="the largest change to the results that --allow accepts, such as 2%%")
    add("--max-memory-mb", type=float, help="recommend nothing that needs more")
    add("--max-latency-p95-s", type=positive_seconds, help="recommend nothing with slower steps")
    add(
        "--stop-after",
        type=seconds_or_auto,
        help="time the command's steps for so many seconds (default: auto, as long as it takes)",
    )
    add("--rounds", default="auto", help="a number, or auto (the default)")
    add("--margin", help="the half-width of the gain's interval to aim for, such as 0.03")


def _execute(options: argparse.Namespace) -> None:
    from corewise.workflow import first_run

    note = one_workload.choose_results_folder(options)
    source = one_workload.as_source(options, config_text(options))
    if options.program and options.budget is None:
        options.budget = first_run.budget(source, one_workload.is_dry(options))
    else:
        first_run.check(source)
    path = one_workload.write_config(options, config_text(options), note)
    become_snakemake(path, options.flags)


def config_text(options: argparse.Namespace) -> str:
    workload = one_workload.workload(options) | given(
        options, "stop_after", "try", "allow", "max_error"
    )
    limits = given(options, "goal", "budget", "max_memory_mb", "max_latency_p95_s")
    workload |= {"modes": [], "tune": limits or True}
    return one_workload.config_text(options, workload, **one_workload.rounds_and_margin(options))


COMMAND = Subcommand(
    "tune",
    "find the fastest way to run file.py:function, or the command after --",
    _execute,
    _add_arguments,
    needs_linux=True,
    passes_flags=True,
    takes_program=True,
)
