"""The table of settings: their values, and the modes that they bear on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from corewise.plan.modes import MODES

EVERY_MODE = frozenset(MODES)


@dataclass(frozen=True)
class Setting:
    values: Literal["count", "flag", "seconds", "variables", "arguments"] | tuple[str, ...]
    default: Any
    about: str
    modes: frozenset[str] = EVERY_MODE
    from_outside: bool = False
    """It is set through the environment: it needs no change of code, and reaches a command."""
    changes_results: bool = False


def _choice(*values: str, about: str, **more: Any) -> Setting:
    return Setting(values, values[0], about, **more)


SETTINGS = {
    "threads_per_worker": Setting(
        "count",
        1,
        "Native threads in each worker.",
        EVERY_MODE - {"serial", "intra_op"},
        from_outside=True,
    ),
    "inter_op_threads": Setting("count", None, "Size of torch's inter-op pool."),
    "pin": Setting("flag", False, "Give each worker physical cores of its own.", from_outside=True),
    "channels_last": Setting("flag", False, "Keep images and filters in NHWC order."),
    "compile": Setting("flag", False, "Use torch.compile, with freezing for inference."),
    "flush_denormal": Setting("flag", False, "Treat denormal numbers as zero."),
    "allocator": _choice(
        "default",
        "retain",
        "jemalloc",
        "tcmalloc",
        about="The memory allocator.",
        from_outside=True,
    ),
    "wait_policy": _choice(
        "default", "passive", "active", about="How idle OpenMP threads wait.", from_outside=True
    ),
    "precision": _choice(
        "float32", "bfloat16", "int8", about="The arithmetic.", changes_results=True
    ),
    "start_method": _choice(
        "forkserver",
        "spawn",
        about="How processes start.",
        modes=frozenset(name for name, mode in MODES.items() if mode.has_processes),
    ),
    "switch_interval": Setting(
        "seconds", 0.005, "How long a thread may keep the GIL.", frozenset({"threading"})
    ),
    "env": Setting("variables", {}, "Variables laid over the workload's.", from_outside=True),
    "params": Setting("arguments", {}, "Arguments laid over the workload's; the work is the same."),
}


def that_matter(settings: Mapping[str, Any], mode: str) -> dict[str, Any]:
    """Drop the settings that are at their default or do not bear on the mode."""
    return {
        name: value
        for name, value in settings.items()
        if value != SETTINGS[name].default and mode in SETTINGS[name].modes
    }
