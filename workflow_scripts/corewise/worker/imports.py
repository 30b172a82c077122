"""Acts on a library once the user's code has imported it.

To import it for them would come too early: scripts often set OMP_NUM_THREADS just before they do.
"""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

# It gets the module's name, the module, and the function that runs the module's code.
Wrapper = Callable[[str, Any, Callable[[Any], None]], None]


class _Finder:
    def __init__(self, is_wanted: Callable[[str], bool], wrapper: Wrapper) -> None:
        self.is_wanted, self.wrapper = is_wanted, wrapper
        self.searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if self.searching or not self.is_wanted(name):
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = functools.partial(self._run, name, spec.loader.exec_module)
        return spec

    def _run(self, name: str, execute: Callable[[Any], None], module: Any) -> None:
        self.wrapper(name, module, execute)


def around_imports(is_wanted: Callable[[str], bool], wrapper: Wrapper) -> None:
    sys.meta_path.insert(0, _Finder(is_wanted, wrapper))


def after_import(name: str, action: Callable[[Any], None]) -> None:
    """Call `action` with the module: now if it is loaded, or else as soon as it is."""

    def execute_and_act(_: str, module: Any, execute: Callable[[Any], None]) -> None:
        execute(module)
        action(module)

    if name in sys.modules:
        action(sys.modules[name])
    else:
        around_imports(lambda other: other == name, execute_and_act)
