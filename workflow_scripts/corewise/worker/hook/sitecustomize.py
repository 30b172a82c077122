"""Starts `corewise.worker.script` inside an unmodified script.

This folder goes first on a command's PYTHONPATH, so Python imports this file as it starts. It then
runs the sitecustomize that it hid.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


def run(name: str, folders: list[str], known_as: str) -> None:
    spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if spec is not None and spec.loader is not None:
        module = sys.modules[known_as] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
if {"COREWISE_HOOK", "COREWISE_COPIES", "COREWISE_THREADS"} & os.environ.keys():
    run("main", [os.path.dirname(HERE)], "corewise_main")  # which makes the package importable
    from corewise.worker.script.hook import install

    install()
run("sitecustomize", sys.path, "sitecustomize")
