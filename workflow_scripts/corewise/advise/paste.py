"""Writes a fix out as short blocks to paste, each under a title that says where it goes."""

import math
import re
import shlex
from collections.abc import Sequence
from typing import Any

from corewise.config.secret_words import PLACEHOLDER
from corewise.records.cells import Layout
from corewise.records.changes import THREADS
from corewise.records.fix import Fix, Lines
from corewise.records.modes import MODES
from corewise.records.work import Work
from corewise.worker import native

Blocks = dict[str, Sequence[str]]
EXPORTS_PER_LINE = 2
WIDEN_MASKS = [
    'for thread in os.listdir("/proc/self/task"):  # each has a mask of its own',
    "    os.sched_setaffinity(int(thread), range(os.cpu_count()))",
]


def as_text(blocks: Blocks) -> str:
    filled = {title: lines for title, lines in blocks.items() if lines}
    return "\n\n".join("\n".join([f"# {title}", *lines]) for title, lines in filled.items())


def outside_python(work: Work, fix: Fix, then: Sequence[str] = ()) -> Blocks:
    """`then` are shell lines to follow the variables."""
    blocks: Blocks = {"In the shell, before Python starts:": [*_exports(fix), *then]}
    if fix.cell.python != work.python:
        blocks["Use this interpreter:"] = [f"# {fix.cell.python!r}"]
    return blocks


def inside_python(work: Work, fix: Fix) -> Blocks:
    layout = fix.layout
    blocks = _by_place(fix.lines, _overruling(fix))
    if layout.params:
        blocks["Call the workload with:"] = [f"params.update({literal(layout.params)})"]
    if layout.as_today:
        return blocks
    if layout.loader_workers or work.today.mode == "dataloader":
        blocks["Where the loader is made:"] = [_loader_line(layout)]
    if needs_script(fix):
        blocks[f"Run it as {_workers(fix)}:"] = ["# see the complete script"]
    elif work.today.threads > 1 and MODES[work.today.mode].counts == "workers":
        blocks["Run it in one worker:"] = [f"# drop the {work.today.mode}"]
    return blocks


def inside_script(fix: Fix) -> Blocks:
    """What its patch does not hold, if it has one."""
    written = fix.patch.places if fix.patch else {}
    return _by_place(fix.lines, [] if THREADS in written else _overruling(fix))


def _by_place(lines: Lines, overruling: list[str]) -> Blocks:
    after_build = [*(one.import_line for one in lines.helpers), *overruling, *lines.after_build]
    return {
        "In Python, before the model is built:": lines.before_build,
        "In Python, once the model is built:": _with_imports(after_build),
        "Once the optimizer is made:": lines.after_optimizer,
        "Around each forward pass:": [f"with {one}:\n    ..." for one in lines.around_forward],
    }


def needs_script(fix: Fix) -> bool:
    if fix.layout.as_today:
        return False
    return MODES[fix.layout.mode].engine != "single" or fix.masks is not None


def literal(value: Any) -> str:
    """Like `repr`, which writes infinity and NaN as names that Python does not know."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def _exports(fix: Fix) -> list[str]:
    gone = [name for name, value in fix.variables.items() if value is None]
    pairs = [
        f"{name}={_quoted(value)}" for name, value in fix.variables.items() if value is not None
    ]
    lines = [f"unset {' '.join(gone)}"] if gone else []
    for at in range(0, len(pairs), EXPORTS_PER_LINE):
        lines.append(f"export {' '.join(pairs[at : at + EXPORTS_PER_LINE])}")
    return lines


def _quoted(value: str) -> str:
    """The shell is to put in each secret, which results hold only as `${NAME}`."""
    parts = PLACEHOLDER.split(value)
    texts = (f'"${one}"' if at % 2 else one and shlex.quote(one) for at, one in enumerate(parts))
    return "".join(texts) or "''"


def _overruling(fix: Fix) -> list[str]:
    """The calls that undid the workload's own choice of CPUs and threads."""
    lines = []
    if "affinity" in fix.overrides and not fix.masks:
        lines += WIDEN_MASKS
    if "torch" in fix.overrides:
        lines.append(f"torch.set_num_threads({fix.layout.native_threads})")
    for pool in dict.fromkeys(name for name in fix.overrides if name in native.POOLS):
        lines += _resize(pool, fix.layout.native_threads)
    return lines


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


def _with_imports(lines: list[str]) -> list[str]:
    code = "\n".join(lines)
    used = [name for name in ("ctypes", "os", "sys") if re.search(rf"\b{name}\.", code)]
    return [f"import {', '.join(used)}", *lines] if used else lines


def _loader_line(layout: Layout) -> str:
    arguments = ["dataset", "batch_size=batch_size", f"num_workers={layout.loader_workers}"]
    if layout.loader_workers:
        # Named even if it is fork, which from Python 3.14 is no longer the default.
        start = layout.start_method or "fork"
        arguments += ["persistent_workers=True", f"multiprocessing_context={start!r}"]
    return f"loader = torch.utils.data.DataLoader({', '.join(arguments)})"


def _workers(fix: Fix) -> str:
    count = fix.layout.workers
    workers = f"{count:,} {MODES[fix.layout.mode].units}" if count > 1 else "1 worker"
    return f"{workers}, pinned to CPUs" if fix.masks else workers
