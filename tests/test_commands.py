import os
import sys

import psutil
import pytest

from corewise.measure.events import ProgressLines
from corewise.measure.fingerprint import command_words
from made_up import cell


def measure(project, command, of=None, **keys):
    [(work, _)] = project.plan({"command": command, "seconds": 0.001, **keys})
    return project.measure(work, of or cell("intra_op", 2))


def test_each_run_is_one_item_with_an_empty_scratch_folder_and_the_modes_variables(project):
    command = """
        echo $OMP_NUM_THREADS $(ls -A "$COREWISE_SCRATCH" | wc -l) $COREWISE_SCRATCH >> log
        touch "$COREWISE_SCRATCH/x"; sleep 0.01
    """
    found = measure(project, command)
    runs = [line.split() for line in (project.folder / "log").read_text().splitlines()]
    assert [run[:2] for run in runs] == [["1", "0"], ["2", "0"]]
    assert not any(os.path.exists(run[2]) for run in runs)
    assert [(turn.steps, turn.items) for turn in found.cell.turns] == [(1, 1)]


def test_copies_run_side_by_side(project):
    found = measure(project, "echo >> log; sleep 0.01", cell("multiprocessing", 3))
    assert (found.cell.turns[0].items, len((project.folder / "log").read_text())) == (3, 4)


def test_a_long_script_is_timed_by_its_progress_and_stopped_with_its_children(project):
    project.write(
        "long.py",
        """
        import subprocess, time
        child = subprocess.Popen(["sleep", "3600"], start_new_session=True)
        print(child.pid, file=open("children", "a"), flush=True)
        while True:
            print("noise")
            print("Train Epoch")
            time.sleep(0.05)
        """,
    )
    found = measure(project, "python long.py", stop_after=1.5, progress="^Train")
    assert found.status == "ok", found.reason
    assert 2 <= found.cell.turns[0].steps <= 30
    children = (project.folder / "children").read_text().split()
    assert len(children) == 2 and not any(psutil.pid_exists(int(pid)) for pid in children)


def test_optimizer_steps_are_counted_and_the_users_sitecustomize_still_runs(project):
    project.write("site/sitecustomize.py", "MINE = True")
    project.write(
        "train.py",
        """
        import sitecustomize, time, torch
        assert sitecustomize.MINE
        one, other = (torch.optim.SGD([torch.ones(1, requires_grad=True)], lr=1) for _ in "ab")
        for _ in torch.utils.data.DataLoader(range(12)):
            one.step(), other.step(), time.sleep(0.01)
        """,
    )
    [(work, _)] = project.plan(
        {
            "command": "python train.py",
            "stop_after": 120,
            "env": {"PYTHONPATH": "site"},
            "python": sys.executable,
        }
    )
    found = project.measure(work, work.default)
    assert found.status == "ok", found.reason
    assert found.cell.turns[0].steps == 11
    assert found.cell.turns[0].data_wait_s > 0
    assert found.baseline.read_back.pools["torch"] == 1


@pytest.mark.parametrize(
    ("command", "keys", "reason", "log"),
    [
        ("echo oops; exit 3", {}, "the command exited with status 3", "oops"),
        ("sleep 600", {"timeout": 0.3}, "longer than the timeout of 0.3 s", ""),
        ("sleep 600", {"stop_after": 0.3}, "saw 0 optimizer steps", ""),
    ],
)
def test_a_command_that_cannot_be_timed_fails_with_the_reason(project, command, keys, reason, log):
    found = measure(project, command, **keys)
    assert (found.status, found.log_tail) == ("failed", log)
    assert reason in found.reason


def test_progress_lines_may_be_split_coloured_or_redrawn():
    lines = ProgressLines("^step")
    for now, chunk in enumerate([b"\x1b[32mst", b"ep 1\r\nother\n", b"step 2\rstep 3\r"]):
        lines.feed(chunk, now)
    assert lines.times == [1, 2, 2]


def test_inputs_named_in_a_command_are_found_but_not_redirections():
    words = command_words("cd src && python 'my train.py' --cfg=a.yaml -m pkg.run >> out.log")
    assert {"src/my train.py", "a.yaml", "pkg/run.py"} <= set(words)
    assert "out.log" not in words
