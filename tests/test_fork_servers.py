"""Sides that are forked from a fork server, with real processes."""

import contextlib
import os
import signal

import psutil
import pytest

from corewise.measure import forking
from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison
from corewise.processes.fork_servers import BorrowedForkServers, OwnForkServers
from corewise.records.orders import Order
from corewise.system.machine import read_host
from corewise.targets import target_of
from made_up import cell
from project import has_namespaces, wait_until

# It notes whether NumPy was there before it, and the threads that it was given.
NOTES = """
import os, sys, time
was_imported = "numpy" in sys.modules
import ctypes, numpy

def build(fails_in_a_fork=False, delay=0.002, fails=False):
    if fails or (was_imported and fails_in_a_fork):
        raise RuntimeError("not like this")
    def step():
        time.sleep(delay)
    blas = next(line.split()[-1] for line in open("/proc/self/maps") if "openblas" in line)
    threads = ctypes.CDLL(blas).scipy_openblas_get_num_threads64_()
    print(was_imported, threads, os.environ.get("OMP_NUM_THREADS"), file=open("seen", "a"))
    return step
"""


@pytest.fixture
def fork_servers():
    with contextlib.closing(OwnForkServers()) as own:
        yield own


def planned(project, text=NOTES, **workload):
    project.write("w.py", text)
    [(work, _)] = project.plan({"use": "w.py:build", **workload})
    (project.folder / "seen").unlink(missing_ok=True)
    return work


def group(project, fork_servers, work, *cells, stage="tune", **more):
    comparisons = [
        Comparison.of(target_of(work), Order(each, stage, 1, **more).placed(work)) for each in cells
    ]
    return Supervisor(comparisons, 1, read_host(), project.folder / "cache", fork_servers).measure()


def seen(project):
    return sorted(map(str.split, (project.folder / "seen").read_text().splitlines()))


def with_params(**params):
    return cell("serial", 1, params=params)


@pytest.mark.usefixtures("real_writes")
def test_a_group_has_one_baseline_and_each_fork_gets_its_own_threads(project, fork_servers):
    found = group(
        project, fork_servers, planned(project), cell("intra_op", 2), cell("threading", 2)
    )
    assert [(each.status, each.forked) for each in found] == [("ok", True)] * 2
    assert found[0].baseline.turns == found[1].baseline.turns
    assert seen(project) == [["True", "1", "1"], ["True", "1", "1"], ["True", "2", "2"]]
    assert len(fork_servers.started) == 1


LARGE_BLOCKS = """
import os, numpy

def build():
    def step():
        block = numpy.empty(48 << 20, "uint8")
        is_in_heap = any(
            int(start, 16) <= block.ctypes.data < int(end, 16)
            for line in open("/proc/self/maps") if "[heap]" in line
            for start, end in [line.split()[0].split("-")]
        )
        print(is_in_heap, "MALLOC_MMAP_MAX_" in os.environ, file=open("seen", "a"))
    return step
"""


@pytest.mark.usefixtures("real_writes")
def test_retain_takes_hold_in_a_fork_of_the_baselines_fork_server(project, fork_servers):
    work = planned(project, LARGE_BLOCKS)
    [found] = group(project, fork_servers, work, cell("serial", allocator="retain"))
    assert (found.status, found.forked, len(fork_servers.started)) == ("ok", True, 1)
    assert set(map(tuple, seen(project))) == {("False", "False"), ("True", "True")}


@pytest.mark.parametrize(
    ("stage", "keys"), [("confirm", {}), ("tune", {"fresh": True}), ("matrix", {"heap": "off"})]
)
@pytest.mark.usefixtures("real_writes")
def test_proof_and_those_who_ask_get_new_interpreters(project, fork_servers, stage, keys):
    [found] = group(
        project, fork_servers, planned(project, **keys), cell("intra_op", 2), stage=stage
    )
    assert (found.status, found.forked) == ("ok", False)
    assert {line[0] for line in seen(project)} == {"False"}


def test_nothing_is_imported_ahead_of_a_variable_that_the_workload_sets(project):
    early = "import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'\n"
    assert "numpy" in planned(project).profile.imports
    assert planned(project, early + NOTES).profile.imports == []


