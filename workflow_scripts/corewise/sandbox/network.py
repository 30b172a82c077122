"""Lets a run connect only to its own processes, with no namespace and no root.

A seccomp filter holds each `connect` and each addressed `sendto` until a thread of the keeper has
looked at the address. It guards against accidents, not against a program that means to escape.
"""

from __future__ import annotations

import _thread
import ctypes
import errno
import os
import struct
from collections.abc import Callable

from corewise.sandbox import KEEPS_CONNECTING, REFUSED, kernel, listeners

# From linux/seccomp.h and linux/bpf_common.h.
SET_MODE_FILTER, SPEC_ALLOW, NEW_LISTENER = 1, 4, 8
ALLOW, NOTIFY, CONTINUE = 0x7FFF0000, 0x7FC00000, 1
RECEIVE, SEND = 0xC0502100, 0xC0182101
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NUMBER_AT, ARCHITECTURE_AT, ARGUMENTS_AT = 0, 4, 16
REQUEST, RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
AF_UNIX, AF_INET, AF_INET6 = 1, 2, 10
# The first version that can let a held call go on.
LEAST_KERNEL = (5, 5)
# torchrun and gloo look up this machine's own name.
DNS_PORT = 53
# The supervisor holds a script between its turns over a socket of this name.
GATE = "@corewise-gate-"
# Libraries give up after three to five tries. A run that asks more often is waiting for it.
MOST_REFUSALS = 8
# How much longer than TMPDIR the address of a multiprocessing listener is, in any Python.
LISTENER_LENGTHS = range(28, 40)


class Guard:
    """It binds this process and all that it starts from now on. Raises OSError if it cannot."""

    def __init__(self, temporary_folder: str) -> None:
        self.connect = kernel.number("connect")
        self.refusals: dict[str, int] = {}
        major, minor, *_ = os.uname().release.replace("-", ".").split(".")
        if (int(major), int(minor)) < LEAST_KERNEL:
            raise OSError(errno.ENOSYS, "that takes Linux 5.5 or newer")
        code = _filter(_own_lengths(temporary_folder))
        buffer = ctypes.create_string_buffer(code)
        program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
        kernel.forgo_privileges()
        try:
            # Without SPEC_ALLOW, older kernels turn on a mitigation that slows the program down.
            self.fd = kernel.call("seccomp", SET_MODE_FILTER, NEW_LISTENER | SPEC_ALLOW, program)
        except OSError as error:
            why = f"the kernel refuses a seccomp listener ({error.strerror})"
            raise OSError(error.errno, why) from None

    def serve(self, stop_run: Callable[[], None]) -> None:
        _thread.start_new_thread(self._serve, (stop_run,))

    def _serve(self, stop_run: Callable[[], None]) -> None:
        while True:
            request = ctypes.create_string_buffer(REQUEST.size)
            if kernel.LIBC.ioctl(self.fd, ctypes.c_ulong(RECEIVE), request):
                continue  # a signal, or the caller has died
            ticket, thread, _, call, _, _, *arguments = REQUEST.unpack(request.raw)
            try:
                result, error, flags = self._answer(thread, call, arguments)
            except (OSError, ValueError):  # what cannot be read cannot be allowed
                result, error, flags = 0, errno.ENETUNREACH, 0
            response = ctypes.create_string_buffer(RESPONSE.pack(ticket, result, -error, flags))
            kernel.LIBC.ioctl(self.fd, ctypes.c_ulong(SEND), response)
            if max(self.refusals.values(), default=0) >= MOST_REFUSALS:
                self.refusals.clear()
                _say(KEEPS_CONNECTING)
                stop_run()

    def _answer(self, thread: int, call: int, arguments: list[int]) -> tuple[int, int, int]:
        """The call's result, its error, and whether the kernel is to carry it out."""
        where, length = arguments[1:3] if call == self.connect else arguments[4:6]
        with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
            address = os.pread(memory.fileno(), min(length & 0xFFFFFFFF, 128), where)
        socket_file = f"/proc/{thread}/fd/{arguments[0] & 0xFFFFFFFF}"
        is_udp = os.getxattr(socket_file, "system.sockprotoname").startswith(b"UDP")
        name, error = _judge(thread, address, is_udp)
        if not error:
            return 0, 0, CONTINUE
        if is_udp:
            # A datagram is dropped, as a write is. Programs `connect` to learn their own address.
            return (0, error, 0) if call == self.connect else (arguments[2], 0, 0)
        if error == errno.ENETUNREACH:
            if name not in self.refusals:
                _say(REFUSED + name)
            self.refusals[name] = self.refusals.get(name, 0) + 1
        return 0, error, 0


