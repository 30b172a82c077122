"""The real Snakemake: what is measured, when, and what is written."""

import itertools
import shutil
import sys
import time

import pyarrow.parquet as pq
import pytest

from project import ROOT, Project

STEP = "import helper\ndef build():\n    return lambda: sum(range(helper.SIZE))\n"


@pytest.mark.slow
def test_only_what_is_new_or_stale_is_measured(project, tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    for name in ("rules", "workflow_scripts"):
        shutil.copytree(ROOT / name, checkout / name)
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "-c4",
        "-s",
        shutil.copy(ROOT / "Snakefile", checkout),
    ]

    def newly_measured(**env):
        before = project.rounds()
        project.run(command=command, env=env)
        assert before.items() <= project.rounds().items()
        return len(project.rounds()) - len(before)

    project.write("w.py", STEP)
    project.write("helper.py", "SIZE = 100")
    workload = {"use": "w.py:build", "modes": ["threading"]}
    project.config(workload)
    assert newly_measured() == 2
    written = (project.results / "report.html").stat().st_mtime_ns
    assert newly_measured() == 0
    assert (project.results / "report.html").stat().st_mtime_ns == written

    project.config(workload, threads=[2, 3])
    assert newly_measured() == 1
    assert [row["threads"] for row in project.summary()] == [0, 2, 3]

    checkout = checkout.rename(checkout.with_name("moved"))
    command[-1] = str(checkout / "Snakefile")
    page = checkout / "workflow_scripts/corewise/report/templates/report.html"
    page.write_text(page.read_text().replace("Machine and method", "A new heading"))
    assert newly_measured() == 0
    assert "A new heading" in (project.results / "report.html").read_text()

    def planned(**env):
        return project.run("-n", command=command, env=env)

    assert "measured already" in planned(UNRELATED="1")
    assert "3 jobs to run" in planned(OMP_NUM_THREADS="1")
    for name in ("w.py", "helper.py"):
        original = (project.folder / name).read_text()
        project.write(name, original + "\n# edited")
        assert "3 jobs to run" in planned()
        project.write(name, original)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """One run through every stage, in a folder with an awkward name and a config kept elsewhere."""
    project = Project(tmp_path_factory.mktemp("run") / "my 项目 it's")
    project.write(
        "else where/模型 file.py",
        """
        import os, time
        def build():
            print(*map(os.getenv, ["OMP_NUM_THREADS", "MKL_NUM_THREADS"]), file=open("seen", "a"))
            return lambda: time.sleep(0.01)
        """,
    )
    project.write("config.yaml", "this: is not read")
    project.write(
        "else where/c.yaml", "workloads: {name: nap, use: 模型 file.py:build, modes: threading}"
    )
    project.results = project.folder / "out $(put)"
    overrides = ["results=out $(put)", "rounds=2", "seconds=0.05", "threads=[8]", "writes=real"]
    flags = ["--configfile", "else where/c.yaml", "--max-threads", "1", "--config", *overrides]
    project.output = project.run(*flags, env={"MKL_NUM_THREADS": "7"})
    return project


