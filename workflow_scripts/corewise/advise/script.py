"""A complete script that runs a function as its cell did, and needs no corewise.

It is put together from worker/plain/ and the mode's own plain file.
"""

import json
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corewise.advise.excerpt import Excerpt
from corewise.advise.paste import literal
from corewise.config.variables import lifts_binding
from corewise.records.fix import Fix, Lines
from corewise.records.modes import MODES
from corewise.records.work import Work

# Long enough to average out a shared machine's hiccups, and short enough to try at once.
SCRIPT_S = 3.0
OPENING = '''"""Run this in the config's folder, with the variables set. It prints items per second.

An argument gives the number of steps for each worker.
"""'''


def script(work: Work, use: str, fix: Fix) -> str:
    # Here, so that a timing job does not import asyncio for it.
    from corewise.worker.plain.shapes import BY_SHAPE

    make_repeat = BY_SHAPE[str(work.profile.shape)]
    constants = _constants(work, use, fix)
    definitions = {name: f"{name} = {literal(value)}" for name, value in constants.items()}
    excerpt = Excerpt(definitions | _functions(fix.lines))
    for helper in fix.lines.helpers:
        excerpt.add(helper.home, helper.function)
    excerpt.add(make_repeat.__module__, make_repeat.__name__)
    excerpt.add(f"corewise.worker.modes.{MODES[fix.layout.mode].engine}_plain", "main")
    ending = f'if __name__ == "__main__":\n    main({make_repeat.__name__})'
    return f"{OPENING}\n\n{excerpt.text()}\n\n\n{ending}\n"


def _constants(work: Work, use: str, fix: Fix) -> dict[str, Any]:
    """The values for worker/plain/measured.py."""
    layout = fix.layout
    source, _, function = use.rpartition(":")
    is_file = source.endswith(".py")
    # DDP's ranks take every step together.
    side_by_side = 1 if layout.mode == "ddp" else layout.workers
    return {
        "FOLDER": str(Path(source).parent) if is_file else ".",
        "MODULE": Path(source).stem if is_file else source,
        "FUNCTION": function,
        "PARAMS": json.loads(work.params) | layout.params,
        "TRAINS": work.profile.shape == "training",
        "WORKERS": layout.workers,
        "NATIVE_THREADS": layout.native_threads,
        "LOADER_WORKERS": layout.loader_workers,
        "START_METHOD": layout.start_method,
        "AS_TODAY": layout.as_today,
        "LIFTS_BINDING": lifts_binding(layout, work.variables | fix.variables),
        "CPUS": fix.masks,
        "PRELOAD": [] if layout.native_threads is None else work.profile.shared_imports,
        "USUAL_STEPS": max(1, round(SCRIPT_S * fix.steps_per_s / side_by_side)),
        "ITEMS_PER_STEP": round(fix.items_per_step, 3),
    }


def _functions(lines: Lines) -> dict[str, str]:
    """The settings' lines, in the functions of worker/plain/measured.py."""
    found = {}
    if lines.before_build:
        found["before_build"] = _function("before_build(torch)", lines.before_build)
    if lines.after_build:
        found["after_build"] = _function("after_build(model)", [*lines.after_build, "return model"])
    if lines.after_optimizer:
        found["after_optimizer"] = _function("after_optimizer(optimizer)", lines.after_optimizer)
    if lines.around_forward:
        body = [f"with {', '.join(lines.around_forward)}:", "    yield"]
        found["around_forward"] = "@contextlib.contextmanager\n" + _function(
            "around_forward()", body
        )
    return found


def _function(signature: str, body: Sequence[str]) -> str:
    """It imports for itself: torch must not be loaded before the workload has done so."""
    code = "\n".join(body)
    used = [name for name in ("sys", "torch") if f"{name}." in code and name not in signature]
    imports = "".join(f"import {name}\n" for name in used)
    return f"def {signature}:\n{textwrap.indent(imports + code, '    ')}"
