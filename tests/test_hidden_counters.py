"""Where /proc shows less, corewise says less: a counter that is missing is never read as zero."""

import builtins
import contextlib
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from corewise.analyse.facts import Thread, of_observation
from corewise.cli import main
from corewise.profile.observe import observe
from corewise.records.counters import Counters, ThreadUse
from corewise.records.work import Goal
from corewise.report.answer import answer_for
from corewise.system import counters, memory, threads
from corewise.system.cgroups import Cgroups
from corewise.system.counters import idle_and_steal_s, queued_for_work_s
from corewise.system.maps import interpreter_data
from made_up import cell, outcome, study
from project import wait_until
from test_causes import SHARING, diagnose, facts, from_outside, names
from test_cli import JOB

GVISOR = "schedstat|syscall|smaps_rollup"
ANOTHER_USERS = "maps|syscall|environ|smaps|smaps_rollup"


@pytest.fixture
def hide(monkeypatch):
    def hide(files):
        plain_open = open

        def guarded_open(path, *arguments, **keywords):
            if re.fullmatch(rf"/proc/(\d+/(task/\d+/)?)?({files})", str(path)):
                raise FileNotFoundError(path)
            return plain_open(path, *arguments, **keywords)

        monkeypatch.setattr(builtins, "open", guarded_open)

    return hide


@contextlib.contextmanager
def running(project, code, python=sys.executable, env=None):
    job = subprocess.Popen([python, "-c", code], cwd=project.folder, env=env, process_group=0)
    try:
        wait_until((project.folder / "ready").exists)
        yield job
    finally:
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()


@pytest.mark.parametrize("hidden", [GVISOR, ANOTHER_USERS, "maps"])
def test_a_job_that_waits_for_the_gil_is_never_called_waiting(project, hide, hidden):
    with running(project, JOB.format(step="pass")) as job:
        hide(hidden)
        seen = of_observation(observe(job.pid, 0.5))
    assert seen.gil_waiters is None and "python" in seen.libraries
    # The main thread may be caught once, on its way to sleep.
    assert len([thread for thread in seen.threads if thread.running > 0]) in (3, 4)
    # The other tests take CPU as well; with the same threads at an even pace:
    alone = replace(seen, busy=1.0, queued=0.0, foreign=0.0, steal=0.0, threads=SHARING)
    assert names(diagnose(alone)) == ["gil"]


def test_without_even_switches_to_go_by_it_says_that_it_cannot_tell():
    [cause] = diagnose(from_outside(1.0, [Thread(0, 0.25, switches_per_s=None)] * 4))
    assert cause.cause == "unknown" and "cannot read who waits for the GIL" in cause.evidence


def test_the_gil_is_found_in_a_python_that_was_replaced_on_disk():
    maps = "2000-3000 rw-p 0 0:0 1 /env/bin/python3.12 (deleted)\n3000-4000 rw-p 0 0:0 0\n"
    assert interpreter_data(maps) == [range(0x2000, 0x3000), range(0x3000, 0x4000)]


def test_a_threads_id_stands_for_its_process_and_a_stopped_one_is_called_that(project, capsys):
    with running(project, JOB.format(step="pass")) as job:
        thread = psutil.Process(job.pid).threads()[-1].id
        assert thread != job.pid and main(["why", str(thread), "--seconds", "0.5"]) == 0
        output = capsys.readouterr().out
        assert output.startswith(f"Process {job.pid} ") and "[gil]" in output
        job.send_signal(signal.SIGSTOP)
        assert main(["why", str(job.pid), "--seconds", "0.2"]) == 2
        assert f"process {job.pid} is stopped" in capsys.readouterr().err


def test_a_real_round_stores_what_it_could_not_read_as_unknown(project, hide):
    [(work, _)] = project.plan({"use": "sleep_loop"})
    hide(f"{GVISOR}|smaps")
    side = project.measure(work, work.default, "matrix").cell
    assert (side.counters.queued_s, side.memory_mb, side.watched.gil_waiters) == (None,) * 3
    assert side.watched.cores_queued is not None  # the samples still show who is runnable


