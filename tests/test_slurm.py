import os
import re
import tempfile
from pathlib import Path

import pytest

from project import ROOT
from slurm_cluster import cluster

pytestmark = pytest.mark.slurm


@pytest.mark.usefixtures("real_writes")
def test_a_matrix_and_a_tuning_run_in_batches_on_whole_nodes(project):
    project.write(
        "w.py",
        """
        import os, time
        def build():
            print(os.getenv("SLURM_JOB_ID"), os.getenv("OMP_NUM_THREADS"), file=open("seen", "a"))
            return lambda: time.sleep(0.005)
        """,
    )
    project.config(
        {"name": "matrix", "use": "w.py:build", "modes": ["threading", "multiprocessing"]},
        {"name": "tuned", "use": "sleep_loop", "modes": [], "tune": {"budget": 14}},
        rounds=2,
    )
    quick = ["--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "2"]
    quick += ["--seconds-between-status-checks", "1", "--slurm-no-account"]
    # Not under pytest's folder: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:
        with cluster(Path(folder)) as path:
            project.run("--profile", ROOT / "profiles/slurm", *quick, env={"PATH": path})
        allocations = re.findall(
            r"JobState=(\w+).*ProcCnt=(\d+)", Path(folder, "jobs.txt").read_text()
        )

    assert {row["status"] for row in project.summary()} == {"ok"}
    assert set(project.timings().stage) >= {"matrix", "tune", "confirm"}
    assert set(allocations) == {("COMPLETED", str(os.cpu_count()))}
    assert len(allocations) < len(project.rounds()) / 2
    assert {row["machine"].rpartition(", ")[2] for row in project.summary()} == {
        f"{os.cpu_count()} cores"
    }
    survey, *sides = (line.split() for line in (project.folder / "seen").read_text().splitlines())
    assert survey[0] == "None" and all(job.isdigit() for job, _ in sides)
    assert {threads for _, threads in sides} == {"None", "1"}
    assert project.processes() == []
