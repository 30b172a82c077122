"""Sums up torch's profile by operator, and times the heaviest again in float32."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from typing import Any

from corewise.worker.observers.experiments import gain

MOST_OPERATORS = 100
DTYPES = {
    "c10::Half": "float16",
    "c10::BFloat16": "bfloat16",
    "double": "float64",
    "float": "float32",
    "long int": "int64",
    "int": "int32",
    "unsigned char": "uint8",
    "bool": "bool",
}
OTHER_FLOATS = ("float16", "bfloat16", "float64")
MOST_RETIMED = 3
# A lighter one cannot be why the step is slow.
LEAST_RETIMED_SHARE = 0.05
# Operators of torch's own libraries; the other events are ranges and autograd's nodes.
NAMESPACES = ("aten::", "mkldnn::", "mkl::", "quantized::", "onednn::", "torchvision::", "c10d::")


def summed(torch: Any, events: Any, wall_s: float) -> list[dict[str, Any]]:
    """Fields of `Operator`, the heaviest first."""
    alike = defaultdict(list)
    for event in events:
        if event.name.startswith(NAMESPACES):
            alike[event.name, _outermost(event), _shapes(event), _dtype(event)].append(event)
    rows = []
    for (name, within, shapes, dtype), group in alike.items():
        share = sum(event.self_cpu_time_total for event in group) / 1e6 / wall_s
        row = {"name": name, "within": within, "shapes": shapes, "dtype": dtype}
        rows.append(({**row, "calls": len(group), "share": share}, group[0]))
    rows.sort(key=lambda pair: -pair[0]["share"])
    others = [(row, event) for row, event in rows if row["dtype"] in OTHER_FLOATS]
    for at, (row, event) in enumerate(others[:MOST_RETIMED]):
        if at == 0 or row["share"] >= LEAST_RETIMED_SHARE:
            row["float32_gain"] = _float32_gain(torch, event)
    return [row for row, _ in rows[:MOST_OPERATORS]]


def _outermost(event: Any) -> str:
    name = event.name
    while event := event.cpu_parent:
        if event.name.startswith(NAMESPACES):
            name = event.name
    return str(name)


def _shapes(event: Any) -> str:
    shapes = [shape for shape in event.input_shapes or () if shape and isinstance(shape[0], int)]
    return ", ".join("×".join(map(str, shape)) for shape in shapes)


def _dtype(event: Any) -> str:
    """That of its first tensor of floats, or else of its first tensor."""
    known = [DTYPES[name] for name in getattr(event, "input_dtypes", None) or () if name in DTYPES]
    return next((name for name in known if "float" in name), known[0] if known else "")


def _float32_gain(torch: Any, event: Any) -> float | None:
    """An inner kernel may exist for one dtype only, so its callers are tried first."""
    chain = [event]
    while (above := chain[0].cpu_parent) and above.name.startswith(NAMESPACES):
        if _dtype(above) != _dtype(event):  # autocast made it
            break
        chain.insert(0, above)
    # Only a caller that does little else stands for it.
    chain = [one for one in chain if one.cpu_time_total < 2 * event.cpu_time_total]
    for candidate in chain:
        with contextlib.suppress(Exception), torch.no_grad(), torch.autocast("cpu", enabled=False):
            namespace, _, name = candidate.name.partition("::")
            operator = getattr(getattr(torch.ops, namespace), name)
            own, plain = (_arguments(torch, candidate, dtype) for dtype in (None, torch.float32))
            return gain(lambda: operator(*own), lambda: operator(*plain))  # noqa: B023
    return None


def _arguments(torch: Any, event: Any, floats: Any) -> list[Any]:
    """Made-up tensors of the recorded shapes, with `floats` for their dtype if it is given."""
    arguments = []
    for shape, name, value in zip(event.input_shapes, event.input_dtypes, event.concrete_inputs):
        if name not in DTYPES:
            arguments.append(value)
        elif "float" in DTYPES[name]:
            arguments.append(torch.rand(shape).to(floats or getattr(torch, DTYPES[name])))
        else:
            arguments.append(torch.zeros(shape, dtype=getattr(torch, DTYPES[name])))
    if event.name in ("aten::addmm", "aten::baddbmm", "aten::addmm_"):
        return arguments[:3]  # the rest are keywords, and an output
    return arguments[:2] if event.name in ("aten::mm", "aten::bmm") else arguments
