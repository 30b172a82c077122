"""Runs `python script.py` or `python -m module` from a fork server, or as a patched copy."""

from __future__ import annotations

import atexit
import os
import runpy
import sys
import threading
from typing import NoReturn

from corewise.records.notebooks import is_notebook
from corewise.worker import heap, native
from corewise.worker.script import notebook
from corewise.worker.script.hook import install


def run(words: list[str], threads: int | None, heap_seed: int | None) -> NoReturn:
    """`words` follow `python`. The pools have read their variables, so a call sizes them."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(write_through=True, line_buffering=True)  # type: ignore[union-attr]
    if threads is not None:
        native.set_threads(threads)
    _reseed()
    install()
    if heap_seed is not None:  # or every fork would repeat its fork server's luck
        heap.shuffle(heap_seed)
    status = _run_main(words)
    # What an interpreter does as it exits; a fork must not return into the fork server.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    os._exit(status)


def main() -> NoReturn:
    """For `python -c`, with the script and its arguments after that."""
    sys.path[:] = filter(None, sys.path)
    sys.exit(_run_main(sys.argv[1:]))


def _reseed() -> None:
    """A new interpreter would have seeded these afresh. `random` sees to that itself."""
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def _run_main(words: list[str]) -> int:
    try:
        if words[0] == "-m":
            sys.argv = words[1:]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = words
            sys.path.insert(0, os.path.dirname(os.path.realpath(words[0])))
            path = os.path.abspath(words[0])
            if is_notebook(path):
                notebook.enter(path)
            runpy.run_path(path, run_name="__main__")
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
        return 1
    except BaseException:
        if is_notebook(words[0]):
            notebook.print_error()
        else:
            sys.excepthook(*sys.exc_info())
        return 1
    return 0
