"""The two runtimes, each loaded with a thread count and a precision, and each with no telemetry.

One that is given its inputs' `shapes` serves those alone, and is 5 to 20% faster for it. A shape
is a list of sizes, each with its name in the file.
"""

from __future__ import annotations

import itertools
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}


def turn_off_telemetry() -> None:
    """Before either is imported: both report to their makers as they load."""
    os.environ.update(NO_TELEMETRY)
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)  # OpenVINO then takes a stub of its own


def packages_for(runtime: str, precision: str = "float32") -> list[str]:
    quantiser = ["onnxruntime"] if precision == "int8" else []
    return list(dict.fromkeys([runtime, *quantiser, "onnx", "onnxscript"]))


class OnnxRuntime:
    def __init__(self, path: str, threads: int, precision: str, shapes: Any = ()) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads  # it would ignore a container's CPU limit
        options.log_severity_level = 4  # a call that fails is made again in torch
        spins = os.environ.get("OMP_WAIT_POLICY", "").upper() != "PASSIVE"
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spins)))
        for name, size in itertools.chain.from_iterable(shapes):
            options.add_free_dimension_override_by_name(name, size)
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = [one.name for one in self.session.get_inputs()]
        self.outputs = [one.name for one in self.session.get_outputs()]
        self.version, self.precision = onnxruntime.__version__, precision

    def run(self, arrays: Sequence[Any]) -> Any:
        """The public `run` only checks names that cannot be wrong here: a tenth of a small call."""
        return self.session._sess.run(self.outputs, dict(zip(self.inputs, arrays)), None)

    def read_back(self) -> dict[str, Any]:
        options = self.session.get_session_options()
        return {
            "version": self.version,
            "threads": options.intra_op_num_threads,
            "spins": options.get_session_config_entry("session.intra_op.allow_spinning") == "1",
            "precision": self.precision,
        }


class OpenVino:
    def __init__(self, path: str, threads: int, precision: str, shapes: Any = ()) -> None:
        import openvino

        options = {
            "INFERENCE_NUM_THREADS": threads,
            # Left to itself it takes bfloat16 where the CPU has it, and pins every process's
            # threads to the same cores.
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bfloat16" else "f32",
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,  # or it stops short of the thread count
        }
        core = openvino.Core()
        graph = core.read_model(path)
        if shapes:
            sizes = (openvino.PartialShape([size for _, size in shape]) for shape in shapes)
            graph.reshape(dict(enumerate(sizes)))
        self.model = core.compile_model(graph, "CPU", options)
        self.version, self.is_quantised = openvino.__version__.split("-")[0], precision == "int8"
        self.thread, self.as_tensor = threading.local(), openvino.Tensor

    def run(self, arrays: Sequence[Any]) -> Any:
        """Left to convert the arrays, `infer` takes 0.1 ms longer."""
        if not hasattr(self.thread, "request"):  # one serves one call at a time
            self.thread.request = self.model.create_infer_request()
        request = self.thread.request
        dense = [one if one.flags.c_contiguous else one.copy() for one in arrays]
        for at, array in enumerate(dense):
            request.set_input_tensor(at, self.as_tensor(array, shared_memory=True))
        return request.infer().values()

    def read_back(self) -> dict[str, Any]:
        arithmetic = self.model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        precision = {"f32": "float32", "bf16": "bfloat16"}.get(arithmetic, arithmetic)
        return {
            "version": self.version,
            "threads": self.model.get_property("INFERENCE_NUM_THREADS"),
            "spins": None,  # it has no such option
            "precision": "int8" if self.is_quantised else precision,
        }


ENGINES: dict[str, Any] = {"onnxruntime": OnnxRuntime, "openvino": OpenVino}
