"""Tells whether any of a model's weights has been written, in whatever way.

A tensor's version counter misses writes through `.data` and NumPy. So each weight's storage is
marked as copy-on-write, which costs no copy: torch clears the mark before it lets anyone write.
Memory that can be written behind torch's back is compared by its checksum at every call.
"""

from __future__ import annotations

import contextlib
import ctypes
import operator
import threading
import zlib
from collections.abc import Container, Sequence
from typing import Any

SHAPE_OF = operator.attrgetter("shape")
# A storage is held by its tensor, and by the Python object through which we ask.
SOLE_HOLDERS = 2


class WeightWatch:
    def __init__(self, tensors: Sequence[Any], private: Sequence[Any] = ()) -> None:
        """Of the `private` ones it is known that nobody writes to them behind torch's back."""
        import torch

        self.torch: Any = torch
        self.lock = threading.Lock()
        self.tensors = list({id(one): one for one in tensors}.values())
        files = _private_file_mappings()
        for tensor in filter(self._is_alone, self.tensors):
            # As from safetensors. torch cannot mark such memory, and nobody else writes to it.
            if any(tensor.data_ptr() in span for span in files):
                with torch.inference_mode(tensor.is_inference()):
                    tensor.data = tensor.data.clone()
        self.checksums = {id(one): _checksum(one) for one in self.tensors}
        self.marked: list[Any] = []
        self.exposed: list[Any] = []
        self._sort(self.tensors, set(map(id, private)))
        self.places = self._places()

    def are_unchanged(self) -> bool:
        if self._places() != self.places:
            return False
        if not all(map(self.torch._C._is_cow_tensor, self.marked)) and not self._were_only_read():
            return False
        return not self.exposed or self._have_their_checksums(self.exposed)

    def _places(self) -> list[Any]:
        """`weight.data = other` writes to no storage."""
        tensors, torch = self.tensors, self.torch
        addresses = map(torch._C._data_address, tensors)
        return [*addresses, *map(SHAPE_OF, tensors), *map(torch.Tensor.stride, tensors)]

    def _were_only_read(self) -> bool:
        """`torch.save` and `numpy()` clear the mark too."""
        with self.lock:
            is_marked = self.torch._C._is_cow_tensor
            touched = [one for one in self.marked if not is_marked(one)]
            if not self._have_their_checksums(touched):
                return False
            self.marked = list(filter(is_marked, self.marked))
            self._sort(touched)
            return True

    def _sort(self, tensors: list[Any], private: Container[int] = ()) -> None:
        for tensor in tensors:
            is_safe = id(tensor) in private or not self._may_have_an_array(tensor)
            (self.marked if is_safe and self._mark(tensor) else self.exposed).append(tensor)

    def _may_have_an_array(self, tensor: Any) -> bool:
        """torch forbids resizing a storage once NumPy has seen it."""
        return not (tensor.untyped_storage().resizable() or self._is_alone(tensor))

    def _mark(self, tensor: Any) -> bool:
        with contextlib.suppress(RuntimeError):  # memory that torch does not own
            self.torch._lazy_clone(tensor.detach())
        return bool(self.torch._C._is_cow_tensor(tensor))

    def _is_alone(self, tensor: Any) -> bool:
        storage = tensor.untyped_storage()
        return bool(self.torch._C._storage_Use_Count(storage._cdata) <= SOLE_HOLDERS)

    def _have_their_checksums(self, tensors: list[Any]) -> bool:
        return all(_checksum(one) == self.checksums[id(one)] for one in tensors)


def memory_of(tensor: Any) -> Any:
    """Of a contiguous tensor, for as long as that lives. `numpy()` would change its storage."""
    return (ctypes.c_char * (tensor.numel() * tensor.element_size())).from_address(
        tensor.data_ptr()
    )


def _checksum(tensor: Any) -> int:
    dense = tensor.detach().contiguous()
    return zlib.crc32(memory_of(dense)) if dense.numel() else 0


def _private_file_mappings() -> list[range]:
    spans = []
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        for addresses, rights, _, _, inode, *_ in map(bytes.split, maps):
            if rights.endswith(b"p") and inode != b"0":
                spans.append(range(*(int(one, 16) for one in addresses.split(b"-"))))
    return spans
