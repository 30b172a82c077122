"""Has Python read patched copies in place of the user's files, which keep their names."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import io
import linecache
import os
import sys
from typing import Any

from corewise.worker.own_code import is_own, real_path

RUN_MAIN = "from corewise.worker.script.forked import main; main()"


class NewFiles:
    """Finds the modules that a patch adds, where Python would find them once it is applied."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        for folder in sys.path if self.paths and path is None else ():
            if (file := os.path.join(real_path(folder), f"{name}.py")) in self.paths:
                return importlib.util.spec_from_file_location(name, file)
        return None


def read_instead(copies: dict[str, str], rewrites_main: bool) -> None:
    loader: Any = importlib.machinery.SourceFileLoader
    plain_code, plain_open = loader.get_code, io.open_code

    def source_of(path: str) -> bytes | None:
        copy = copies.get(real_path(path))
        if copy is None:
            return None
        with open(copy, "rb") as file:
            source = file.read()
        lines = importlib.util.decode_source(source).splitlines(keepends=True)
        linecache.cache[path] = len(source), None, lines, path  # for tracebacks and TorchScript
        return source

    def get_code(self: Any, name: str) -> Any:
        """No bytecode is read or written for a copy."""
        source = source_of(self.path)
        return plain_code(self, name) if source is None else self.source_to_code(source, self.path)

    def open_code(path: str) -> Any:
        source = source_of(path)
        return plain_open(path) if source is None else io.BytesIO(source)

    sys.meta_path.append(NewFiles([path for path in copies if not os.path.exists(path)]))
    loader.get_code, io.open_code = get_code, open_code
    is_replaced = real_path(sys.argv[0]) in copies or (rewrites_main and is_own(sys.argv[0]))
    if "__file__" not in vars(sys.modules["__main__"]) and is_replaced:
        _start_again_through_runpy()


def _start_again_through_runpy() -> None:
    """Python reads its main file with none of the above."""
    with open("/proc/self/cmdline", "rb") as file:
        words = list(map(os.fsdecode, file.read().split(b"\0")[:-1]))
    flags = words[1 : len(words) - len(sys.argv)]
    os.execv(sys.executable, [sys.executable, *flags, "-c", RUN_MAIN, *sys.argv])
