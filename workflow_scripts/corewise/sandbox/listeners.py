"""Who listens at an address of this machine: nobody, one of our descendants, or a stranger."""

from __future__ import annotations

import os

from corewise.sandbox import processes

TCP_LISTEN = b"0A"
# Looking up a user's or a host's name changes nothing, and even Python's start may need it.
NAME_SERVICES = ("/nscd/", "/nslcd/", "/sss/", "/systemd/resolve/", "/systemd/userdb/", "winbind")


def unix_sockets() -> dict[int, str]:
    """The name of each by its inode. A name with no file starts with @."""
    rows = (line.split(None, 7) for line in processes.read_bytes("/proc/net/unix").splitlines()[1:])
    return {int(row[6]): os.fsdecode(row[7]) for row in rows if len(row) > 7}


def is_name_service(path: str) -> bool:
    return any(part in path for part in NAME_SERVICES)


def on_port(port: int, protocol: str) -> set[int]:
    """The inodes of the sockets that listen there, for `tcp` or `udp`."""
    tables = (processes.read_bytes(f"/proc/net/{protocol}{version}") for version in ("", "6"))
    rows = (line.split() for table in tables for line in table.splitlines()[1:])
    return {
        int(row[9])
        for row in rows
        if int(row[1].partition(b":")[2], 16) == port
        if protocol == "udp" or row[3] == TCP_LISTEN
    }


def own_sockets() -> set[int]:
    """The inodes of the sockets that this process's descendants hold."""
    found = set()
    for pid in processes.descendants(os.getpid()):
        for fd in processes.descriptors(pid):
            target = processes.link(pid, f"fd/{fd}")
            if target.startswith("socket:["):
                found.add(int(target[len("socket:[") : -1]))
    return found


def is_this_machine(host: str) -> bool:
    """Only an address of this machine can be bound."""
    import socket

    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.bind((host, 0))
    except OSError:
        return False
    return True
