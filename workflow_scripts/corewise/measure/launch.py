"""Works out how to start one side: its layout, variables and CPUs."""

import os
from dataclasses import dataclass
from pathlib import Path

from corewise.measure.machine import ALLOCATOR_PACKAGES
from corewise.measure.records import Host, ReadBack
from corewise.measure.tree import SCRATCH
from corewise.measure.view import View
from corewise.plan import variables
from corewise.plan.cells import Cell, Layout, Work, digest, layout
from corewise.plan.pinning import deal
from corewise.plan.settings import SETTINGS
from corewise.worker.spec import SkipError

# Offline rather than off where there is a choice, so that the cost of logging is still measured.
QUIET_TRACKERS = {
    "WANDB_MODE": "offline",
    "WANDB_DIR": SCRATCH,
    "MLFLOW_TRACKING_URI": f"file://{SCRATCH}/mlruns",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "COMET_START_ONLINE": "0",
    "COMET_OFFLINE_DIRECTORY": SCRATCH,
    "CLEARML_OFFLINE_MODE": "1",
    "NEPTUNE_MODE": "debug",
    "SWANLAB_MODE": "disabled",
}


@dataclass(frozen=True)
class Launch:
    work: Work
    cell: Cell
    layout: Layout
    env: dict[str, str]
    pinned: list[list[int]] | None
    heap_seed: int | None
    view: View | None

    @property
    def executable(self) -> str:
        return self.work.interpreters[self.cell.python].executable


def prepare(
    work: Work, cell: Cell, host: Host, cache: Path | None = None, seed: int | None = None
) -> Launch:
    """Raises `SkipError` for a cell that cannot run here."""
    shape = layout(cell, work.today)
    _check(work, shape, host)
    changes = variables.changes(
        shape, work.variables, host.machine.allocators, work.profile.shape == "training"
    )
    # Snakemake has overwritten some of the user's variables; the plan has them as they were.
    quiet = {} if work.writes == "real" else QUIET_TRACKERS
    users = {
        **os.environ,
        **quiet,
        **work.env,
        **dict.fromkeys(variables.RECORDED),
        **work.variables,
    }
    env = {name: value for name, value in {**users, **changes}.items() if value is not None}
    if seed is not None:
        env.setdefault("PYTHONHASHSEED", str(seed))
    if cache is not None:
        # A cache for each cell: its first round shows the full cost of compiling, and later
        # rounds do not pay it again. The default place is under TMPDIR, which is new each time.
        identity = [work.key, cell.python, cell.mode, cell.threads, cell.settings]
        own = str(cache / digest([identity, work.interpreters[cell.python].fingerprint]))
        if shape.settings.get("compile") or "TORCHINDUCTOR_CACHE_DIR" not in env:
            env["TORCHINDUCTOR_CACHE_DIR"] = own
    name = digest([work.folder, work.use, work.command, work.params, work.env])
    view = View.of(work.folder, env, cache, name) if work.private else None
    return Launch(work, cell, shape, env, _pin(shape, host), seed, view)


def _check(work: Work, shape: Layout, host: Host) -> None:
    allocator = shape.settings.get("allocator")
    if allocator in ALLOCATOR_PACKAGES and allocator not in host.machine.allocators:
        raise SkipError(
            f"{allocator} is not installed; get it with {ALLOCATOR_PACKAGES[allocator]}"
        )
    for name in shape.settings:
        if work.command is not None and not SETTINGS[name].from_outside:
            raise SkipError(
                f"{name} cannot reach into a command; give the work as `use:` to try it"
            )
    for name in shape.settings.get("env", {}):
        if name in variables.COUNTS and not shape.as_today:
            raise SkipError(f"the mode sets {name}; vary `threads` or `threads_per_worker` instead")


def check_reach(launch: Launch, seen: ReadBack) -> None:
    """Raises `SkipError` if the side has shown that its allocator cannot be set as asked."""
    allocator = launch.cell.options.get("allocator")
    if allocator and seen.torch_has_mimalloc:
        raise SkipError(
            f"this torch allocates with a mimalloc of its own, which allocator={allocator} cannot "
            "reach; try the setting `env: {MIMALLOC_PURGE_DELAY: -1}` instead"
        )
    if allocator == "retain" and not seen.glibc:
        raise SkipError("retain is a glibc option, and this interpreter does not use glibc")


def _pin(shape: Layout, host: Host) -> list[list[int]] | None:
    if not shape.settings.get("pin"):
        return None
    workers = 1 if shape.mode == "asyncio" else shape.workers
    each = shape.native_threads or max(1, len(host.cores) // workers)
    needs = [each] * workers + [1] * (shape.loader_workers or 0)
    masks = deal(host.cores, needs)
    if masks is None:
        raise SkipError(
            f"pinning needs {sum(needs)} physical cores and there are {len(host.cores)}; "
            "use fewer threads"
        )
    return masks
