"""Turns an export's weights into int8, in the form that each runtime is fast and close with."""

from __future__ import annotations

import platform
from pathlib import Path
from typing import Any

from corewise.runtimes.calls import NotCoveredError
from corewise.runtimes.exporting import quietly

# Weights that share one scale. A quarter as many were no closer, and no faster.
BLOCK_SIZE = 128
# The operator's word for arithmetic in int8.
INT8_ARITHMETIC = 4


def int8_form(runtime: str) -> str:
    """On x86 without VNNI, ONNX Runtime's sums of products overflow unless weights have 7 bits."""
    if runtime == "openvino":
        return "int8-blocks"
    is_x86 = platform.system() == "Linux" and platform.machine() == "x86_64"
    return "int7" if is_x86 and "vnni" not in Path("/proc/cpuinfo").read_text() else "int8"


def write_quantised(whole: Path, small: Path, form: str) -> None:
    import onnx

    model, partial = onnx.load(whole), small.with_suffix(".partial")
    del model.graph.value_info[:]  # the quantiser transposes weights, and would trip over these
    with quietly():
        if form == "int8-blocks":
            _in_blocks(model, partial)
        else:
            _by_channel(model, partial, has_7_bits=form == "int7")
    partial.replace(small)


def _by_channel(model: Any, path: Path, has_7_bits: bool) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    kinds = ["MatMul", "Gemm", "LSTM"]  # its integer convolutions are slower than those in float32
    quantize_dynamic(model, path, kinds, per_channel=True, reduce_range=has_7_bits)
    if not any("DynamicQuantize" in node.op_type for node in onnx.load(path).graph.node):
        path.unlink()
        raise NotCoveredError("int8 applies to Linear and recurrent layers, and it has none")


def _in_blocks(model: Any, path: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(
        model, bits=8, block_size=BLOCK_SIZE, is_symmetric=True, accuracy_level=INT8_ARITHMETIC
    )
    quantiser.process()
    quantised = quantiser.model.model
    if not any(node.op_type == "MatMulNBits" for node in quantised.graph.node):
        raise NotCoveredError("OpenVINO's int8 is for Linear layers on sequences, and it has none")
    onnx.save(quantised, path, "protobuf")
