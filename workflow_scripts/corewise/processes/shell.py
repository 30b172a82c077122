"""Starts a command line so that a crash anywhere in its pipelines shows."""

import shlex
import shutil

# A program that SIGPIPE ended, as `yes` in `yes | python train.py`, has not crashed.
BROKEN_PIPE = 141
# Before each command and at the end, note what failed in the last pipeline. `pipefail` would miss
# all pipelines but the last, and stop `yes | a && b` before b; but a subshell has only that.
PRELUDE = (
    "_corewise() {{ if [ $BASH_SUBSHELL -gt 0 ]; then set -o pipefail; return 0; fi; "
    "while [ $# -gt 1 ]; do case $1 in 0|{broken_pipe}) ;; *) echo $1 >>{notes} ;; esac; shift; "
    "done; }}; set -T; trap '_corewise \"${{PIPESTATUS[@]}}\"' DEBUG EXIT; "
)


def bash() -> str | None:
    return shutil.which("bash")


def argv(command: str, notes: str) -> list[str]:
    """The exit status of each program that failed before a `|` goes to the file `notes`."""
    program = bash()
    if program is None or "|" not in command:
        return ["/bin/sh", "-c", command]
    prelude = PRELUDE.format(broken_pipe=BROKEN_PIPE, notes=shlex.quote(notes))
    return [program, "--posix", "-c", prelude + command, "sh"]