def test_why_warns_of_what_it_could_not_read(project, monkeypatch, capsys):
    monkeypatch.setattr(counters, "read_mounts", lambda: {"/proc/stat": "fuse.lxcfs"})
    with running(project, JOB.format(step="time.sleep(0.5)")) as job:
        assert main(["why", str(job.pid), "--seconds", "0.3"]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert "does not show other programs' use of the CPUs" in output
    assert "[busy_machine]" not in output


@pytest.mark.parametrize(
    "stat", ["", "cpu0 1 0 1 9 0 0 0 0\ncpu1 1 0 1 9 0 0 0 0", "cpu4 0 0 0 0 0 0 0 0"]
)
def test_idle_time_that_is_missing_renumbered_or_all_zeros_is_unknown(stat):
    assert idle_and_steal_s({4}, stat) == (None, None)


def test_memory_comes_from_the_long_list_where_there_is_no_roll_up(hide):
    rolled_up = memory.peak_mb([os.getpid()])
    hide("smaps_rollup")
    assert memory.peak_mb([os.getpid()]) == pytest.approx(rolled_up, rel=0.5)


def test_cpu_time_comes_from_ticks_where_another_process_has_no_clock(monkeypatch):
    exact = counters.totals([os.getpid()], [])[0]
    monkeypatch.setattr(counters, "cpu_clock_s", lambda _: None)
    assert counters.totals([os.getpid()], [])[0] == pytest.approx(exact, abs=0.5)


def test_throttling_that_a_quota_hides_is_unknown(project):
    project.write("proc/self/cgroup", "0::/")
    project.write("proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw")
    project.write("sys/fs/cgroup/cpu.max", "50000 100000")
    assert Cgroups(root=project.folder).throttled_s() is None


@pytest.mark.parametrize(
    ("cause", "seen", "counter"),
    [
        ("waiting", facts(0.3, pool=0, serial_busy=0.3), "queued"),
        ("waiting", facts(0.3, pool=0, serial_busy=0.3), "throttled"),
        ("small_ops", facts(3.9, speedup=1.1), "queued"),
        ("oversubscribed", facts(4.0, 1.2, pool=16, queued=10.0), "queued"),
        ("busy_machine", facts(2.0, 1.2, foreign=2.0, queued=1.5), "foreign"),
        ("allocator", facts(3.9, 3.0, system=1.5, faults_per_s=400_000), "faults_per_s"),
    ],
)
def test_no_cause_rests_on_an_unknown_counter(cause, seen, counter):
    assert cause in names(diagnose(seen))
    assert cause not in names(diagnose(replace(seen, **{counter: None})))


def test_the_advice_warns_and_unknown_memory_meets_no_limit():
    blind = {"counters": Counters(1.0, 0.3, queued_s=None, foreign_s=None), "memory_mb": None}
    cells = [
        outcome(cell("default"), 1.0, **blind),
        outcome(cell("intra_op", 2), 2, "confirm", **blind),
    ]
    advice = answer_for(study(*cells, goal=Goal(max_memory_mb=1000)))
    assert "does not show the wait for a CPU" in advice.warnings[0]
    assert advice.best is None and "memory cannot be read" in advice.detail


def test_loader_workers_are_known_without_the_name_that_newer_torch_gives_them(project):
    code = """
import faulthandler, multiprocessing, signal, time, torch
def unname(_):
    open("/proc/self/comm", "w").write("python")
def other():
    faulthandler.enable()
    signal.signal(signal.SIGTERM, print)
    time.sleep(600)
multiprocessing.Process(target=other).start()
batches = iter(torch.utils.data.DataLoader(range(99), num_workers=2, worker_init_fn=unname))
next(batches), next(batches)
open("ready", "w")
time.sleep(600)
"""
    with running(project, code) as job:
        pids = [job.pid, *sorted(child.pid for child in psutil.Process(job.pid).children())]
        assert "pt_data_worker" not in [psutil.Process(pid).name() for pid in pids]
        found = [threads.read_thread(pid, pid).is_loader for pid in pids]
    assert sorted(found) == [False, False, True, True]


def test_a_pool_that_only_yields_is_no_queue_but_a_crowd_of_workers_is():
    def threads(*times_s):
        return [ThreadUse(0, running_s, queued_s, 0.0, 0) for running_s, queued_s in times_s]

    assert queued_for_work_s(threads((3.0, 0.25), (3.0, 0.25), (0.04, 0.9), (0.03, 0.9))) == 0.5
    assert queued_for_work_s(threads(*[(0.125, 2.0)] * 32)) == 64
