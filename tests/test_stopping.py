"""With real writes, a script is never stopped in the middle of a file."""

import os
import random
import shutil
import signal
import time
import zipfile

import pytest

from corewise.measure.command import CommandProcess
from corewise.measure.program import prepare
from corewise.measure.target import Contender
from corewise.processes import stopping
from corewise.processes.log import Log
from corewise.system.machine import read_host
from corewise.targets import target_of
from project import WORKLOADS, wait_until

pytestmark = pytest.mark.usefixtures("real_writes")
SLOW_SAVE = """
import time

def save(name):
    with open(name, "w") as file:
        file.write("first half, ")
        time.sleep(0.3)
        file.write("second half")
"""
WHOLE = "first half, second half"


def start_and_stop(project, command, once, delay_s=0.0):
    [(work, _)] = project.plan({"command": command, "env": {"TEST_MARK": project.mark}})
    copy = CommandProcess(prepare(Contender(target_of(work), work.serial), read_host()), 0, Log())
    try:
        wait_until((project.folder / once).exists)
        time.sleep(delay_s)
    finally:
        copy.close()
    assert project.processes() == []


@pytest.mark.slow
def test_a_checkpoint_loads_after_every_stop(project):
    shutil.copy(WORKLOADS / "saves.py", project.folder)
    moments = random.Random(0)
    for _ in range(8):
        start_and_stop(project, "python saves.py", "model.pt", moments.uniform(0, 0.3))
        with zipfile.ZipFile(project.folder / "model.pt") as saved:
            assert saved.testzip() is None
        (project.folder / "model.pt").unlink()


@pytest.mark.slow
def test_at_a_steps_end_all_files_of_a_checkpoint_agree_and_the_shell_does_not_go_on(project):
    project.write(
        "train.py",
        """
        import pathlib, time, torch
        optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)], lr=1)
        with open("log", "w") as log:
            for step, _ in enumerate(torch.utils.data.DataLoader(range(10**6), num_workers=1)):
                optimizer.step()
                for name in ("weights", "state"):
                    pathlib.Path(name).write_text(str(step))
                    time.sleep(0.2)
                log.write(f"{step}\\n")
        """,
    )
    start_and_stop(project, "python train.py; touch uploaded", "weights")
    weights, state, log = (
        (project.folder / name).read_text() for name in ("weights", "state", "log")
    )
    assert weights == state == log.split()[-1]
    assert not (project.folder / "uploaded").exists()


def test_a_script_without_torch_finishes_the_file_that_it_is_writing(project):
    project.write("train.py", f"{SLOW_SAVE}\nwhile True:\n    save('model')\n    time.sleep(0.05)")
    start_and_stop(project, "python train.py", "model")
    assert (project.folder / "model").read_text() == WHOLE


def test_a_handler_of_sigterm_gets_time_to_save_and_can_still_print(project):
    handler = """
import signal, sys

def on_sigterm(*_):
    print("saving" * 100_000, flush=True)
    save("model")
    sys.exit()

signal.signal(signal.SIGTERM, on_sigterm)
open("ready", "w").close()
time.sleep(600)
"""
    project.write("train.py", SLOW_SAVE + handler)
    start_and_stop(project, "python train.py | tee log", "ready")
    assert (project.folder / "model").read_text() == WHOLE


@pytest.mark.parametrize(
    "handler", ["signal.SIG_IGN", pytest.param("lambda *_: None", marks=pytest.mark.slow)]
)
@pytest.mark.sleeps
def test_one_that_will_not_go_is_killed_in_the_end(project, handler):
    project.write(
        "train.py",
        f"import signal\nsignal.signal(signal.SIGTERM, {handler})\n{SLOW_SAVE}\n"
        "while True:\n    save('model')\n    time.sleep(0.05)",
    )
    start_and_stop(project, "python train.py", "model")
    assert (project.folder / "model").read_text() == WHOLE


def test_a_file_that_stays_open_is_a_log_unless_it_grows_like_a_save(project, monkeypatch):
    stopper, clock = stopping.Stopper(str(project.folder / "own"), -1), [0.0]
    monkeypatch.setattr(stopping.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(stopper, "_pids", lambda: [os.getpid()])

    def is_saving_at(seconds):
        clock[0] = seconds
        return stopper._is_saving(5)

    assert not is_saving_at(0) or not is_saving_at(10)  # pytest's own files
    with open(project.folder / "appended", "ab"):
        assert not is_saving_at(11)
    with open(project.folder / "written", "wb", buffering=0) as file:
        assert is_saving_at(12)
        file.write(b"a line")
        assert not is_saving_at(18)
        file.write(bytes(stopping.SAVING_BYTES))
        assert is_saving_at(19)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_stopping_corewise_spoils_no_file_either(project, number):
    project.write("train.py", f"{SLOW_SAVE}\nwhile True:\n    save('model')\n    time.sleep(0.05)")
    project.config({"command": "python train.py"})
    process = project.start(start_new_session=True)
    wait_until((project.folder / "model").exists)
    os.killpg(process.pid, number)
    process.communicate(timeout=60)
    wait_until(lambda: not project.processes())
    assert (project.folder / "model").read_text() == WHOLE


@pytest.mark.slow
def test_the_warning_comes_whenever_a_command_is_about_to_run(project):
    workload = {"command": "sleep 0.03", "modes": []}
    project.config(workload)
    assert "Writes are real" in project.run("--quiet", "all")
    assert "Writes are real" not in project.run("-n")
    project.config({**workload, "tune": True})
    output = project.run("-n")
    assert "measured already" in output and "Writes are real" in output
