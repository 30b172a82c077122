"""Broken workloads, killed runs and damaged files, through the real workflow."""

import csv
import os
import resource
import signal
from pathlib import Path

import pytest

from corewise.processes.secrets import redact
from project import WORKLOADS, Project, wait_until

FAULTS = f"{WORKLOADS}/faults.py"
SECRET = "hf_s3cr3t-t0ken"
REASONS = {
    "raise": "RuntimeError: <b>bad</b> batch (at faults.py:",
    "segfault": "was killed by SIGSEGV",
    "hang": "took longer than the timeout of 4 s",
    "memory_error": "out of memory",
    "oom_kill": "SIGKILL, most likely for running out of memory",
    "stdin": "no standard input",
    "exit": "SystemExit: 3",
}


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("broken"))
    project.config(
        {
            "name": "faulty",
            "use": f"{FAULTS}:in_workers",
            "sweep": {"fault": list(REASONS)},
            "modes": ["multiprocessing"],
            "timeout": 4,
        },
        {
            "name": "=at once",
            "use": f"{FAULTS}:always",
            "params": {"fault": "segfault"},
            "modes": ["threading"],
            "rounds": 3,
        },
        {
            "name": "daemon",
            "use": f"{FAULTS}:leaves_a_daemon",
            "modes": [],
            "env": {"KEY": SECRET[::-1]},
        },
        {"name": "flood", "use": f"{FAULTS}:floods_the_log", "modes": []},
        {
            "name": "thrice",
            "command": "echo >> tries; false",
            "modes": [],
            "rounds": 3,
            "writes": "real",
        },
    )
    project.output = project.run(status=1, env={"MY_TOKEN": SECRET})
    project.rows = project.summary()
    return project


@pytest.mark.xdist_group("broken")
class TestBrokenWorkloads:
    @pytest.mark.parametrize("fault", REASONS)
    def test_a_fault_fails_its_own_cell_with_a_reason(self, broken, fault):
        default, faulty = (
            r for r in broken.rows if r["workload"] == "faulty" and f'"{fault}"' in r["params"]
        )
        assert (default["status"], faulty["status"]) == ("ok", "failed")
        assert REASONS[fault] in faulty["reason"]

    def test_the_reason_comes_with_the_end_of_the_log(self, broken):
        row = next(row for row in broken.rows if row["workload"] == "=at once")
        assert "SIGSEGV" in row["reason"] and "faults.py" in row["reason"]
        assert "Failed: faulty (fault=raise)" in broken.output
        assert "Error in rule" not in broken.output

    def test_no_more_rounds_are_spent_on_a_failed_cell(self, broken):
        assert (broken.folder / "tries").read_text() == "\n"

    def test_nothing_is_left_running_and_logs_are_capped(self, broken):
        assert broken.processes() == []
        assert 30_000 < max(path.stat().st_size for path in broken.results.rglob("*.log")) < 70_000

    def test_results_hold_no_variables_and_text_stays_text(self, broken):
        stored = b"".join(path.read_bytes() for path in broken.results.rglob("*") if path.is_file())
        assert b"$MY_TOKEN" in stored
        assert not any(secret.encode() in stored for secret in (SECRET, SECRET[::-1], broken.mark))
        assert "<b>bad</b>" not in (broken.results / "report.html").read_text()
        with open(broken.results / "summary.csv", newline="") as file:
            assert "'=at once" in {row["workload"] for row in csv.DictReader(file)}

    @pytest.mark.slow
    def test_the_next_run_tries_only_what_failed(self, broken):
        good = {path: text for path, text in broken.rounds().items() if b'"status":"ok"' in text}
        broken.write("mended", "")
        broken.run(status=1)
        assert good.items() <= broken.rounds().items()
        assert {row["status"] for row in broken.summary() if row["workload"] == "faulty"} == {"ok"}


@pytest.mark.slow
def test_a_lost_rank_fails_its_cell_and_an_indivisible_batch_is_skipped(project):
    project.config({"use": f"{FAULTS}:loses_a_rank", "modes": ["ddp"]}, threads=[2, 3])
    project.run(status=1)
    default, lost, uneven = project.summary()
    assert (default["status"], lost["status"], uneven["status"]) == ("ok", "failed", "skipped")
    assert "worker 1 exited with status 7" in lost["reason"]
    assert "3 ranks cannot share a batch of 4" in uneven["reason"]
    assert project.processes() == []


@pytest.mark.parametrize(
    ("number", "send"),
    [
        pytest.param(signal.SIGINT, os.killpg, id="ctrl-c"),
        pytest.param(signal.SIGTERM, os.kill, id="sigterm", marks=pytest.mark.slow),
        pytest.param(signal.SIGKILL, os.kill, id="sigkill", marks=pytest.mark.slow),
        pytest.param(signal.SIGKILL, os.killpg, id="sigkill-group", marks=pytest.mark.slow),
    ],
)
@pytest.mark.usefixtures("real_writes")
def test_a_killed_run_leaves_nothing_behind_and_goes_on(project, number, send):
    params = {"name": project.mark}
    project.config(
        {"use": f"{FAULTS}:holds_shared_memory", "params": params, "modes": ["multiprocessing"]}
    )
    process = project.start(start_new_session=True)
    wait_until((project.folder / "stepping").exists)
    assert "another run is writing" in project.run(status=2)
    assert list(Path("/dev/shm").glob(f"{project.mark}*"))
    finished = project.rounds()
    send(process.pid, number)
    process.communicate(timeout=60)
    wait_until(lambda: not project.processes())
    assert not list(Path("/dev/shm").glob(f"{project.mark}*"))
    project.write("mended", "")
    project.run()
    assert finished.items() <= project.rounds().items()
    assert [row["status"] for row in project.summary()] == ["ok", "ok"]


@pytest.mark.slow
def test_a_full_disk_and_damaged_files_lose_only_themselves(project):
    def tiny_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))  # the page will not fit

    project.config({"use": "cpu_loop", "modes": ["threading"]})
    output = project.run(status=1, preexec_fn=tiny_disk, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert "Finished rounds are kept" in output
    assert not list(project.results.glob("*report*")) and project.processes() == []

    (spoilt, text), (kept, kept_text) = project.rounds().items()
    spoilt.write_bytes(text.replace(b'"steps":', b'"steps":1', 1))
    assert f"{spoilt.relative_to(project.folder)} is damaged" in project.run()
    assert kept.read_bytes() == kept_text and spoilt.read_bytes() != text

    measured = project.rounds()
    (project.results / "summary.parquet").write_bytes(b"PAR1")
    assert "results/summary.parquet is damaged" in project.run()
    assert project.rounds() == measured and len(project.summary()) == 2


@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_a_workload_edited_during_the_run_is_not_filed_under_the_old_code(project):
    project.write("job.sh", "sleep 0.03; echo '# edited' >> job.sh\n")
    project.config({"command": "sh job.sh", "modes": []})
    assert "job.sh was changed during the run" in " ".join(project.run(status=1).split())


def test_short_values_are_hidden_only_where_they_are_listed():
    environment = {"PIN": "1234", "HOME_DIR": "/usr/share", "OMP_NUM_THREADS": "1"}
    text = "PIN=1234 {'PIN': '1234'} step 1234 /usr/share/x.py OMP_NUM_THREADS=1"
    assert (
        redact(text, environment)
        == "PIN=… {'PIN': '…'} step 1234 /usr/share/x.py OMP_NUM_THREADS=1"
    )
