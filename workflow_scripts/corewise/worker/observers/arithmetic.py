"""How much arithmetic an operator does, and how much this machine can do."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

# Matrices of this side keep the vector units full, and one product takes milliseconds.
PEAK_SIDE = 768
# Beyond most CPUs' caches.
PEAK_BYTES = 128 * 2**20
# For each of the two. The quickest try counts, so a disturbed one does no harm.
PEAK_S = 0.1


def flops(name: str, shapes: list[list[int]], values: list[Any]) -> float:
    """A multiplication and an addition count as two. It is 0 for all but the heavy operators."""
    name = name.rpartition("::")[2]
    if name in ("mm", "bmm", "addmm", "baddbmm", "_addmm_activation"):
        left, right = shapes[:2] if name in ("mm", "bmm") else shapes[1:3]
        return 2.0 * math.prod(left) * right[-1]
    if name == "mkldnn_convolution":
        return _convolution(shapes[0], shapes[1], *values[3:6])
    if name == "convolution_backward":  # for the input and for the weights, as far as asked for
        gradient, weights = shapes[0], shapes[2]
        return 2.0 * math.prod(gradient) * math.prod(weights[1:]) * sum(values[-1][:2])
    if name.startswith("_scaled_dot_product_flash_attention"):
        is_backward = name.endswith("backward")
        queries, keys = shapes[is_backward : is_backward + 2]
        return (10.0 if is_backward else 4.0) * math.prod(queries) * keys[-2]
    if name.startswith("mkldnn_rnn_layer"):
        count = math.prod(shapes[1]) + math.prod(shapes[2])
        return (4.0 if name.endswith("backward") else 2.0) * math.prod(shapes[0][:2]) * count
    return 0.0


def peak(torch: Any) -> dict[str, Any]:
    """Fields of `Peak`, for float32."""
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        square, numbers = (
            torch.ones(PEAK_SIDE, PEAK_SIDE).float(),
            torch.ones(PEAK_BYTES // 4).float(),
        )
        images, kernels = torch.ones(8, 128, 28, 28).float(), torch.ones(128, 128, 3, 3).float()
        images = images.to(memory_format=torch.channels_last)
        # Products and convolutions come from different libraries, and either may be the quicker.
        by_product = 2 * PEAK_SIDE**3 / _quickest_s(lambda: square @ square)
        convolved_s = _quickest_s(lambda: torch.conv2d(images, kernels, padding=1))
        return {
            "flops": max(by_product, 2 * images.numel() * kernels[0].numel() / convolved_s),
            "bytes_per_s": PEAK_BYTES / _quickest_s(numbers.sum),
            "threads": torch.get_num_threads(),
        }


def _convolution(images: list[int], weights: list[int], *options: list[int]) -> float:
    sides = zip(images[2:], weights[2:], *options)
    out = [
        (size + 2 * pad - spread * (k - 1) - 1) // step + 1 for size, k, pad, step, spread in sides
    ]
    return 2.0 * images[0] * math.prod(out) * math.prod(weights)


def _quickest_s(action: Callable[[], Any]) -> float:
    times_s: list[float] = []
    while len(times_s) < 3 or sum(times_s) < PEAK_S:
        began = time.perf_counter()
        action()
        times_s.append(time.perf_counter() - began)
    return min(times_s)
