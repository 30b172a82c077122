"""Puts a side's settings into force inside the worker, and checks that they took."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from corewise.changes import each_of
from corewise.changes.base import Loaded
from corewise.records.errors import CellError, RefusalError, SkipError
from corewise.worker import native
from corewise.worker.refusals import explain
from corewise.worker.task import Task


def at_start(settings: dict[str, Any]) -> None:
    for setting, value in each_of(settings):
        setting.at_start(value)


def on_torch(settings: dict[str, Any], torch: Any) -> None:
    for setting, value in each_of(settings):
        setting.on_torch(value, torch)


def arguments(settings: dict[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    asked = (setting.arguments(value, function) for setting, value in each_of(settings))
    return {name: argument for one in asked for name, argument in one.items()}


def after_build(settings: dict[str, Any], task: Task, called_with: dict[str, Any]) -> None:
    with skipping_what_fails(settings):
        for setting, value in each_of(settings):
            setting.on_task(value, task, called_with)
            task.model = setting.after_build(value, task.model, task.shape)


def on_optimizer(settings: dict[str, Any], optimizer: Any) -> None:
    for setting, value in each_of(settings):
        setting.on_optimizer(value, optimizer)
        setting.watch_first_step(value, optimizer)


def around_forward(settings: dict[str, Any]) -> Callable[[], Any] | None:
    """What makes the context manager for a forward pass; None if no setting has one."""
    asked = (setting.around_forward(value) for setting, value in each_of(settings))
    makers = [maker for maker in asked if maker is not None]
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
    loaded = Loaded(native.loaded_libraries(), pools, [model])
    for setting, value in each_of(settings):
        if not setting.holds(value, loaded):
            raise CellError(f"{setting.name}={value} did not hold: the workload changes it back")


def exports(settings: dict[str, Any], models: Sequence[Any]) -> list[dict[str, Any]]:
    return [vars(use) for one, value in each_of(settings) for use in one.exports(value, models)]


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
