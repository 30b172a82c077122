"""Makes Python in a sandbox behave as it would outside. The kernel does the guarding."""

from __future__ import annotations

import functools
import json
import os

from corewise.sandbox import COPY_VARIABLE, VARIABLE


@functools.cache
def install_if_asked() -> None:
    if VARIABLE in os.environ:
        install(**json.loads(os.environ[VARIABLE]))


def install(real: list[str], is_offline: bool, started_at: float, bytecode: str | None) -> None:
    """`real` are the folders whose writes are kept. It is empty unless the others are private."""
    from corewise.worker.sandboxed import bytecode_cache, connections, large_files, renames

    if is_offline:
        connections.name_refused_ones()
    if COPY_VARIABLE in os.environ:
        from corewise.worker.sandboxed.copy_on_write import CopyOnWrite

        CopyOnWrite(os.environ[COPY_VARIABLE], started_at, real).install()
    if real:
        large_files.open_in_place(started_at)
        renames.across_layers()
    if bytecode:
        bytecode_cache.keep_in(bytecode)
