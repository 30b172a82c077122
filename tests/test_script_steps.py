"""`stop_after: auto` on real scripts: their steps are found, and timed in turns."""

import shutil
import subprocess
import sys

import pytest

from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison
from corewise.processes.fork_servers import OwnForkServers
from corewise.profile import command_survey
from corewise.records.orders import Order
from corewise.steps import step_finder
from corewise.system.machine import read_host
from corewise.targets import target_of
from made_up import cell
from project import COREWISE, ROOT, WORKLOADS, has_namespaces

SLOW = pytest.mark.slow
PRIVATE = pytest.mark.skipif(not has_namespaces(), reason="the kernel allows no user namespace")
PRINTS = """
import itertools, time
for step in itertools.count():
    time.sleep(0.01)
    print("step", step)
"""


@pytest.fixture(autouse=True)
def brief_surveys(monkeypatch):
    monkeypatch.setattr(step_finder, "WATCH_S", 0.6)
    monkeypatch.setattr(command_survey, "WINDOW_MARGIN", 0)


def planned(project, command, **keys):
    workload = {"command": command, "stop_after": "auto", "writes": "auto", "seconds": 0.3}
    [(work, _)] = project.plan({**workload, "env": {"TEST_MARK": project.mark}, **keys})
    return work


def steps_of(side):
    return [turn.steps for turn in side.turns]


def overlap(found):
    """Whether the sides took turns."""
    own, baseline = ([t.started_at for t in side.turns] for side in (found.cell, found.baseline))
    return min(own) < max(baseline) and min(baseline) < max(own)


@pytest.mark.parametrize(
    ("loop", "kind", "items", "unit"),
    [
        ("accumulation", "optimizer", 20, "samples"),
        ("inference", "model", 6, "images"),
        ("two_optimizers", "optimizer", 8, "samples"),
        ("by_hand", "backward", 8, "samples"),
        ("lbfgs", "optimizer", 1, "steps"),
        ("generate", "model", 2, "tokens"),
        ("compiled", "model", 8, "samples"),
        ("prepares_first", "optimizer", 8, "samples"),
    ],
)
@pytest.mark.slow
def test_the_steps_of_a_loop_are_found_with_their_items(project, loop, kind, items, unit):
    shutil.copy(WORKLOADS / "loops.py", project.folder)
    steps = planned(project, f"python loops.py {loop}").profile.steps
    assert (steps.kind, steps.items, steps.unit) == (kind, items, unit)
    assert steps.place.startswith("loops.py:")


@PRIVATE
@pytest.mark.slow
def test_forks_take_turns_over_whole_epochs_and_validation_is_no_wait_for_data(project):
    shutil.copy(WORKLOADS / "loops.py", project.folder)
    work = planned(project, "python loops.py validated")
    cycle = work.profile.steps.cycle
    assert cycle.steps == 20 and "validation" in cycle.causes
    comparison = Comparison.of(target_of(work), Order(cell("intra_op", 2), "matrix", 1))
    fork_servers = OwnForkServers()
    try:
        [found] = Supervisor(
            [comparison], 1, read_host(), project.folder / "c", fork_servers
        ).measure()
    finally:
        fork_servers.close()
    assert (found.status, found.forked, overlap(found)) == ("ok", True, True), found.reason
    assert steps_of(found.cell) == steps_of(found.baseline) and sum(steps_of(found.cell)) % 20 == 0
    assert (found.baseline.read_back.pools["torch"], found.cell.read_back.pools["torch"]) == (1, 2)
    validation_s = 0.5
    assert sum(turn.data_wait_s for turn in found.cell.turns) < validation_s < found.cell.wall_s


@SLOW
def test_the_ranks_of_torchrun_count_once_and_its_copies_run_apart(project):
    shutil.copy(WORKLOADS / "loops.py", project.folder)
    launcher = "python -m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1"
    work = planned(project, f"{launcher} --master-port 29517 loops.py ranks")
    assert (work.profile.steps.items, work.profile.steps.holds_port) == (16, True)
    found = project.measure(work, work.default)
    assert (found.status, overlap(found)) == ("ok", False), found.reason


@pytest.mark.parametrize(
    ("command", "keys", "kind", "takes_turns"),
    [
        pytest.param("python bar.py", {}, "bar", True, marks=PRIVATE),
        pytest.param("python prints.py > log", {}, "line", True, marks=PRIVATE),
        pytest.param(
            "python bar.py 2>&1 | tee log", {"progress": "Train"}, "progress", True, marks=PRIVATE
        ),
        ("python prints.py", {"writes": "real"}, "line", False),
        ("while sleep 0.01; do echo done; done", {}, "line", False),
    ],
)
@pytest.mark.slow
def test_a_loop_without_torch_is_timed_by_what_it_shows(project, command, keys, kind, takes_turns):
    project.write("prints.py", PRINTS)
    project.write(
        "bar.py",
        "import time, tqdm\nfor _ in tqdm.trange(10**6, desc='Train'):\n    time.sleep(0.01)",
    )
    work = planned(project, command, **keys)
    found = project.measure(work, cell("intra_op", 2), "confirm")
    assert (work.profile.steps.kind, found.status, overlap(found)) == (kind, "ok", takes_turns)
    # Each step sleeps: a higher rate would be miscounted, or have slept through the other's turn.
    assert found.cell.items_per_s < 105 and sum(steps_of(found.cell)) > 4
    assert project.processes() == []


