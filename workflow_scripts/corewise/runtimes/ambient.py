"""What acts on a call from outside the model."""

from __future__ import annotations

import random
import sys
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
