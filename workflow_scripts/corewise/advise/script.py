"""A complete script that runs a function as its cell did, and needs no corewise.

It is a copy of the code that was measured: worker/plain/ and the mode's own file.
"""

import textwrap
from collections.abc import Sequence

from corewise.advise.excerpt import Excerpt
from corewise.advise.paste import literal
from corewise.config.variables import lifts_binding
from corewise.measure.function import make_setup, mask_count
from corewise.records.fix import Fix, Lines
from corewise.records.modes import MODES, WITH_DATASET
from corewise.records.work import Work

# Long enough to average out a shared machine's hiccups, and short enough to try at once.
SCRIPT_S = 3.0
OPENING = '''"""Run this in the config's folder, with the variables set. It prints items per second.

An argument gives the number of steps for each worker. The settings stand at the end.
"""'''
INDENT = "    "


def script(work: Work, use: str, fix: Fix) -> str:
    excerpt = Excerpt()
    for helper in fix.lines.helpers:
        excerpt.add(helper.home, helper.function)
    # DDP's ranks take every step together.
    side_by_side = 1 if fix.layout.mode == "ddp" else fix.layout.workers
    members = [f"usual_steps = {max(1, round(SCRIPT_S * fix.steps_per_s / side_by_side))}"]
    if work.profile.shape in WITH_DATASET:
        excerpt.add("corewise.worker.plain.batches", "endless_batches")
        members.append("batches = endless_batches")
    excerpt.add(f"corewise.worker.modes.{MODES[fix.layout.mode].engine}", "main")
    body = "\n\n".join(["\n".join(members), *_methods(fix.lines)])
    parts = [
        f"{OPENING}\n\n{excerpt.text()}",
        f"class Tuned(Job):\n{textwrap.indent(body, INDENT)}",
        _setup(work, use, fix),
        'if __name__ == "__main__":\n    main(Tuned(SETUP))\n',
    ]
    return "\n\n\n".join(parts)


def _setup(work: Work, use: str, fix: Fix) -> str:
    setup = vars(make_setup(work, fix.cell, fix.layout, fix.masks)) | {"use": use}
    values = {name: literal(value) for name, value in setup.items()}
    if fix.masks is None and lifts_binding(fix.layout, work.variables | fix.variables):
        values["masks"] = f"[sorted(os.sched_getaffinity(0))] * {mask_count(fix.layout)}"
    arguments = "".join(f"{INDENT}{name}={value},\n" for name, value in values.items())
    return f"SETUP = Setup(\n{arguments})"


def _methods(lines: Lines) -> list[str]:
    """The settings' lines, in the methods that `Job` has for them."""
    found = []
    if lines.before_build:
        found.append(_method("before_build(self, torch)", lines.before_build))
    if lines.after_build:
        body = ["model = task.model", *lines.after_build, "task.model = model"]
        found.append(_method("after_build(self, task)", body))
    if lines.after_optimizer:
        found.append(_method("after_optimizer(self, optimizer)", lines.after_optimizer))
    if lines.around_forward:
        body = [f"with {', '.join(lines.around_forward)}:", f"{INDENT}yield"]
        found.append("@contextlib.contextmanager\n" + _method("around_forward(self)", body))
    return found


def _method(signature: str, body: Sequence[str]) -> str:
    """It imports for itself: torch must not be loaded before the workload has done so."""
    code = "\n".join(body)
    if "torch." in code and "torch" not in signature:
        code = f"import torch\n{code}"
    return f"def {signature}:\n{textwrap.indent(code, INDENT)}"
