"""Ctrl-Z, Ctrl-C, SIGTERM and the host's lock, through the real workflow."""

import errno
import fcntl
import os
import signal
import time

import psutil
import pytest

from corewise.system.exclusive import machine_to_ourselves, open_lock
from project import COREWISE, SNAKEMAKE, wait_until

HELD = """
import os, time

def hold(name):
    if os.path.exists(f"hold-{name}"):
        print(os.getpid(), file=open("held", "a"), flush=True)
        while os.path.exists(f"hold-{name}"):
            time.sleep(0.01)

def build():
    hold("build")
    return lambda: hold("step") if "PYTHONHASHSEED" in os.environ else None  # not when planning

if __name__ == "__main__":
    hold("step")
    time.sleep(0.03)
"""


def start_held(project, workload, where, **more):
    project.write("w.py", HELD)
    project.write(f"hold-{where}", "")
    project.config({**workload, "modes": [], "env": {"PYTHONHASHSEED": None}})
    process = project.start(process_group=0, **more)
    held = project.folder / "held"
    wait_until(lambda: held.exists() and held.read_text())
    return process, psutil.Process(int(held.read_text().split()[0]))


@pytest.mark.parametrize(
    ("workload", "where"),
    [
        ({"command": "python w.py"}, "step"),
        ({"use": "w.py:build"}, "step"),
        ({"use": "w.py:build"}, "build"),
    ],
    ids=["command", "function", "planning"],
)
@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_ctrl_z_suspends_the_work_and_it_is_measured_again(project, workload, where):
    process, work = start_held(project, workload, where)
    os.killpg(process.pid, signal.SIGTSTP)
    wait_until(lambda: work.status() == psutil.STATUS_STOPPED)
    (project.folder / f"hold-{where}").unlink()
    time.sleep(0.3)
    resumed = time.time()
    os.killpg(process.pid, signal.SIGCONT)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0 and "It was suspended" in output, output
    assert project.timings().started_at.min().timestamp() > resumed


@pytest.mark.parametrize(
    ("where", "number", "send", "command"),
    [
        ("build", signal.SIGINT, os.killpg, SNAKEMAKE),
        ("build", signal.SIGTERM, os.kill, [*COREWISE, "run"]),
        ("step", signal.SIGINT, os.killpg, SNAKEMAKE),
        ("step", signal.SIGTERM, os.kill, SNAKEMAKE),
        ("step", signal.SIGTERM, os.killpg, [*COREWISE, "run"]),
    ],
    ids=["ctrl-c planning", "sigterm planning", "ctrl-c", "sigterm", "sigterm to all"],
)
@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_a_stop_says_one_line(project, where, number, send, command):
    process, _ = start_held(project, {"use": "w.py:build"}, where, command=command)
    send(process.pid, number)
    output = process.communicate(timeout=60)[0]
    said = output.rpartition("and may use the network.")[2].strip()
    assert (process.returncode, said) == (
        1,
        "Stopped. Finished rounds are kept; run again to go on.",
    )
    wait_until(lambda: not project.processes())


@pytest.mark.slow
def test_ctrl_c_prints_what_the_finished_rounds_show(project):
    project.config({"use": "sleep_loop", "modes": ["threading"]}, rounds=500)
    process = project.start(process_group=0)
    wait_until(lambda: len(list(project.results.glob("rounds/*/3.json"))) == 2)
    os.killpg(process.pid, signal.SIGINT)
    said = " ".join(process.communicate(timeout=60)[0].split())
    known = said.partition("What is known so far:")[2]
    assert "It was stopped before it had proof; best so far about" in known, said
    assert "2 Python threads" in known and "Likely" in known
    assert process.returncode == 1
    wait_until(lambda: not project.processes())


@pytest.mark.slow
def test_waiting_for_the_hosts_lock_is_said_by_a_timing_job_too(project):
    path = project.write("host.lock", "")
    project.config({"command": "sleep 0.03", "modes": []})
    with open(path) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = project.start(env={"COREWISE_LOCK": str(path)})
        assert any(line.startswith("Waiting for another") for line in process.stdout)
        assert project.rounds() == {}
    process.communicate(timeout=120)
    assert process.returncode == 0


def test_the_lock_is_open_for_writing_as_nfs_demands(tmp_path):
    for _ in ("made", "found"):
        fd = open_lock(str(tmp_path / "lock"))
        assert fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR
        os.close(fd)
    assert (tmp_path / "lock").stat().st_mode & 0o777 == 0o666


def test_a_file_system_without_locks_is_said_and_does_not_stop_the_run(monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with machine_to_ourselves():
        assert "cannot be locked (No locks available)" in capsys.readouterr().err
