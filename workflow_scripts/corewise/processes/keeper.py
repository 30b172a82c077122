"""Starts one program, and sees to it that nothing of it outlives the supervisor.

`python -I -S keeper.py LIFELINE_FD STATUS_FD`. The keeper has a session of its own, is never
suspended, and adopts orphans, so it reaches daemons and stopped processes alike. The lifeline
brings its orders; when that pipe closes, for whatever reason, it ends every descendant.
It imports next to nothing, because a job starts two or more of it. A fork server forks keepers too.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import select
import signal
import sys
import time

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))

from corewise.sandbox import processes
from corewise.sandbox.ways import WAYS, through_overlays

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    Program = Callable[[dict[str, Any]], None]

PR_SET_CHILD_SUBREAPER = 36
JANITOR_GRACE_S = 2.0
# What is left after this long is stuck in the kernel, or not ours to kill.
KILLING_S = 60
IGNORED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# On the lifeline: the program rests between two steps, so there is no write to wait for.
AT_REST = b"r"
CANNOT_START = 126


def kill_all() -> set[int]:
    seen: set[int] = set()
    began = time.monotonic()
    while alive := processes.descendants(os.getpid()):
        seen.update(alive)
        waited = time.monotonic() - began
        for pid in alive:
            is_spared = waited < JANITOR_GRACE_S and processes.is_janitor(pid)
            processes.send([pid], signal.SIGCONT if is_spared else signal.SIGKILL)
        time.sleep(0.002)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            pass
        if waited > KILLING_S:
            break
    return seen


def clean_up(folders: list[str], pids: set[int]) -> None:
    import shutil

    # torch names a segment after its maker, and unlinks it a moment after making it.
    for name in os.listdir("/dev/shm") if os.path.isdir("/dev/shm") else []:
        if name.startswith(tuple(f"torch_{pid}_" for pid in pids)):
            os.unlink(f"/dev/shm/{name}")
    for folder in folders:
        # Overlayfs makes folders that nobody may read, and a program may make read-only ones.
        for inside, names, _ in os.walk(folder):
            for path in (f"{inside}/{name}" for name in names):
                if not os.path.islink(path) and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                    os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


def _execute(orders: dict[str, Any]) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(orders["argv"][0], orders["argv"], orders["env"])


def keep(lifeline: int, status: int, program: Program = _execute, **descriptors: Any) -> None:
    """`descriptors` replace those of the orders, where they have other numbers here."""
    for number in IGNORED:
        signal.signal(number, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        with open(lifeline, "rb", closefd=False) as pipe:
            orders = marshal.load(pipe) | descriptors
    except EOFError:
        return
    for fd in (lifeline, status, orders["output"]):
        os.set_inheritable(fd, False)
    folder, view = orders["folder"], orders["view"]
    try:
        _furnish(folder, orders["files"])
        if orders["marks_input"]:
            _mark_input(folder)
        child, started, setup_cpu_s = _start(orders, status, program)
        _report_exit(child, started, setup_cpu_s, lifeline, status)
        if os.read(lifeline, 1) != AT_REST and not view:
            from corewise.processes.stopping import Stopper

            Stopper(folder, orders["output"]).stop()
    finally:
        clean_up([folder, view["layers"]] if view else [folder], kill_all())


def _furnish(folder: str, files: dict[str, bytes]) -> None:
    os.mkdir(folder, 0o700)
    for name in ("tmp", "scratch", "bin", "patched"):
        os.mkdir(f"{folder}/{name}")
    for name, text in files.items():
        with open(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
            file.write(text)


def _mark_input(folder: str) -> None:
    """The position in this file shows whether the program has read its standard input."""
    with open(f"{folder}/input", "w") as file:
        file.write("\n")
    with open(f"{folder}/input") as file:
        os.dup2(file.fileno(), 0)


def _start(orders: dict[str, Any], status: int, program: Program) -> tuple[int, float, float]:
    """Returns the child, when its program started, and the CPU seconds that its sandbox took.

    The first report on `status` is None, or the config's key that cannot be honoured and why.
    """
    guard, reasons = None, []
    if not orders["network"]:
        from corewise.sandbox.network import Guard

        try:
            guard = Guard(f"{orders['folder']}/tmp")
        except OSError as error:
            _give_up(status, "network", str(error.strerror))
    if orders["view"]:
        os.mkdir(orders["view"]["layers"], 0o700)
    for way in WAYS if orders["view"] else [None]:
        why_not, their_why_not = os.pipe()
        # Not posix_spawn: many builds of Python, conda-forge's among them, lack its `setsid`.
        child = os.fork()
        if child == 0:
            for fd in (why_not, guard.fd) if guard else (why_not,):
                os.close(fd)
            _become(orders, way, their_why_not, program)
        os.close(their_why_not)
        _, code, usage = os.wait4(child, os.WUNTRACED)
        with open(why_not, "rb") as pipe:
            reasons.append(os.fsdecode(pipe.read()))
        if os.WIFSTOPPED(code):
            break
    else:
        _give_up(status, "writes", ", and ".join(reasons))
    if way is through_overlays:
        # Held until we exit. Unmounting syncs the disk: that must neither count as the program's
        # time, nor write out what we are about to delete.
        os.open(f"/proc/{child}/ns/mnt", os.O_RDONLY)
    if guard:
        ending = signal.SIGKILL if way else signal.SIGTERM
        guard.serve(lambda: processes.send(processes.descendants(os.getpid()), ending))
    os.write(status, marshal.dumps(None))
    started = time.monotonic()
    os.kill(child, signal.SIGCONT)
    return child, started, usage.ru_utime + usage.ru_stime


def _give_up(status: int, key: str, reason: str) -> NoReturn:
    os.write(status, marshal.dumps((key, reason)))
    sys.exit(CANNOT_START)


def _become(orders: dict[str, Any], way: Program | None, why_not: int, run: Program) -> NoReturn:
    """In the child, which must never return to the keeper's code."""
    try:
        os.setsid()
        _prefer_to_kill()
        with open(why_not, "w", errors="replace") as pipe:
            try:
                if way:
                    way(orders)
            except Exception as error:
                pipe.write(getattr(error, "strerror", None) or str(error))
                sys.exit()
        os.kill(os.getpid(), signal.SIGSTOP)  # the keeper starts the clock, and lets us go on
        os.chdir(orders["cwd"])
        if orders["cpus"]:
            os.sched_setaffinity(0, orders["cpus"])
        for number in IGNORED:
            signal.signal(number, signal.SIG_DFL)
        run(orders)
    except Exception as error:
        print(f"cannot start {orders['argv'][0]}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(CANNOT_START)


def _prefer_to_kill() -> None:
    """When memory runs out, the kernel should take the workload and not the user's editor."""
    try:
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
    except OSError:
        pass


def _report_exit(
    child: int, started: float, setup_cpu_s: float, lifeline: int, status: int
) -> None:
    woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    cpu_s = -setup_cpu_s
    while True:
        pid, code, usage = os.wait4(-1, os.WNOHANG)
        cpu_s += usage.ru_utime + usage.ru_stime if pid else 0
        if pid == child:
            ending = (os.waitstatus_to_exitcode(code), started, time.monotonic(), cpu_s)
            try:  # noqa: SIM105 - contextlib is not worth its import here
                os.write(status, marshal.dumps((*ending, usage.ru_maxrss / 1024)))
            except BrokenPipeError:
                pass  # the supervisor is gone, and what the program left must still be stopped
            return
        if not pid:
            if lifeline in select.select([lifeline, woken], [], [])[0]:
                return
            os.read(woken, 4096)


if __name__ == "__main__":
    keep(int(sys.argv[1]), int(sys.argv[2]))
