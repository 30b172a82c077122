"""The table of modes: what `threads: N` means in each, and which workloads it fits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

SHAPES = {
    "steps": "a step function",
    "inputs": "inference on fixed inputs",
    "dataset": "inference over a dataset",
    "training": "training",
}
EVERY_SHAPE = frozenset(SHAPES)
INDEPENDENT = frozenset({"steps", "inputs", "dataset"})
WITH_DATASET = frozenset({"dataset", "training"})
TRAINING = frozenset({"training"})


@dataclass(frozen=True)
class Mode:
    engine: str
    """Its file in worker/modes/."""
    counts: Literal["workers", "native_threads", "loader_workers"] | None
    unit: str
    """What N counts, for people."""
    fits: frozenset[str]
    effort: int
    """How much of a user's code must change; among ties the least wins."""
    colour: str
    """From the Okabe-Ito palette, which stays distinct under colour blindness."""
    relieves: tuple[str, ...] = ()
    """The causes that move its trials to the front."""
    changes_results: bool = False
    about: str = ""
    """What it does with a count of N, for the reference."""

    @property
    def has_processes(self) -> bool:
        return self.engine in ("processes", "ddp", "hogwild") or self.counts == "loader_workers"

    @property
    def units(self) -> str:
        return f"{self.unit}es" if self.unit.endswith("s") else f"{self.unit}s"


MODES = {
    "default": Mode(
        "single",
        None,
        "as it is",
        EVERY_SHAPE,
        0,
        "#000000",
        about="The work as you run it now, always measured. Settings do not apply to it.",
    ),
    "serial": Mode(
        "single",
        None,
        "one thread",
        EVERY_SHAPE,
        1,
        "#8c8c8c",
        ("oversubscribed", "small_ops"),
        about="One worker with one native thread: the baseline of speedups.",
    ),
    "intra_op": Mode(
        "single",
        "native_threads",
        "native thread",
        EVERY_SHAPE,
        1,
        "#0072b2",
        ("oversubscribed", "thread_cap"),
        about="One worker with N native threads.",
    ),
    "dataloader": Mode(
        "single",
        "loader_workers",
        "loader worker",
        WITH_DATASET,
        2,
        "#56b4e9",
        ("data_loading",),
        about="N loader workers feed one worker.",
    ),
    "threading": Mode(
        "threads",
        "workers",
        "Python thread",
        INDEPENDENT,
        3,
        "#e69f00",
        ("waiting",),
        about="N Python threads share one build. Not for training.",
    ),
    "asyncio": Mode(
        "tasks",
        "workers",
        "asyncio task",
        frozenset({"steps"}),
        4,
        "#cc79a7",
        ("waiting",),
        about="N tasks on one event loop, for plain steps.",
    ),
    "multiprocessing": Mode(
        "processes",
        "workers",
        "process",
        INDEPENDENT,
        5,
        "#009e73",
        ("gil", "small_ops", "spin_wait"),
        about="N processes with a build each. Not for training; for a command, never recommended.",
    ),
    "ddp": Mode(
        "ddp",
        "workers",
        "DDP rank",
        TRAINING,
        6,
        "#d55e00",
        ("small_ops",),
        about="N gloo ranks share each training batch.",
    ),
    # The palette's yellow, darkened to show on white.
    "hogwild": Mode(
        "hogwild",
        "workers",
        "Hogwild process",
        TRAINING,
        7,
        "#b8a900",
        changes_results=True,
        about="N processes share the weights and split the training steps. It needs `allow`.",
    ),
}


@dataclass(frozen=True)
class ModeChoice:
    """The modes that one kind of work can run in."""

    kind: str
    """For people."""
    fitting: tuple[str, ...]
    usual: tuple[str, ...]
    """Those of a workload that names none."""


def modes_for(shape: str | None) -> ModeChoice:
    """If the shape is unknown, any mode may be named, and none is usual."""
    if shape is None:
        return ModeChoice("unknown", tuple(MODES), ())
    fitting = tuple(name for name, mode in MODES.items() if shape in mode.fits)
    usual = tuple(name for name in fitting if MODES[name].counts)
    return ModeChoice(SHAPES[shape], fitting, usual)
