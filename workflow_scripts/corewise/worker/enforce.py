"""Puts a function's settings into force by running the very lines that the user is handed."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from corewise.changes import each_of
from corewise.changes.base import Loaded, Setting
from corewise.records.errors import CellError, RefusalError, SkipError
from corewise.records.fix import Lines
from corewise.worker.refusals import explain
from corewise.worker.task import Task


def _run(setting: Setting, lines: Lines, code: Sequence[str], **given: Any) -> dict[str, Any]:
    """Returns the variables as the code has left them."""
    text, names = "\n".join(code), {"sys": sys, **given}
    if "torch." in text:
        names["torch"] = setting.torch()
    for helper in lines.helpers if code else ():
        names[helper.function] = getattr(importlib.import_module(helper.home), helper.function)
    exec(text, names)
    return names


def before_build(settings: dict[str, Any]) -> None:
    """As soon as the workload has imported torch, before any pool has started."""
    for setting, value in each_of(settings):
        lines = setting.lines(value, None)
        _run(setting, lines, lines.before_build)
        setting.watch_torch(value)


def arguments(settings: dict[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    asked = (setting.arguments(value, function) for setting, value in each_of(settings))
    return {name: argument for one in asked for name, argument in one.items()}


def after_build(settings: dict[str, Any], task: Task, called_with: dict[str, Any]) -> None:
    with skipping_what_fails(settings):
        for setting, value in each_of(settings):
            setting.on_task(value, task, called_with)
            setting.check_model(value, task.model, task.shape)
            lines = setting.lines(value, task.shape)
            task.model = _run(setting, lines, lines.after_build, model=task.model)["model"]


def after_optimizer(settings: dict[str, Any], optimizer: Any) -> None:
    for setting, value in each_of(settings):
        setting.check_optimizer(value, optimizer)
        lines = setting.lines(value, "training")
        _run(setting, lines, lines.after_optimizer, optimizer=optimizer)


def around_forward(settings: dict[str, Any]) -> Callable[[], Any] | None:
    """What makes the context manager for a forward pass; None if no setting has one."""
    makers: list[Callable[[], Any]] = [
        eval(f"lambda: {context}", {"torch": setting.torch()})
        for setting, value in each_of(settings)
        for context in setting.lines(value, None).around_forward
    ]
    if len(makers) < 2:
        return makers[0] if makers else None

    @contextlib.contextmanager
    def all_of_them() -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for maker in makers:
                stack.enter_context(maker())
            yield

    return all_of_them


def verify(settings: dict[str, Any], pools: list[str], model: Any) -> None:
    loaded = Loaded(pools, model)
    for setting, value in each_of(settings):
        if not setting.holds(value, loaded):
            raise CellError(f"{setting.name}={value} did not hold: the workload changes it back")


@contextlib.contextmanager
def skipping_what_fails(settings: dict[str, Any]) -> Iterator[None]:
    """An error under a changed model is a skip. If the work itself is broken, `default` fails."""
    try:
        yield
    except (RefusalError, MemoryError):
        raise
    except Exception as error:
        suspects = {one.name: value for one, value in each_of(settings) if one.may_raise}
        if not suspects:
            raise
        raise SkipError(blame(suspects, error)) from error


def blame(settings: dict[str, Any], error: Exception) -> str:
    names = [name if value is True else f"{name}={value}" for name, value in settings.items()]
    what = " with ".join(names)
    reason = f"{what} does not work for this model here: {explain(error)}"
    hints = [hint for setting, _ in each_of(settings) if (hint := setting.hint(error))]
    return "; ".join([reason, *hints])
