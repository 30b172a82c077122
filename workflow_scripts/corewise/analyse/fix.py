"""A cell as variables and lines to paste, in the form in which it was measured."""

import shlex
from dataclasses import dataclass
from typing import Any, ClassVar

from corewise.analyse.study import Outcome
from corewise.measure.records import Machine
from corewise.plan import variables
from corewise.plan.cells import Cell, Layout, Work, layout
from corewise.plan.modes import MODES
from corewise.worker import native

BEFORE_BUILD = {
    "inter_op_threads": "torch.set_num_interop_threads({value})",
    "flush_denormal": "torch.set_flush_denormal(True)",
}
AFTER_BUILD = {
    "switch_interval": "sys.setswitchinterval({value})",
    "channels_last": "model.to(memory_format=torch.channels_last)",
    "precision=int8": (
        "torch.ao.quantization.quantize_dynamic(model, dtype=torch.qint8, inplace=True)"
    ),
    "compile": "model = torch.compile(model)",
}
AROUND_STEP = {"precision=bfloat16": 'with torch.autocast("cpu", dtype=torch.bfloat16):'}

WIDEN_MASKS = [
    'for thread in os.listdir("/proc/self/task"):  # each has a mask of its own',
    "    os.sched_setaffinity(int(thread), range(os.cpu_count()))",
]


@dataclass(frozen=True)
class Fix:
    VARIABLES_ONLY: ClassVar = ("allocator", "wait_policy", "env")

    layout: Layout
    variables: dict[str, str | None]
    """None unsets."""
    before_build: list[str]
    after_build: list[str]
    around_step: list[str]
    masks: list[list[int]] | None
    after_build_settings: list[str]
    """The part of `after_build` that is not about threads and masks."""

    def shell(self) -> list[str]:
        gone = [name for name, value in self.variables.items() if value is None]
        kept = [f"{name}={shlex.quote(v)}" for name, v in self.variables.items() if v is not None]
        exports = [" ".join(kept[at : at + 2]) for at in range(0, len(kept), 2)]
        return [f"unset {' '.join(gone)}"] * bool(gone) + [f"export {line}" for line in exports]


def _lines(table: dict[str, str], settings: dict[str, Any]) -> list[str]:
    given = {key: value for name, value in settings.items() for key in (name, f"{name}={value}")}
    return [line.format(value=given[key]) for key, line in table.items() if key in given]


def _resize(pool: str, threads: int | None) -> list[str]:
    """What `native.set_threads` does to a pool, with nothing but the standard library."""
    setters = [setter for _, setter in native.POOLS[pool]]
    return [
        'for path in {line.split(None, 5)[-1].strip() for line in open("/proc/self/maps")}:',
        f'    if "{pool}" in os.path.basename(path) and ".so" in path:',
        f"        for setter in {setters}:",
        "            if hasattr(ctypes.CDLL(path), setter):",
        f"                getattr(ctypes.CDLL(path), setter)({threads})",
    ]


def _overrides(outcome: Outcome | None) -> list[str]:
    return outcome.own.read_back.overrides if outcome else []


def make_fix(work: Work, machine: Machine, outcome: Outcome) -> Fix:
    shape = layout(outcome.cell, work.today)
    after, overrides = [], _overrides(outcome)
    masks = outcome.own.records[-1].masks
    if "affinity" in overrides and not masks:
        after += WIDEN_MASKS
    if "torch" in overrides:
        after.append(f"torch.set_num_threads({shape.native_threads})")
    for pool in dict.fromkeys(name for name in overrides if name in native.POOLS):
        after += _resize(pool, shape.native_threads)
    settings = _lines(AFTER_BUILD, shape.settings)
    if work.profile.shape == "steps":  # the step holds its own reference to the model
        settings = [line.replace(AFTER_BUILD["compile"], "model.compile()") for line in settings]
    training = work.profile.shape == "training"
    changed = variables.changes(shape, work.variables, machine.allocators, training)
    if not work.profile.preload and work.command is None and not outcome.own.read_back.pools:
        changed = {k: v for k, v in changed.items() if k not in variables.SET_COUNTS}  # no reader
    before, around = (_lines(table, shape.settings) for table in (BEFORE_BUILD, AROUND_STEP))
    return Fix(shape, changed, before, after + settings, around, masks, settings)


def needs_code(work: Work, cell: Cell, outcome: Outcome | None) -> bool:
    """Whether it takes more than variables to get from today's run to this one."""
    if work.command is not None:
        return False
    new, old = layout(cell, work.today), layout(work.default, work.today)
    in_code = [
        {
            k: v
            for k, v in s.settings.items()
            if k not in (*Fix.VARIABLES_ONLY, "threads_per_worker")
        }
        for s in (new, old)
    ]
    had_loaders = outcome is not None and outcome.baseline.records[0].loader_workers > 0
    same_loaders = new.as_today or (
        new.loader_workers == (old.loader_workers or 0) and not had_loaders
    )
    same_workers = (MODES[new.mode].engine, new.workers) == (MODES[old.mode].engine, old.workers)
    same = same_workers and same_loaders and in_code[0] == in_code[1]
    return not same or bool(_overrides(outcome) and not new.as_today)
