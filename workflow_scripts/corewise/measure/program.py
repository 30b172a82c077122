"""What one side runs: a command or a function, its variables, CPUs and patched files."""

import math
import os
import socket
from dataclasses import dataclass, field, replace
from pathlib import Path

from corewise.changes import each_of, is_costly
from corewise.changes.base import Start
from corewise.config import variables
from corewise.config.cells import layout_of
from corewise.config.changes import changes_for, require_loader
from corewise.config.pinning import deal
from corewise.measure.target import Contender
from corewise.processes.tree import SCRATCH
from corewise.processes.view import View
from corewise.records.cells import Cell, Layout
from corewise.records.changes import Changes
from corewise.records.edits import PatchedCopy
from corewise.records.errors import SkipError
from corewise.records.machine import Host
from corewise.records.storage import digest
from corewise.records.work import Work
from corewise.runtimes.ambient import FOLDER_VARIABLE
from corewise.runtimes.engines import NO_TELEMETRY

WORKER = Path(__file__).parent.parent / "worker"
# Its usual place is under TMPDIR, which is new for each run.
CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"
# The folder in the cache that all cells' exports share.
EXPORTS = "exports"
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
# Hugging Face's libraries then load from their cache at once, and do not ask the hub first.
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}


@dataclass(frozen=True)
class Program:
    side: str
    """Its name in errors; no two sides of a round have the same."""
    work: Work
    cell: Cell
    layout: Layout
    env: dict[str, str]
    pinned: list[list[int]] | None
    heap_seed: int | None
    view: View | None
    changed: dict[str, str | None]
    """The variables that the cell sets or unsets."""
    cache: Path | None
    fork_server: socket.socket | None = None
    """The channel to the fork server that forks it; None for a new interpreter."""
    deadline: float = math.inf
    """By the monotonic clock, when its share of a budget is over."""
    changes: Changes = field(default_factory=Changes)
    patched: PatchedCopy | None = None
    is_seeded: bool = False
    """Whether a script's random numbers are, so that its first results can be compared."""
    scores: bool = False
    """Whether a function is judged closely, since its round has a change to the results."""

    @property
    def executable(self) -> str:
        return self.work.interpreters[self.cell.python].executable


def prepare(
    contender: Contender,
    host: Host,
    cache: Path | None = None,
    seed: int | None = None,
    side: str = "cell",
    is_delivered: bool = False,
) -> Program:
    """Raises `SkipError` for a cell that cannot run here."""
    work, cell = contender.target.work, contender.cell
    layout = layout_of(cell, work.today)
    start = Start.of(layout, host.machine, work)
    for setting, value in each_of(layout.settings):
        if contender.target.is_command and not setting.reaches_scripts:
            raise SkipError(
                f"{setting.name} cannot reach into a command; give the work as `use:` to try it"
            )
        if setting.not_for_functions and not contender.target.is_command:
            raise SkipError(f"{setting.name} is for scripts; {setting.not_for_functions}")
        setting.require(value, start)
    changes = changes_for(layout)
    if changes.loader_workers is not None:
        require_loader(work.profile, changes.loader_workers)
    patched = contender.target.patched(cell, host.machine, is_delivered)
    changed = variables.changes(start, patched.patch.places if patched else ())
    wanted = {**_users_variables(work), **changed}
    env = {name: value for name, value in wanted.items() if value is not None}
    if seed is not None:
        env.setdefault("PYTHONHASHSEED", str(seed))
    if cache is not None and (is_costly(layout.settings) or CACHE_VARIABLE not in env):
        env[CACHE_VARIABLE] = str(cache / _cache_name(work, cell))
    if cache is not None:
        env[FOLDER_VARIABLE] = str(cache / EXPORTS)
    view = View.of(work.folder, env, cache) if work.private else None
    program = Program(side, work, cell, layout, env, _pin(layout, host), seed, view, changed, cache)
    return replace(program, changes=changes, patched=patched)


def _users_variables(work: Work) -> dict[str, str | None]:
    quiet = (QUIET_TRACKERS if work.private else {}) | ({} if work.network else OFFLINE)
    # Snakemake has overwritten some of the user's variables; the plan has them as they were.
    recorded = {**dict.fromkeys(variables.RECORDED), **work.variables}
    return {**os.environ, **quiet, **NO_TELEMETRY, **work.env, **recorded}


def _cache_name(work: Work, cell: Cell) -> str:
    """One for each cell: its first round shows the full cost, and later ones do not pay again."""
    identity = [work.key, cell.python, cell.mode, cell.threads, cell.settings_json]
    return digest([identity, work.interpreters[cell.python].fingerprint])


def _pin(layout: Layout, host: Host) -> list[list[int]] | None:
    if not layout.is_pinned:
        return None
    workers = 1 if layout.mode == "asyncio" else layout.workers
    each = layout.native_threads or max(1, len(host.cores) // workers)
    needs = [each] * workers + [1] * (layout.loader_workers or 0)
    masks = deal(host.cores, needs)
    if masks is None:
        raise SkipError(
            f"pinning needs {sum(needs)} physical cores and there are {len(host.cores)}; "
            "use fewer threads"
        )
    return masks
