"""What the rules run: `python job.py RESULTS SNAKEMAKE_PID JOB ARGUMENT...`.

Each job imports only what it needs: a timing job must not pay for pandas or seaborn. Beside
Snakemake, the job server spares most jobs even that.
"""

import atexit
import gc
import importlib
import os
import signal
import sys
import time

# The exit status of a job that has told the user what is wrong: sysexits' EX_CANTCREAT.
EXPLAINED = 73
# Snakemake's own handler needs a few milliseconds, and more on a busy machine.
SIGNAL_DELAY_S = 2.0
JOBS = {
    "measure": "measure_job:measure",
    "search": "search_job:run_search",
    "stopped": "stopped_job:tell",
    "report": "report_job:report",
    "conclude": "conclude_job:conclude",
    "serve": "job_server:serve",
}
# The jobs that a run has many of, and what the job server imports for each.
SERVED = {
    "measure": ["corewise.workflow.measure_job"],
    "search": ["corewise.workflow.search_job"],
}


def spare_the_collector() -> None:
    """Walking all that pandas, SciPy and seaborn import takes a quarter of a short job's time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def let_snakemake_stop_first(number: int, _: object) -> None:
    """A signal to the whole group reaches us too. Our death before it acts would be an error."""
    time.sleep(SIGNAL_DELAY_S)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def stop_after_snakemake() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, let_snakemake_stop_first)


def main(results: str, snakemake: str, job: str, *arguments: str) -> int:
    stop_after_snakemake()
    if job in SERVED:
        from corewise.workflow.job_client import hand_over

        status = hand_over(int(snakemake), [results, snakemake, job, *arguments])
        if status is not None:
            return status
    from corewise.system.exclusive import die_with

    die_with(int(snakemake))
    return run(results, snakemake, job, *arguments)


def run(results: str, snakemake: str, job: str, *arguments: str) -> int:
    from pathlib import Path

    from corewise.workflow.folders import Folders
    from corewise.workflow.store import StoreError

    stop_after_snakemake()
    if job in ("search", "report", "stopped", "serve"):
        spare_the_collector()
    if job in ("measure", "search"):  # they borrow its fork servers
        arguments = (snakemake, *arguments)
    module, function = JOBS[job].split(":")
    try:
        do = getattr(importlib.import_module(f"corewise.workflow.{module}"), function)
        return int(do(Folders(Path(results)), *arguments) or 0)
    except StoreError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        place = f" at {error.filename}" if error.filename else ""
        print(
            f"corewise stopped{place}: {error.strerror or error}. "
            "Finished rounds are kept; mend this and run again.",
            file=sys.stderr,
        )
    return EXPLAINED


if __name__ == "__main__":
    # Started by path, so that it is this copy of the package that runs, installed or not.
    sys.path[0] = os.path.dirname(os.path.dirname(sys.path[0]))
    sys.exit(main(*sys.argv[1:]))
