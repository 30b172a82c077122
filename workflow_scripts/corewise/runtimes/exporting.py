"""Turns a module into an ONNX file, and finds the input sizes for which that file is right.

torch.export traces without the data, so it refuses a model that branches on its values.
"""

from __future__ import annotations

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any

from corewise.runtimes.calls import NotCoveredError, Parts

MOST_REASON_LENGTH = 160


def write_onnx(module: Any, inputs: Parts, path: str, sizes_vary: bool) -> dict[str, Any]:
    """Returns each input's `sizes`, and the `conditions` that they must meet, both as Python."""
    import torch

    class OnTensors(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = module

        def forward(self, *tensors: Any) -> Any:
            args, kwargs = inputs.filled(tensors)
            leaves = torch.utils._pytree.tree_leaves(self.model.forward(*args, **kwargs))
            return tuple(filter(torch.is_tensor, leaves))

    free = tuple(dict.fromkeys(range(one.ndim), torch.export.Dim.AUTO) for one in inputs.tensors)
    with quietly(), torch.inference_mode(False), torch.no_grad():
        try:
            with _taking_one_as_any_size():
                shapes = (free,) if sizes_vary else None
                traced = torch.export.export(
                    OnTensors(), tuple(inputs.tensors), dynamic_shapes=shapes, strict=False
                )
                names = [f"input_{at}" for at in range(len(inputs.tensors))]
                program: Any = torch.onnx.export(
                    traced, input_names=names, dynamo=True, verbose=False
                )
        except Exception as error:
            raise NotCoveredError(_why_it_failed(error)) from error
        program.save(path)
    size_names = [list(map(str, one.shape)) for one in program.model.graph.inputs]
    return {"size_names": size_names, **_sizes_and_conditions(program.exported_program)}


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """The exporter and the quantiser print pages, even when they succeed."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    handler = logging.NullHandler()
    logging.root.addHandler(handler)  # or the quantiser would set up the program's logging
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.root.removeHandler(handler)
        logging.disable(level)


def _taking_one_as_any_size() -> Any:
    """Without this, a size that happens to be 1 in the example is fixed at that."""
    from torch.fx.experimental import _config

    config: Any = _config
    if hasattr(config, "backed_size_oblivious"):
        return config.patch(backed_size_oblivious=True)
    return contextlib.nullcontext()


def _why_it_failed(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    if "DataDependent" in type(error).__name__ or "data-dependent" in str(error):
        return "what it does depends on the values of its tensors"
    first_line = str(error).strip().partition("\n")[0][:MOST_REASON_LENGTH]
    return f"it does not export ({type(error).__name__}: {first_line})"


def _sizes_and_conditions(program: Any) -> dict[str, Any]:
    """An `if` on a size is traced one way, and ONNX keeps no word of that."""
    import torch
    from torch.utils._sympy.printers import PythonPrinter

    names = program.graph_signature.user_inputs
    examples = [node.meta["val"] for node in program.graph.nodes if node.name in names]
    free = [size.node for one in examples for size in one.shape if isinstance(size, torch.SymInt)]
    as_python = PythonPrinter().doprint
    sizes = [
        [str(size) if isinstance(size, int) else as_python(size.node.expr) for size in one.shape]
        for one in examples
    ]
    conditions = []
    if free:
        known = free[0].shape_env
        conditions = [as_python(known.replace(guard.expr)) for guard in known.guards]
        for symbol in {symbol for size in free for symbol in size.expr.free_symbols}:
            bounds = known.var_to_range[symbol]
            conditions.append(f"{symbol} >= {bounds.lower}")
            conditions += [f"{symbol} <= {bounds.upper}"] if bounds.upper.is_Integer else []
    return {"sizes": sizes, "conditions": sorted(set(conditions) - {"True"})}