@pytest.mark.xdist_group("finished")
class TestAFinishedRun:
    def test_the_tables_follow_the_contract(self, finished):
        timings = finished.timings()
        assert set(zip(timings.stage, timings.against, strict=True)) == {
            ("endurance", "default"),
            ("matrix", "serial"),
            ("probe", "default"),
            ("confirm", "default"),
        }
        assert str(timings.started_at.dt.tz) == "UTC"
        assert [(row["mode"], row["threads"], row["rounds"]) for row in finished.summary()] == [
            ("default", 0, 2),
            ("threading", 8, 2),
        ]
        for name in ("timings", "summary"):
            assert (
                pq.read_schema(finished.results / f"{name}.parquet").metadata[b"format_version"]
                == b"1"
            )

    def test_a_speedup_is_total_over_total_and_a_geometric_mean_over_rounds(self, finished):
        turns = finished.timings().query("stage == 'matrix' and mode == 'threading'")
        totals = turns.groupby(["side", "round"])[["items", "wall_s"]].sum()
        rates = totals["items"] / totals.wall_s
        assert (totals.wall_s >= 0.05).all()
        assert finished.summary()[1]["speedup"] == pytest.approx(
            (rates["cell"] / rates["baseline"]).prod() ** 0.5
        )

    def test_rounds_go_in_order(self, finished):
        assert (
            finished.timings()
            .query("stage == 'matrix'")
            .sort_values("started_at")["round"]
            .is_monotonic_increasing
        )

    def test_default_gets_the_users_variables_and_not_snakemakes(self, finished):
        assert set((finished.folder / "else where/seen").read_text().splitlines()) == {
            "None 7",
            "1 1",
        }

    def test_the_terminal_has_the_plan_the_cause_and_the_path_but_no_job_blocks(self, finished):
        assert "\nPlan: 2 ways" in f"\n{finished.output}"
        assert finished.advice()[0]["causes"][0]["cause"] == "waiting"
        assert "[waiting]" in finished.output
        assert finished.output.endswith("Report: out $(put)/report.html\n")
        assert "jobid" not in finished.output.lower()


@pytest.mark.slow
def test_jobs_of_two_checkouts_never_overlap(tmp_path):
    projects = [Project(tmp_path / name) for name in "ab"]
    for project in projects:
        project.config(
            {"use": "sleep_loop", "modes": ["threading"]}, threads=[2, 3, 4], seconds=0.15
        )
    for process in [project.start("--jobs", "8", "--max-threads", "1") for project in projects]:
        output = process.communicate(timeout=300)[0]
        assert process.returncode == 0, output
    spans = sorted(
        (turns.started_at.min(), turns.started_at.max())
        for project in projects
        for _, turns in project.timings().groupby("threads")
    )
    assert len(spans) == 8
    assert all(earlier[1] < later[0] for earlier, later in itertools.pairwise(spans))


@pytest.mark.parametrize("mistake", [{"mode": "ddp"}, {"modes": ["ddp"]}])
@pytest.mark.slow
def test_an_invalid_config_runs_and_writes_nothing(project, mistake):
    project.config({"command": "touch ran"}, {"use": "cpu_loop", **mistake})
    output = project.run(status=2)
    assert output.startswith("config.yaml:1: ") and output.count("\n") == 1
    assert {path.name for path in project.folder.iterdir()} <= {"config.yaml", ".snakemake"}


@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_the_plan_warns_of_a_commands_writes_and_its_outputs_do_not_make_it_stale(project):
    project.write("job.sh", 'sleep 0.03; date +%N > "$1"; echo >> runs')
    project.config({"command": "sh job.sh out.txt"})
    assert "`sh job.sh out.txt` will run 4 times" in project.run()
    assert len((project.folder / "runs").read_text()) == 4
    assert "measured already" in project.run("-n")
    project.write("job.sh", "true")
    assert "2 jobs to run" in project.run("-n")


@pytest.mark.slow
def test_it_runs_as_a_module_without_the_scheduler_that_burns_cpu(project):
    project.write(
        "Snakefile",
        f"""
        module timing:
            snakefile: {str(ROOT / "Snakefile")!r}
            config: {{"rounds": 1, "workloads": [{{"use": "cpu_loop", "modes": []}}]}}

        use rule * from timing as timing_*

        onstart:
            print("limiter:", workflow.scheduler.job_rate_limiter)
        """,
    )
    output = project.run("timing_all", command=[sys.executable, "-m", "snakemake", "-c2"])
    assert "limiter: None" in output
    assert [row["status"] for row in project.summary()] == ["ok"]


@pytest.mark.slow
@pytest.mark.sleeps
def test_forceall_measures_the_final_rounds_again_and_a_plain_run_does_not(project):
    project.config({"use": "sleep_loop", "modes": ["threading"]}, rounds=2)
    project.run()
    first = project.rounds()
    assert "confirm" in set(project.timings().stage)
    (project.results / "report.html").unlink()
    project.run()
    assert project.rounds() == first
    began = time.time()
    project.run("--forceall")
    assert "confirm" in set(project.timings().stage)
    assert project.timings().started_at.min().timestamp() > began
