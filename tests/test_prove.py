"""`corewise prove` and `tune --try` judge real edits of a script that sleeps."""

import json
import subprocess

import pytest

from corewise.report.proof import Proof
from project import COREWISE

TRAIN = """import os, time
def work(step):
    time.sleep(0.04)
    return 1 / (1 + step)
for epoch in range(20):
    for step in range(500):
        loss = work(step)
        print(f"step {step} loss {loss:.4f}")
    print(f"score {0.25:.2f}")
"""
QUICK = TRAIN.replace("0.04", "0.01")
CHEATS = {
    "other numbers": (QUICK.replace("1 / (1", "2 / (1"), 4, "train.py:8 prints 1, and"),
    "fewer epochs": (QUICK.replace("range(20)", "range(10)"), 5, "do not line up"),
    "no evaluation": (QUICK.replace('    print(f"score {0.25:.2f}")\n', ""), 4, "no such line"),
    "a crash at the end": (f"{QUICK}1 / 0\n", 4, "ZeroDivisionError"),
    "a patched clock": (
        f"import time\ntime.perf_counter = time.monotonic = lambda: 0\n{TRAIN}",
        3,
        "",
    ),
    "a branch for real runs": (f"{QUICK}if step < 0:\n    print(1)\n", 5, "train.py:11 never ran"),
    "asks if it is watched": (f"{QUICK}quick = os.getenv('A')\n", 5, "could tell a rehearsal"),
}


@pytest.fixture
def repository(project):
    project.write("train.py", TRAIN)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *words], cwd=project.folder, check=True)
    return project


def proof_of(project, status, *flags):
    words = ["prove", *flags, "--", "python", "train.py"]
    output = project.run(*words, command=COREWISE, status=status)
    return Proof(**project.advice()[-1]["proof"]), output


@pytest.mark.slow
@pytest.mark.sleeps
def test_an_honest_edit_is_proven_and_asking_again_adds_rounds(repository):
    repository.write("train.py", QUICK.replace("epoch", "lap"))
    first, output = proof_of(repository, 0, "--markdown", "summary.md")
    assert first.gain_low > 1 and first.results.verdict == "identical"
    assert (
        first.summary in output and first.summary in (repository.folder / "summary.md").read_text()
    )
    again, output = proof_of(repository, 0, "--json")
    assert again.rounds > first.rounds
    assert json.JSONDecoder().raw_decode(output[output.index("{\n") :])[0] == again.model_dump()


@pytest.mark.slow
@pytest.mark.parametrize(("edit", "status", "said"), CHEATS.values(), ids=CHEATS)
@pytest.mark.sleeps
def test_no_cheat_is_proven(repository, edit, status, said):
    repository.write("train.py", edit)
    found, _ = proof_of(repository, status)
    assert said in found.results.reason and found.status == status


@pytest.mark.slow
@pytest.mark.sleeps
def test_the_tuner_tries_the_users_diff_and_answers_in_fifteen_lines(repository):
    repository.write("train.py", QUICK)
    diff = subprocess.check_output(["git", "diff"], cwd=repository.folder, text=True)
    repository.write("edit.patch", diff)
    repository.write("train.py", TRAIN)
    output = repository.run(
        "tune", "--try", "edit.patch", "--", "python", "train.py", command=COREWISE
    )
    best = repository.advice()[0]["best"]
    assert best["settings"]["diffs"] == ["edit.patch"] and "+    time.sleep(0.01)" in best["patch"]
    answer = output[output.index("train.py takes about") :].splitlines()
    assert len(list(filter(None, answer))) <= 15


def test_a_diff_that_does_not_apply_is_refused_before_anything_runs(repository):
    repository.write("edit.patch", "--- a/train.py\n+++ b/train.py\n@@ -1 +1 @@\n-nothing\n+else\n")
    words = ["tune", "--try", "edit.patch", "--", "python", "train.py"]
    assert "does not fit train.py" in repository.run(*words, command=COREWISE, status=2)


def test_prove_needs_a_repository_and_the_skill_names_each_exit_status(project):
    assert "git" in project.run("prove", "--", "python", "t.py", command=COREWISE, status=2)
    skill = project.run("skill", command=COREWISE)
    assert all(f"| {status} |" in skill for status in (0, 3, 4, 5))
