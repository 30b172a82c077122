"""Writes a fix out for pasting, and as a complete script that needs no corewise to run."""

import inspect
import json
import math
import re
import shlex
from pathlib import Path
from typing import Any

import jinja2

from corewise.analyse import words
from corewise.analyse.fix import Fix
from corewise.analyse.study import Outcome
from corewise.plan.cells import Work
from corewise.plan.modes import MODES
from corewise.plan.variables import lifts_binding
from corewise.worker import imports, native

SCRIPT_S = 3.0
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
# A script calls the very functions that the measured side did.
HELPERS = (
    native.loaded_libraries,
    native.loaded_pools,
    native.pool_controls,
    native.set_threads,
    native.set_affinity,
    imports.Finder,
    imports.after_import,
)


def _quoted(*definitions: Any) -> str:
    return "\n\n".join(map(inspect.getsource, definitions))


def _with_imports(lines: list[str]) -> list[str]:
    used = [name for name in ("ctypes", "os", "sys") if re.search(rf"\b{name}\.", "\n".join(lines))]
    return [f"import {', '.join(used)}", *lines] if used else lines


def literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    return (
        f"float('{value}')"
        if isinstance(value, float) and not math.isfinite(value)
        else repr(value)
    )


def script(work: Work, fix: Fix, outcome: Outcome) -> str | None:
    """It runs the workload as the cell did, and prints items per second."""
    if work.use is None:
        return None
    source, _, function = work.use.rpartition(":")
    shape, own = fix.layout, outcome.own
    steps = max(1, round(SCRIPT_S * own.rate.value / own.items_per_step / shape.workers))
    return TEMPLATES.get_template("script.py.jinja").render(
        fix=fix,
        shape=work.profile.shape,
        engine=MODES[shape.mode].engine,
        workers=shape.workers,
        loader_workers=shape.loader_workers,
        start_method=shape.settings.get("start_method"),
        as_today=shape.as_today,
        native_threads=shape.native_threads,
        preload=[] if shape.native_threads is None else work.profile.preload,
        lifts_binding=lifts_binding(shape, work.variables | fix.variables),
        helpers=_quoted(*HELPERS),
        pools=native.POOLS,
        uses_torch="torch" in work.profile.preload,
        folder=repr(str(Path(source).parent) if source.endswith(".py") else "."),
        module=repr(Path(source).stem if source.endswith(".py") else source),
        function=function,
        params=literal(json.loads(work.params) | shape.settings.get("params", {})),
        steps=steps * (shape.workers if shape.mode == "ddp" else 1),
        items_per_step=round(own.items_per_step, 3),
    )


def paste(work: Work, fix: Fix, outcome: Outcome) -> str:
    """The short form: what changes, without the scaffolding."""
    cell, shape = outcome.cell, fix.layout
    shell = fix.shell()
    blocks = {"In the shell, before Python starts:": shell}
    if cell.python != work.python:
        blocks["Use this interpreter:"] = [f"# {cell.python!r}"]
    if work.command is not None:
        cpus = ",".join(map(str, fix.masks[0])) if fix.masks else ""
        shell.append(
            f"taskset -c {cpus} sh -c {shlex.quote(work.command)}" if cpus else work.command
        )
    else:
        blocks["In Python, before the model is built:"] = fix.before_build
        blocks["In Python, once the model is built:"] = _with_imports(fix.after_build)
        blocks["Around each forward pass:"] = [f"{line}\n    ..." for line in fix.around_step]
        if "params" in shape.settings:
            blocks["Call the workload with:"] = [
                f"params.update({literal(shape.settings['params'])})"
            ]
        if not shape.as_today and (shape.loader_workers or work.today.mode == "dataloader"):
            # Named even if it is fork, which from Python 3.14 is no longer the default.
            start = shape.settings.get("start_method", "fork")
            more = f", persistent_workers=True, multiprocessing_context={start!r}"
            blocks["Where the loader is made:"] = [
                "loader = torch.utils.data.DataLoader(dataset, batch_size=batch_size, "
                f"num_workers={shape.loader_workers}{more if shape.loader_workers else ''})"
            ]
        if needs_script(fix):
            way = words.count(
                shape.workers, MODES[shape.mode].unit if shape.workers > 1 else "worker"
            )
            pinned = ", pinned to CPUs" if fix.masks else ""
            blocks[f"Run it as {way}{pinned}:"] = ["# see the complete script"]
        elif work.today.threads > 1 and MODES[work.today.mode].counts == "workers":
            blocks["Run it in one worker:"] = [f"# drop today's {work.today.mode}"] * (
                not shape.as_today
            )
    return "\n\n".join(
        "\n".join([f"# {title}", *lines]) for title, lines in blocks.items() if lines
    )


def needs_script(fix: Fix) -> bool:
    shape = fix.layout
    return not shape.as_today and (MODES[shape.mode].engine != "single" or fix.masks is not None)
