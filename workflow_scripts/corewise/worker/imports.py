"""Acts on a library once the user's code has imported it.

To import it for them would come too early: scripts often set OMP_NUM_THREADS just before they do.
"""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from typing import Any


class _Finder:
    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self.name, self.action = name, action
        self.searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_act(module: Any) -> None:
                execute(module)
                self.action(module)

            spec.loader.exec_module = execute_and_act
        return spec


def after_import(name: str, action: Callable[[Any], None]) -> None:
    """Call `action` with the module: now if it is loaded, or else as soon as it is."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, action))
