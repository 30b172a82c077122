"""The way from a measured process to its supervisor's `Doorway`. Each message is one line."""

from __future__ import annotations

from typing import Any


def connect(address: str) -> Any:
    """Returns a binary file to read and write."""
    import socket  # a script that is never held need not load it

    with socket.socket(socket.AF_UNIX) as connection:
        connection.setblocking(True)  # whatever default the user's code has set
        connection.connect(f"\0{address}")
        return connection.makefile("rwb")
