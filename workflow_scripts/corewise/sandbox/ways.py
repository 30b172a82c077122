"""The ways of keeping a run's writes private. The keeper tries one after the other."""

from __future__ import annotations

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from typing import Any


def through_overlays(orders: dict[str, Any]) -> None:
    from corewise.sandbox import overlay

    view = orders["view"]
    overlay.enter(view["layers"], view["projects"], view["usual"], view["real"] + view["sockets"])


def in_a_copy(orders: dict[str, Any]) -> None:
    from corewise.sandbox import COPY_VARIABLE, project_copy

    view = orders["view"]
    root = project_copy.enter(orders, view["layers"], view["projects"], view["real"])
    orders["env"][COPY_VARIABLE] = root


WAYS = (through_overlays, in_a_copy)
