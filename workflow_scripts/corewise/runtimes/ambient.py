"""What acts on a call from outside the model."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterable
from typing import Any

# Where exports are kept, if not under ~/.cache.
FOLDER_VARIABLE = "EXPORTED_MODELS"


def random_state() -> list[Any]:
    """It changes with every draw from Python's, torch's or NumPy's own generator."""
    states: list[Any] = [random.getstate()]
    if "torch" in sys.modules:
        states.append(bytes(sys.modules["torch"].get_rng_state().tolist()))
    if "numpy.random" in sys.modules:
        _, words, position, *_ = sys.modules["numpy.random"].get_state()
        states.append((words.tobytes(), position))
    return states


def has_autocast(torch: Any) -> bool:
    try:
        return bool(torch.is_autocast_enabled("cpu"))
    except TypeError:  # before torch 2.4
        return bool(torch.is_autocast_cpu_enabled())


def exports_of(models: Iterable[Any]) -> list[dict[str, Any]]:
    """The fields of an `ExportUse` for each that a runtime has taken over.

    It is known by its method, since a patched script has a copy of its own of the class.
    """
    forwards = (getattr(model, "forward", None) for model in models)
    return [forward.summary() for forward in forwards if forward and hasattr(forward, "summary")]
