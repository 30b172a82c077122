"""Puts settings into force inside the worker, and checks that they took."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from corewise.worker import native
from corewise.worker.spec import CellError, SkipError, explain
from corewise.worker.task import Task


def _torch(setting: str) -> Any:
    if "torch" not in sys.modules:
        raise SkipError(f"{setting} is a torch setting, and this workload does not use torch")
    return sys.modules["torch"]


def _model(task: Task, setting: str) -> Any:
    if not isinstance(task.model, _torch(setting).nn.Module):
        raise SkipError(f'{setting} needs a torch module; return one as "model" from the workload')
    return task.model


def _flush_denormal(_: bool) -> None:
    # The flag is per thread, and pool threads inherit it when they are created.
    if not _torch("flush_denormal").set_flush_denormal(True):
        raise SkipError("this CPU cannot flush denormal numbers")


def _denormals_are_flushed(_: bool) -> bool:
    return bool(sys.modules["torch"].tensor([1e-39]).mul(0.5).item() == 0)


def has_images(model: Any) -> bool:
    return any(weight.dim() == 4 for weight in getattr(model, "parameters", list)())


def _channels_last(task: Task, _: bool) -> None:
    if not has_images(_model(task, "channels_last")):
        raise SkipError("channels_last applies to 2-D convolutions, and this model has none")
    # The inputs can stay as they are: a convolution follows the order of its weights.
    task.model.to(memory_format=sys.modules["torch"].channels_last)


def _precision(task: Task, value: str) -> None:
    torch, model = _torch("precision"), _model(task, f"precision {value}")
    if value != "int8":
        return  # bfloat16 is an autocast around each step
    if task.shape == "training":
        raise SkipError("int8 weights cannot be trained; try bfloat16")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.ao.quantization.quantize_dynamic(model, dtype=torch.qint8, inplace=True)
    if not any("quantized" in type(layer).__module__ for layer in model.modules()):
        raise SkipError("int8 applies to Linear and recurrent layers, and this model contains none")


def _compile(task: Task, _: bool) -> None:
    torch, model = _torch("compile"), _model(task, "compile")
    if not hasattr(model, "compile"):
        raise SkipError("compile needs torch 2.2 or newer")
    if task.shape == "steps":
        model.compile()  # in place, since the step holds its own reference
    else:
        task.model = torch.compile(model)


def _was_compiled(_: bool) -> bool:
    if not sys.modules["torch"]._dynamo.utils.counters["stats"]["unique_graphs"]:
        raise SkipError("torch.compile found no graph to compile in this model")
    return True


def _allocator_is_loaded(value: str) -> bool:
    if value == "retain":
        return "MALLOC_TRIM_THRESHOLD_" in os.environ
    if not any(value in os.path.basename(path) for path in native.loaded_libraries()):
        raise SkipError(f"this interpreter did not load {value}; install a build that suits it")
    return True


def _waits_as_asked(value: str) -> bool:
    if not any("omp" in pool for pool in native.thread_counts()):
        raise SkipError("wait_policy is an OpenMP setting, and this workload loads no OpenMP")
    return os.environ.get("OMP_WAIT_POLICY") == value.upper()


@dataclass(frozen=True)
class Hooks:
    on_torch: Callable[[Any], None] | None = None
    """Runs as soon as torch is imported, before any pool has started."""
    after_build: Callable[[Task, Any], None] | None = None
    holds: Callable[[Any], bool] | None = None
    changes_model: bool = False
    """Some models, CPUs and builds of torch cannot take it, and show that only by raising."""


# In the order of application: the compiler must see the final model.
HOOKS = {
    "allocator": Hooks(holds=_allocator_is_loaded),
    "wait_policy": Hooks(holds=_waits_as_asked),
    "inter_op_threads": Hooks(
        on_torch=lambda count: _torch("inter_op_threads").set_num_interop_threads(count),
        holds=lambda count: sys.modules["torch"].get_num_interop_threads() == count,
    ),
    "switch_interval": Hooks(
        after_build=lambda _, seconds: sys.setswitchinterval(seconds),
        holds=lambda seconds: abs(sys.getswitchinterval() - seconds) < 2e-6,
    ),
    "flush_denormal": Hooks(on_torch=_flush_denormal, holds=_denormals_are_flushed),
    "channels_last": Hooks(after_build=_channels_last, changes_model=True),
    "precision": Hooks(after_build=_precision, changes_model=True),
    "compile": Hooks(after_build=_compile, holds=_was_compiled, changes_model=True),
}


@contextlib.contextmanager
def skipping_what_fails(settings: dict[str, Any]) -> Iterator[None]:
    """An error under a changed model is a skip. If the work itself is broken, `default` fails."""
    changes = [name for name, hooks in HOOKS.items() if hooks.changes_model and name in settings]
    try:
        yield
    except (SkipError, CellError, MemoryError):
        raise
    except Exception as error:
        if not changes:
            raise
        named = (name if settings[name] is True else f"{name}={settings[name]}" for name in changes)
        reason = f"{' with '.join(named)} does not work for this model here: {explain(error)}"
        if type(error).__module__.startswith(("torch._dynamo", "torch._inductor")):
            reason += "; torch.compile needs a C++ compiler, such as g++"
        raise SkipError(reason) from error


def on_torch(settings: dict[str, Any]) -> None:
    for name, hooks in HOOKS.items():
        if name in settings and hooks.on_torch:
            hooks.on_torch(settings[name])


def after_build(settings: dict[str, Any], task: Task) -> None:
    for name, hooks in HOOKS.items():
        if name in settings and hooks.after_build:
            hooks.after_build(task, settings[name])


def verify(settings: dict[str, Any]) -> None:
    for name, hooks in HOOKS.items():
        if name in settings and hooks.on_torch:
            _torch(name)
        if name in settings and hooks.holds and not hooks.holds(settings[name]):
            raise CellError(f"{name}={settings[name]} did not hold: the workload changes it back")
