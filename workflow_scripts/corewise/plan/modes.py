"""The table of modes: what `threads: N` means in each, and which workloads it fits."""

from dataclasses import dataclass
from typing import Literal

SHAPES = {
    "steps": "a step function",
    "inputs": "inference on fixed inputs",
    "dataset": "inference over a dataset",
    "training": "training",
    "command": "a command",
}
ALL = frozenset(SHAPES)
INDEPENDENT = frozenset({"steps", "inputs", "dataset"})


@dataclass(frozen=True)
class Mode:
    engine: str
    """A key of `worker.modes.ENGINES`."""
    counts: Literal["workers", "native_threads", "loader_workers"] | None
    unit: str
    """What N counts, for people."""
    fits: frozenset[str]
    effort: int
    """How much of a user's code must change; among ties the least wins."""
    colour: str
    """From the Okabe-Ito palette, which stays distinct under colour blindness."""
    only_if_named: frozenset[str] = frozenset()
    changes_results: bool = False

    @property
    def has_processes(self) -> bool:
        return self.engine in ("processes", "ddp", "hogwild") or self.counts == "loader_workers"


MODES = {
    "default": Mode("single", None, "today's way", ALL, 0, "#000000", only_if_named=ALL),
    "serial": Mode("single", None, "one thread", ALL, 1, "#8c8c8c", only_if_named=ALL),
    "intra_op": Mode("single", "native_threads", "native thread", ALL, 1, "#0072b2"),
    "dataloader": Mode(
        "single",
        "loader_workers",
        "loader worker",
        frozenset({"dataset", "training"}),
        2,
        "#56b4e9",
    ),
    "threading": Mode("threads", "workers", "Python thread", INDEPENDENT, 3, "#e69f00"),
    "asyncio": Mode("asyncio", "workers", "asyncio task", frozenset({"steps"}), 4, "#cc79a7"),
    "multiprocessing": Mode(
        "processes",
        "workers",
        "process",
        INDEPENDENT | {"command"},
        5,
        "#009e73",
        only_if_named=frozenset({"command"}),
    ),
    "ddp": Mode("ddp", "workers", "DDP rank", frozenset({"training"}), 6, "#d55e00"),
    "hogwild": Mode(
        "hogwild",
        "workers",
        "Hogwild process",
        frozenset({"training"}),
        7,
        "#b8a900",  # the palette's yellow, darkened to show on white
        changes_results=True,
    ),
}


def usual_modes(shape: str) -> list[str]:
    """The modes of a workload that names none."""
    return [name for name, mode in MODES.items() if shape in mode.fits - mode.only_if_named]
