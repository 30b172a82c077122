"""A results folder may be shared, and only what corewise wrote there is ever touched."""

import json
import shutil

import pandas
import pytest

from corewise.cli import main
from corewise.workflow import ownership
from corewise.workflow.folders import Folders
from corewise.workflow.snakemake_fixes import forget_killed_runs
from corewise.workflow.store import StoreError
from project import COREWISE, ROOT, contents

FIRST_RELEASE = ROOT / "tests/fixtures/results-format-1"
QUICK = {"use": "cpu_loop", "modes": []}
THEIRS = {
    "summary.csv": "epoch,accuracy\n1,0.9\n",
    "report.html": "<!doctype html><title>My thesis</title>",
    "index.json": '{"format_version": 1, "runs": []}',
    "advice.json": "[]",
    "timings.parquet": "not even Parquet",
    "rounds": "a file",
}


@pytest.mark.parametrize("name", THEIRS)
@pytest.mark.parametrize("is_ours_otherwise", [False, True])
def test_a_file_with_one_of_our_names_is_refused_with_the_way_out(project, name, is_ours_otherwise):
    if is_ours_otherwise:
        shutil.copytree(FIRST_RELEASE, project.results, ignore=shutil.ignore_patterns(name))
    project.write(f"results/{name}", THEIRS[name])
    with pytest.raises(StoreError, match=f"did not write .*{name}.* --config results=NAME"):
        ownership.check(Folders(project.results))


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.touch(),
        lambda path: path.mkdir(),
        lambda path: path.symlink_to("nowhere"),
        lambda path: pandas.DataFrame({"workload": ["a"], "threads": [1]}).to_parquet(path),
    ],
    ids=["empty", "folder", "link", "parquet"],
)
def test_whatever_else_has_the_name_is_not_ours_either(tmp_path, make):
    make(tmp_path / "summary.parquet")
    with pytest.raises(StoreError):
        ownership.check(Folders(tmp_path))


@pytest.mark.parametrize("flags", [[], ["--delete-all-output"], ["--forceall"]])
@pytest.mark.slow
def test_the_workflow_refuses_before_it_touches_anything(project, flags):
    project.write("results/summary.csv", THEIRS["summary.csv"])
    project.config(QUICK)
    before = contents(project.results)
    assert project.run(*flags, status=2).count("\n") == 1
    assert contents(project.results) == before


@pytest.mark.slow
def test_other_files_share_a_folder_of_the_first_release(project):
    shutil.copytree(FIRST_RELEASE, project.results)
    names = ["rounds/fedavg/1.json", f"rounds/{'a' * 20}/1.json", ".download.partial", ".lock"]
    names += ["rounds/fedavg/.1.json.7.partial", "figures/.plot.png.7.partial", "notes.txt"]
    theirs = {project.write(f"results/{name}", "mine") for name in names}
    stale = project.write("results/.summary.csv.7.partial", "ours")
    rounds = project.rounds()
    project.config(QUICK)
    project.run()
    assert [path.read_text() for path in theirs] == ["mine"] * len(theirs)
    assert rounds.items() <= project.rounds().items() and not stale.exists()
    assert [row["status"] for row in project.summary()] == ["ok"]


@pytest.mark.usefixtures("real_writes")
def test_what_the_command_itself_writes_there_is_not_replaced_at_the_end(project):
    project.config({"command": "sleep 0.03; echo mine > results/summary.csv", "modes": []})
    output = project.run(status=1)
    assert "did not write results/summary.csv" in output and "Error in rule" not in output
    assert (project.results / "summary.csv").read_text() == "mine\n"


@pytest.mark.parametrize("name", ["index.json", "rounds/1002c8f125685d381854/2.json"])
@pytest.mark.slow
def test_a_newer_format_is_refused_untouched(project, name):
    shutil.copytree(FIRST_RELEASE, project.results)
    project.write(f"results/{name}", json.dumps({"format_version": 99, "all": "new"}))
    project.config(QUICK)
    before = contents(project.results)
    assert "from a newer corewise" in project.run(status=2)
    assert contents(project.results) == before


@pytest.mark.slow
def test_tune_finds_a_free_folder_and_report_finds_that(project):
    project.write("results/report.html", THEIRS["report.html"])
    project.write("corewise-results/index.json", THEIRS["index.json"])
    before = contents(project.results)
    flags = ["--budget", "1", "--rounds", "1", "--writes", "real", "--config", "seconds=0.02"]
    output = project.run("tune", "sleep_loop", *flags, command=COREWISE)
    assert "the results go to corewise-results-2/" in output
    assert project.run("report", command=COREWISE).endswith("corewise-results-2/report.html\n")
    again = project.run("tune", "sleep_loop", *flags, "-n", command=COREWISE)
    assert "corewise-tune.yaml" in again and "measured already" in again
    named = ["tune", "sleep_loop", "--results", "results"]
    assert "did not write results/report.html" in project.run(*named, status=2, command=COREWISE)
    assert contents(project.results) == before


def test_report_and_init_replace_nothing_of_the_users(project):
    shutil.copytree(FIRST_RELEASE, project.results)
    project.write("results/report.html", THEIRS["report.html"])
    project.write("config.schema.json", "mine")
    before = contents(project.folder)
    assert main(["report", str(project.results)]) == main(["init", str(project.folder)]) == 2
    assert contents(project.folder) == before


def test_the_locks_of_another_workflow_in_the_same_folder_stay(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    theirs = project.write(
        ".snakemake/locks/0.output.lock", "results/rounds/fedavg/1.json\nresults/summary.csv.gz"
    )
    ours = project.write(".snakemake/locks/1.output.lock", "results/summary.csv")
    forget_killed_runs(Folders(project.results.relative_to(project.folder)).is_job_output)
    assert (theirs.exists(), ours.exists()) == (True, False)
