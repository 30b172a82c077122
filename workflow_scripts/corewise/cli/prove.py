"""`corewise prove`: is the working tree faster than a commit, with the same results?"""

import argparse
import json
import os
import sys
from pathlib import Path

from corewise.cli import one_workload
from corewise.cli.run import add_sandbox_arguments, run_snakemake
from corewise.cli.subcommand import Subcommand
from corewise.config.source import ConfigError
from corewise.workflow import revisions, store
from corewise.workflow.conclude_job import AGAIN_VARIABLE, SILENT_VARIABLE
from corewise.workflow.ownership import USUAL_FOLDER

NEWER = "the working tree"


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = "After these comes NAME.ipynb, or -- and then a command."
    parser.set_defaults(use=None, param=[], watch=None, progress=None)
    add("--rev", default="HEAD", help="the commit to beat (default: HEAD)")
    add("--python", help="the interpreter to measure in")
    add("--allow", action="append", choices=["precision"], help="accept arithmetic with fewer bits")
    add(
        "--json",
        action="store_true",
        help="print the verdict; `corewise schema prove` describes it",
    )
    add(
        "--markdown",
        metavar="FILE",
        type=Path,
        help="add a summary for a pull request to this file",
    )
    add("--results", metavar="FOLDER", help="where to write")
    add_sandbox_arguments(parser)


def _execute(options: argparse.Namespace) -> None:
    from corewise.workflow import first_run

    work = one_workload.workload(options)
    if not options.program:
        raise ConfigError("give the command after --, as in: corewise prove -- python train.py")
    try:
        edited = revisions.edited_files(options.rev, os.getcwd())
    except revisions.RevisionError as error:
        raise ConfigError(f"corewise prove: {error}") from None
    note = one_workload.choose_results_folder(options)
    work |= {"prove": True}
    before = {"name": options.rev, **work, "rev": options.rev}
    after = {"name": NEWER, **work, "against": options.rev, **one_workload.given(options, "allow")}
    after |= {"watch": edited} if edited else {}
    text = one_workload.config_text(options, before, after, rounds="auto", inspect="only")
    first_run.check(one_workload.as_source(options, text))
    path = one_workload.write_config(options, text, note)
    os.environ |= {AGAIN_VARIABLE: "1", **({SILENT_VARIABLE: "1"} if options.json else {})}
    if status := run_snakemake(path, ["--forcerun", "search", *options.flags]):
        sys.exit(status)
    if one_workload.is_dry(options):
        return
    results = Path(os.path.expanduser(options.results or USUAL_FOLDER))
    entry = store.read_json(results / "advice.json")["workloads"][-1]
    if options.json:
        print(json.dumps(entry["proof"], indent=2, ensure_ascii=False))
    if options.markdown:
        with options.markdown.open("a", encoding="utf-8") as file:
            file.write(entry["proof_markdown"])
    sys.exit(entry["proof"]["status"])


COMMAND = Subcommand(
    "prove",
    "check that your edit makes the whole job faster and leaves its results as they were",
    _execute,
    _add_arguments,
    needs_linux=True,
    passes_flags=True,
    takes_program=True,
)
