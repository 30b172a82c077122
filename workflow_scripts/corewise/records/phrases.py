"""Counts, rates, durations and operators as people read them."""

from corewise.records.inspection import Operator


def count(number: float, unit: str) -> str:
    if number != 1:
        unit += "es" if unit.endswith("s") else "s"
    return f"{number:,g} {unit}"


def rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    for unit, size, from_s in (
        ("h", 3600, 7200),
        ("min", 60, 120),
        ("s", 1, 1),
        ("ms", 1e-3, 1e-3),
    ):
        if seconds >= from_s:
            value = seconds / size
            return f"{value:.0f} {unit}" if value >= 10 else f"{value:.1f} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def operator(one: Operator) -> str:
    """As in "addmm on 64×256, 256×10"."""
    name = one.name.removeprefix("aten::")
    return f"{name} on {one.shapes}" if one.shapes else name
