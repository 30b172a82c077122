"""Starts one program, and sees to it that nothing of it outlives the supervisor.

`python -I -S keeper.py LIFELINE_FD STATUS_FD`. The keeper has a session of its own, is never
suspended, and adopts orphans, so it reaches daemons and stopped processes alike. The lifeline
brings its orders; when that pipe closes, for whatever reason, it kills every descendant.
It imports next to nothing, because a job starts two or more of it.
"""

import ctypes
import marshal
import os
import select
import signal
import sys
import time

PR_SET_CHILD_SUBREAPER = 36
# These remove the semaphores and shared memory of the dead, so they get a moment to do it.
JANITORS = (b"resource_tracker", b"torch_shm_manager")
JANITOR_GRACE_S = 2.0


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def threads_of(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def _children(pid: int) -> list[int]:
    if os.path.exists("/proc/thread-self/children"):
        lists = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads_of(pid))
        return [int(child) for children in lists for child in children.split()]
    # A kernel built without that file: ask every process for its parent.
    return [
        int(name)
        for name in os.listdir("/proc")
        if name.isdigit()
        and _read(f"/proc/{name}/stat").rpartition(b")")[2].split()[1:2] == [b"%d" % pid]
    ]


def descendants(pid: int) -> list[int]:
    """Parents before their children."""
    found = _children(pid)
    for child in found:
        found += _children(child)
    return found


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        try:  # noqa: SIM105 - contextlib is not worth its import here
            os.kill(pid, number)
        except (ProcessLookupError, PermissionError):
            pass


def kill_all() -> set[int]:
    seen: set[int] = set()
    began = time.monotonic()
    while alive := descendants(os.getpid()):
        seen.update(alive)
        waited = time.monotonic() - began
        for pid in alive:
            is_janitor = any(name in _read(f"/proc/{pid}/cmdline") for name in JANITORS)
            send(
                [pid], signal.SIGCONT if is_janitor and waited < JANITOR_GRACE_S else signal.SIGKILL
            )
        time.sleep(0.002)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            pass
        if waited > 60:
            break  # stuck in the kernel, or not ours to kill
    return seen


def clean_up(folder: str, pids: set[int]) -> None:
    # torch names a segment after its maker, and unlinks it a moment after making it.
    for name in os.listdir("/dev/shm") if os.path.isdir("/dev/shm") else []:
        if name.startswith(tuple(f"torch_{pid}_" for pid in pids)):
            os.unlink(f"/dev/shm/{name}")
    try:
        os.rmdir(folder)
    except OSError:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)


def keep(lifeline: int, status: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for fd in (lifeline, status):
        os.set_inheritable(fd, False)
    try:
        with open(lifeline, "rb", closefd=False) as orders:
            argv, env, cwd, cpus, passed, folder, programs = marshal.load(orders)
    except EOFError:
        return
    try:
        os.mkdir(folder, 0o700)
        for name in ("tmp", "scratch", "bin"):
            os.mkdir(f"{folder}/{name}")
        for name, text in programs.items():
            with open(
                os.open(f"{folder}/bin/{name}", os.O_WRONLY | os.O_CREAT, 0o700), "wb"
            ) as file:
                file.write(text)
        os.chdir(cwd)
        if cpus:
            os.sched_setaffinity(0, cpus)
        started = time.monotonic()
        defaults = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ)
        child = os.posix_spawn(argv[0], argv, env, setsid=True, setsigdef=defaults)
        for fd in passed:
            os.close(fd)
        _prefer_to_kill(child)
        _report_exit(child, started, lifeline, status)
        os.read(lifeline, 1)
    finally:
        clean_up(folder, kill_all())


def _prefer_to_kill(pid: int) -> None:
    """When memory runs out, the kernel should take the workload and not the user's editor."""
    try:
        with open(f"/proc/{pid}/oom_score_adj", "w") as score:
            score.write("1000")
    except OSError:
        pass


def _report_exit(child: int, started: float, lifeline: int, status: int) -> None:
    woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    cpu_s = 0.0
    while True:
        pid, code, usage = os.wait4(-1, os.WNOHANG)
        cpu_s += usage.ru_utime + usage.ru_stime if pid else 0
        if pid == child:
            ending = (os.waitstatus_to_exitcode(code), started, time.monotonic(), cpu_s)
            os.write(status, marshal.dumps((*ending, usage.ru_maxrss / 1024)))
            return
        if not pid:
            if lifeline in select.select([lifeline, woken], [], [])[0]:
                return
            os.read(woken, 4096)


if __name__ == "__main__":
    keep(int(sys.argv[1]), int(sys.argv[2]))