def _judge(thread: int, address: bytes, is_udp: bool) -> tuple[str, int]:
    """The address as text, and 0 or the error to give. ENETUNREACH is our refusal."""
    family = int.from_bytes(address[:2], "little")
    if family == AF_UNIX:
        return _judge_unix(thread, address[2:])
    if family not in (AF_INET, AF_INET6):  # such as netlink, which lists the interfaces
        return "", 0
    import socket

    port = int.from_bytes(address[2:4], "big")
    host = socket.inet_ntop(family, address[4:8] if family == AF_INET else address[8:24])
    host = host.removeprefix("::ffff:") if "." in host else host
    name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    if port == DNS_PORT:
        return name, 0
    if not listeners.is_this_machine(host):
        return name, errno.ENETUNREACH
    listening = listeners.on_port(port, "udp" if is_udp else "tcp")
    if not listening:
        return name, errno.ECONNREFUSED  # ranks keep trying until the first one listens
    return name, 0 if listening <= listeners.own_sockets() else errno.ENETUNREACH


def _judge_unix(thread: int, path: bytes) -> tuple[str, int]:
    is_file = not path.startswith(b"\0")
    name = os.fsdecode(path.partition(b"\0")[0] if is_file else path.replace(b"\0", b"@"))
    if name.startswith(GATE) or listeners.is_name_service(name):
        return name, 0
    bound, own = listeners.unix_sockets(), listeners.own_sockets()
    if any(other == name for inode, other in bound.items() if inode in own):
        return name, 0
    if not is_file:
        return name, errno.ENETUNREACH if name in bound.values() else errno.ECONNREFUSED
    start = "root" if name.startswith("/") else "cwd"
    exists = os.path.exists(f"/proc/{thread}/{start}/{name}")
    return name, errno.ENETUNREACH if exists else errno.ENOENT


def _own_lengths(temporary_folder: str) -> list[int]:
    """The lengths of address that only the run's own multiprocessing uses.

    A DataLoader connects once for every tensor, and to hold each call would slow it down. A
    filter cannot read an address, but it can see how long that is.
    """
    names = [name for name in listeners.unix_sockets().values() if "/corewise-" not in name]
    others = {len(os.fsencode(name)) + around for name in names for around in (2, 3)}
    own = (len(os.fsencode(temporary_folder)) + more for more in LISTENER_LENGTHS)
    return [length for length in own if length not in others]


def _filter(allowed_lengths: list[int]) -> bytes:
    """In classic BPF. Each step is a code, where to jump if true and if false, and a value."""
    steps: list[tuple[int, str, str, int]] = [
        (LOAD, "", "", ARCHITECTURE_AT),
        (JUMP_IF_EQUAL, "", "allow", kernel.ARCHITECTURES[kernel.MACHINE]),
        (LOAD, "", "", NUMBER_AT),
        (JUMP_IF_EQUAL, "connect", "", kernel.number("connect")),
        (JUMP_IF_EQUAL, "", "allow", kernel.number("sendto")),
        (LOAD, "", "", ARGUMENTS_AT + 8 * 5),
        (JUMP_IF_EQUAL, "allow", "notify", 0),
    ]
    labels = {"connect": len(steps)}
    steps.append((LOAD, "", "", ARGUMENTS_AT + 8 * 2))
    steps += [(JUMP_IF_EQUAL, "allow", "", length) for length in allowed_lengths]
    labels |= {"notify": len(steps), "allow": len(steps) + 1}
    steps += [(RETURN, "", "", NOTIFY), (RETURN, "", "", ALLOW)]
    program = b""
    for at, (code, if_true, if_false, value) in enumerate(steps):
        jumps = [labels[label] - at - 1 if label else 0 for label in (if_true, if_false)]
        program += struct.pack("HBBI", code, *jumps, value)
    return program


def _say(line: str) -> None:
    """The keeper's standard error is the run's."""
    os.write(2, os.fsencode(f"\n{line}\n"))
