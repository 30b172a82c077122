"""Which sides may be forked from a fork server, and from which.

A fork is ready in a fraction of the time that an import takes. It shares the server's addresses
and hash seed, and gets its thread counts by a call, so no gain is stated from it.
"""

from pathlib import Path
from typing import Any

from corewise.changes import SETTINGS, each_of, is_costly
from corewise.config.cells import layout_of
from corewise.config.variables import SET_COUNTS
from corewise.measure.program import CACHE_VARIABLE, Program
from corewise.processes.fork_servers import ForkServerSpec
from corewise.processes.tree import SCRATCH
from corewise.records.cells import Cell
from corewise.records.orders import Order
from corewise.records.storage import digest
from corewise.records.variables import BINDING
from corewise.records.work import Work

TRAINERS = ("transformers.trainer", "lightning", "pytorch_lightning")


def may_fork(work: Work, order: Order) -> bool:
    states_a_gain = order.is_delivered or order.is_comparison
    if work.fresh or states_a_gain or work.only_inspects or order.is_map:
        return False
    # A rehearsal is always sealed, and must rewrite a library's training loop as that is imported.
    has_trainer = any(name.startswith(TRAINERS) for name in work.profile.imports)
    if order.is_rehearsal and (has_trainer or work.network or not work.private):
        return False
    if order.is_delivered and work.profile.sites and _as_variables(order.cell):
        return False  # its patch may set them before the imports
    for cell in (order.cell, order.baseline(work)):
        layout = layout_of(cell, work.today)
        profile = work.interpreters[cell.python].profile
        if not (profile.imports or profile.forks_without_imports) or is_costly(layout.settings):
            return False
        # As it loads, OpenMP counts its CPUs, and binds itself to one if it is told to.
        is_bound = layout.as_today and any(name in work.variables for name in BINDING)
        if is_bound or (layout.is_pinned and layout.native_threads is None):
            return False
    return True


def _as_variables(cell: Cell) -> dict[str, Any]:
    """Its settings that take a variable before the imports. Thread counts can be set by a call."""
    named = sorted(cell.settings.keys() - {"threads_per_worker"})
    return {name: cell.settings[name] for name in named if SETTINGS[name].from_outside}


def fork_server_spec(program: Program, cache: Path) -> ForkServerSpec:
    temporary = cache / "fork_servers"
    temporary.mkdir(parents=True, exist_ok=True)
    env = {name: value for name, value in program.env.items() if SCRATCH not in value}
    for setting, value in each_of(program.layout.settings):
        env = dict(env.items() - setting.late_variables(value).items())
    if program.layout.native_threads is not None:
        env = {name: value for name, value in env.items() if name not in SET_COUNTS}
    incidental = {name: env.pop(name) for name in (CACHE_VARIABLE, "PYTHONHASHSEED") if name in env}
    if "PYTHONHASHSEED" in program.work.env and "PYTHONHASHSEED" in incidental:
        env["PYTHONHASHSEED"] = incidental["PYTHONHASHSEED"]
    modules = program.work.interpreters[program.cell.python].profile.imports
    incidental["TMPDIR"] = str(temporary)
    return ForkServerSpec(program.executable, modules, program.work.folder, env, incidental)


def refusal_mark(work: Work, cache: Path, way: str) -> Path:
    """It exists once this code has failed when started in that way, and worked in another."""
    code = [found.fingerprint for found in work.interpreters.values()]
    return cache / "refused" / digest([way, work.key, work.use, work.command, code])