@SLOW
@pytest.mark.parametrize("version", ["3.9", "3.14t"])
def test_the_hook_works_in_the_oldest_and_the_newest_python(project, version):
    project.write("prints.py", PRINTS)
    python = str(ROOT / ".pythons" / version / "bin/python")
    work = planned(project, "python prints.py", python=python)
    found = project.measure(work, work.default)
    assert work.profile.steps.can_park and found.status == "ok", found.reason


def test_a_bar_is_read_by_its_counter_in_a_run_that_the_clock_stops(project):
    project.write("bar.py", "import time, tqdm\nfor _ in tqdm.trange(10**9):\n    time.sleep(1e-4)")
    work = planned(project, "python bar.py", stop_after=2, progress="it/s", seconds=0.01)
    found = project.measure(work, work.default)
    redraws = 20
    assert sum(steps_of(found.cell)) == sum(steps_of(found.baseline)) > 5 * redraws


@PRIVATE
def test_copies_that_clash_run_one_after_the_other(project):
    lock = f"import socket\nheld = socket.socket(socket.AF_UNIX)\nheld.bind('\\x00{project.mark}')"
    project.write("prints.py", lock + PRINTS)
    work = planned(project, "python prints.py")
    found = project.measure(work, work.default)
    assert (found.status, found.clashed, overlap(found)) == ("ok", True, False)


def test_a_script_that_ends_at_once_is_timed_whole(project):
    work = planned(project, "echo a; echo a; echo a; echo a; echo a")
    assert work.profile.steps is None and target_of(work).unit == "runs"


def test_a_script_that_ends_sooner_than_in_its_survey_says_why(project):
    project.write(
        "prints.py", "import os\nif os.path.exists('done'): quit()\nopen('done', 'w')" + PRINTS
    )
    work = planned(project, "python prints.py", writes="real")
    assert "resumes from a checkpoint" in project.measure(work, work.default).reason


def test_one_with_no_steps_and_no_end_fails_at_the_timeout(project):
    work = planned(project, "sleep 600", timeout=0.3)
    assert "neither ended nor took steps" in work.profile.failure


@pytest.mark.slow
def test_an_edit_to_an_imported_module_or_an_upgrade_measures_again(project):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.folder / "v"], check=True
    )
    project.write("run.sh", "v/bin/python train.py")
    project.write("train.py", "import layers")
    project.write("layers.py", "WIDTH = 1")
    project.config({"command": "sh run.sh", "modes": [], "seconds": 0.001})

    def is_measured():
        return "measured already" in project.run("-n")

    project.run()
    assert is_measured()
    project.write("layers.py", "WIDTH = 22")
    assert not is_measured()
    project.write("layers.py", "WIDTH = 1")
    assert is_measured()
    [packages] = project.folder.glob("v/lib/*/site-packages")
    project.write(packages / "new-2.0.dist-info/METADATA", "Name: new\nVersion: 2.0\n")
    assert not is_measured()


@pytest.mark.parametrize("flag", ["-n", "--list-rules"])
def test_a_dry_run_starts_no_command(project, flag):
    project.config({"command": "touch ran", "stop_after": "auto"})
    project.run(flag)
    assert not (project.folder / "ran").exists()


@pytest.mark.slow
def test_a_run_surveys_the_script_and_reports_its_steps(project):
    project.write("prints.py", PRINTS)
    project.config({"command": "python prints.py", "stop_after": "auto", "modes": []})
    assert "once, to find its steps. Its writes are thrown away" in project.run()
    [advice], [row] = project.advice(), project.summary()
    assert "a line that begins “step”" in advice["timing"] and row["unit"] == "steps"


@SLOW
def test_tune_runs_a_command_that_crashes_only_once(project):
    flags = "tune", "--writes", "real", "--", "echo >> ran; exit 3"
    assert "exited with status 3" in project.run(*flags, command=COREWISE, status=1)
    assert (project.folder / "ran").read_text() == "\n"


@SLOW
def test_tune_needs_no_flag_and_surveys_once(project):
    project.write(
        "train.py",
        """
        import itertools, os, time
        for step in itertools.count():
            time.sleep(0.02 if os.environ["OMP_NUM_THREADS"] == "1" else 0.01)
            print("step", step)
        """,
    )
    words = ("tune", "--", "OMP_NUM_THREADS=1 python train.py")
    output = project.run(*words, command=COREWISE)
    config = (project.folder / "corewise-tune.yaml").read_text()
    assert "stop_after: auto" in config and "budget: 150" in config
    assert output.count("to find its steps") == 1
    assert project.advice()[0]["unit"] == "steps"
    assert "screen" in set(project.timings().stage)
