"""Notices that a command reads what was piped into corewise, which its many runs cannot share."""

import os
import stat

from corewise.sandbox.processes import read_bytes

# Set while planning, for every job that follows.
VARIABLE = "COREWISE_PIPED_INPUT"
REFUSAL = (
    "it reads its standard input, and what was piped to corewise cannot reach each of its runs. "
    "Have it read a file, as in -- 'python train.py < data.txt'. If it needs no input, start "
    "corewise with < /dev/null"
)


def note_ours() -> None:
    try:
        mode = os.fstat(0).st_mode
    except OSError:  # it is closed
        return
    if stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or stat.S_ISSOCK(mode):
        os.environ[VARIABLE] = "1"


def is_given() -> bool:
    return VARIABLE in os.environ


def was_read(keeper: int) -> bool:
    """The keeper shares a file of one byte with the run as its standard input."""
    return is_given() and read_bytes(f"/proc/{keeper}/fdinfo/0").split()[:2] == [b"pos:", b"1"]