def test_work_that_fails_only_in_a_fork_is_measured_in_new_interpreters_from_then_on(
    project, fork_servers
):
    work = planned(project, params={"fails_in_a_fork": True})
    [found] = group(project, fork_servers, work, cell("intra_op", 2))
    assert (found.status, found.forked) == ("ok", False)
    assert forking.refusal_mark(work, project.folder / "cache", "forked").exists()


def test_a_cell_that_fails_leaves_the_rest_of_its_group_be(project, fork_servers):
    work = planned(project)
    bad, good = group(project, fork_servers, work, with_params(fails=True), cell("threading", 2))
    assert (bad.status, good.status, good.forked) == ("failed", "ok", True)
    assert "not like this" in bad.reason and bad.forked  # it was not tried in another way
    assert not forking.refusal_mark(work, project.folder / "cache", "forked").exists()


def test_a_clear_loser_leaves_after_two_turns_with_its_figure(project, fork_servers):
    work = planned(project, seconds=0.5)
    cells = with_params(delay=0.04), cell("threading", 2)
    slow, quick = group(project, fork_servers, work, *cells, bar=0.25)
    assert (slow.status, len(slow.cell.turns), len(slow.baseline.turns)) == ("ok", 2, 2)
    assert len(quick.cell.turns) > 2


def test_a_fork_server_that_died_is_replaced(project, fork_servers):
    work = planned(project)
    group(project, fork_servers, work, cell("intra_op", 2))
    fork_servers.started[0].kill()
    fork_servers.started[0].wait()
    [found] = group(project, fork_servers, work, cell("intra_op", 2))
    assert (found.status, found.forked) == ("ok", True)


@pytest.mark.skipif(not has_namespaces(), reason="no user namespaces here")
def test_what_a_fork_writes_is_private_too(project, fork_servers):
    [found] = group(project, fork_servers, planned(project, writes="private"), cell("intra_op", 2))
    assert (found.status, found.forked) == ("ok", True)
    assert not (project.folder / "seen").exists()


def test_only_a_runs_own_children_borrow_its_fork_servers():
    assert BorrowedForkServers.of(os.getppid()) is None


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_a_killed_run_leaves_no_fork_server_and_no_fork(project, send):
    project.write("w.py", NOTES)
    workload = {"use": "w.py:build", "modes": ["multiprocessing"]}
    project.config(workload, seconds=600)
    process = project.start(process_group=0)
    notes = project.folder / "seen"
    wait_until(lambda: notes.exists() and "True" in notes.read_text())
    ours = psutil.Process(process.pid).children(recursive=True)
    assert any("fork_server.py" in " ".join(child.cmdline()) for child in ours)
    send(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: not project.processes() and not any(map(is_alive, ours)))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_function_with_no_library_is_forked_too(project, fork_servers):
    work = planned(project, "def build():\n    return lambda: sum(range(99))")
    [found] = group(project, fork_servers, work, cell("multiprocessing", 2))
    assert (found.status, found.forked, found.output_error) == ("ok", True, 0)


@pytest.mark.parametrize("victim", ["measure", "serve"])
@pytest.mark.usefixtures("real_writes")
def test_a_jobs_fork_and_its_work_die_with_the_job_and_with_the_server(project, victim):
    project.write("w.py", NOTES)
    project.config({"use": "w.py:build", "modes": []}, seconds=600)
    process = project.start()
    notes = project.folder / "seen"
    wait_until(lambda: notes.exists() and notes.read_text().count("True") == 2)
    children = psutil.Process(process.pid).children()
    by_word = {word: child for child in children for word in child.cmdline()}
    [fork] = by_word["serve"].children()
    [fork_server] = [child for child in children if "fork_server.py" in " ".join(child.cmdline())]
    working = [fork, *fork_server.children(recursive=True)]
    assert len(working) == 5  # with two keepers, and a worker for each
    by_word[victim].kill()
    wait_until(lambda: not any(map(is_alive, working)))
    process.communicate(timeout=60)
    assert process.returncode == 1
    wait_until(lambda: not project.processes())
