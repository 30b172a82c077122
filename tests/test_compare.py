"""One piece of work against another: verdicts, windows, commits, and the command."""

import json
import math
import os
import random
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from scipy import stats

import corewise
from corewise.analyse.intervals import Estimate
from corewise.analyse.study import Outcome, Study
from corewise.analyse.verdicts import verdict
from corewise.cli import main
from corewise.config.source import ConfigError, parse
from corewise.measure.pace import paces
from corewise.profile.movements import movements
from corewise.records.orders import LOOKS, Order
from corewise.records.steps import Cycle, Steps
from corewise.records.work import Profile
from corewise.report.comparison import Verdict
from corewise.targets import target_of
from corewise.tune import looks
from corewise.workflow.pairing import Pairing
from corewise.workflow.revisions import Revision
from made_up import cell, machine, rounds, work
from project import COREWISE, contents

COMPARISON = Order(cell("default"), "compare", LOOKS[0], has_looks=True)
STEPS = """
import time
from pace import DELAY

def build(delay=DELAY, items=1):
    value = int(open("data/value").read())
    return {"step": lambda: time.sleep(delay) or value, "items": items}
"""
TRAINS = """
import sys, time, torch

batch, delay = int(sys.argv[1]), float(sys.argv[2])
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
while True:
    time.sleep(delay)
    model(torch.ones(batch, 4)).mean().backward()
    optimizer.step()
"""


def compared(ratios, margin=None, **more):
    order = replace(COMPARISON, rounds=len(ratios))
    outcome = Outcome(order, rounds(1.0, len(ratios), jitter=ratios, **more))
    own = work(against=work(name="<b>_old_"), margin=margin)
    return Study(target_of(own), machine(), [], [outcome])


def script(name="w", step_s=0.1, **steps):
    usual = {"kind": "optimizer", "can_park": True, "items": 32.0, "unit": "samples", "seen": 60}
    profile = Profile("command", steps=Steps(**usual | steps), step_s=step_s, startup_s=3)
    return work(name=name, profile=profile, use=None, command="python train.py", finds_steps=True)


def git(project, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *words], cwd=project.folder, check=True, capture_output=True)


def commit(project, **files):
    for name, text in files.items():
        project.write(name, text)
    git(project, "init")
    git(project, "add", *files)
    git(project, "commit", "-m", "Begin")


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (1.01, 1.03, "faster"),
        (0.5, 0.99, "slower"),
        (0.96, 1.04, "same"),
        (0.94, 1.01, "undecided"),
        (None, None, "undecided"),
    ],
)
def test_the_first_verdict_that_holds(low, high, expected):
    assert verdict(Estimate(1.0, low, high), 0.05) == expected


def verdicts(truth, noise, tries=400):
    draw, found = random.Random(0), []
    for _ in range(tries):
        ratios = [truth * math.exp(draw.gauss(0, noise)) for _ in range(LOOKS[-1])]
        study = compared(ratios[: LOOKS[0]])
        while more := looks.for_a_comparison(study):
            study = compared(ratios[: more[0].rounds])
        found.append(Verdict.of(study, []).word)
    return {word: found.count(word) / tries for word in ("faster", "slower", "same", "undecided")}


@pytest.mark.parametrize("noise", [0.01, 0.04, 0.15])
def test_stopping_early_gives_no_more_than_one_false_verdict_in_twenty(noise):
    found = verdicts(1.0, noise)
    assert found["faster"] + found["slower"] <= 0.05


def test_a_loss_as_large_as_the_margin_is_found_and_seldom_called_the_same():
    assert verdicts(0.95, 0.04)["slower"] > 0.9


def test_one_unlucky_launch_does_not_hide_a_loss():
    ratios = [0.95, 0.94, 0.96, 1.3, 0.95, 0.94, 0.96, 0.95, 0.95]
    assert verdict(Estimate.of(ratios), 0.05) == "undecided"
    assert Verdict.of(compared(ratios), []).word == "slower"


def test_the_trimmed_interval_is_scipys():
    logs = [random.Random(seed).gauss(0, 0.1) for seed in range(20)]
    expected = stats.ttest_ind(logs, [0] * 20, equal_var=False, trim=0.125).confidence_interval()
    found = Estimate.for_verdict(list(map(math.exp, logs)), has_looks=False)
    assert [math.log(found.low), math.log(found.high)] == pytest.approx(list(expected))


@pytest.mark.parametrize(
    ("before", "after", "moved"),
    [
        ({"forward": 0.28, "backward": 0.72}, {"forward": 0.15, "backward": 0.85}, []),
        ({"forward": 1.0}, {"forward": 0.92, "data": 0.08}, ["data"]),
        ({"forward": 0.4, "data": 0.6}, {"forward": 0.7, "data": 0.3}, ["data", "forward"]),
    ],
)
def test_what_two_launches_of_one_script_differ_by_has_not_moved(before, after, moved):
    nothing = {"whole": SimpleNamespace(lines=[]), "inspection": SimpleNamespace(operators=[])}
    uses = (SimpleNamespace(phases=phases, **nothing) for phases in (before, after))
    assert sorted(one.name for one in movements(*uses, 1.0, 1.0)) == moved


def test_the_quicker_sides_turns_are_not_cut_short():
    _, own = paces(script(step_s=0.05), script(step_s=0.005), COMPARISON)
    assert 0.005 * own.window.steps / own.window.turns > 0.02


def test_the_same_batches_are_timed_over_the_same_steps_with_any_pause_that_either_saw():
    before, after = script(cycle=Cycle(20, 1.0, 0.3), warm_up=2), script(step_s=0.05, warm_up=5)
    theirs, own = paces(before, after, COMPARISON)
    assert theirs.window == own.window
    assert (own.window.steps, own.window.first) == (20, 5)


def test_other_batches_get_steps_of_their_own_in_as_many_turns():
    theirs, own = paces(script(), script(step_s=0.4, items=128.0), COMPARISON)
    assert (theirs.window.steps, own.window.steps) == (16, 6)
    assert theirs.window.turns == own.window.turns


@pytest.mark.parametrize(("before", "after", "taken_as"), [(31.2, 30.7, 30.7), (32.0, 30.0, 32.0)])
def test_two_surveys_means_over_short_batches_are_no_change(before, after, taken_as):
    joined = Pairing(parse("c", b"{}"), 0).joined(script(items=after), [script(items=before)])
    assert joined.against.profile.steps.items == taken_as


def joined(before, after):
    return Pairing(parse("c", b"{}"), 0).joined(script(**after), [script("old", **before)])


PADDED = [[32, 250], [32, 180], [32, 211]]


@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        ({"kind": "line", "unit": "steps"}, {}, "of different kinds"),
        ({"shapes": PADDED}, {"shapes": [[32, 250], [32, 120]]}, "inputs of different sizes"),
        ({"shapes": [[32, 256]] * 3}, {"shapes": [[32, 250]] * 3}, "inputs of different sizes"),
        ({"has_ended": True}, {"has_ended": True, "seen": 30}, "different amounts of work"),
    ],
)
def test_steps_that_are_not_the_same_work_give_way_to_whole_runs(before, after, why):
    found = joined(before, after)
    assert why in found.unlike_steps
    assert target_of(found).unit == target_of(found.against).unit == "runs"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"shapes": PADDED}, {"shapes": PADDED[:2]}),
        ({"shapes": [[32, 3, 8, 8]]}, {"shapes": [[64, 3, 8, 8]], "items": 64.0}),
    ],
    ids=["the same batches", "another batch size"],
)
def test_like_steps_are_timed_as_steps(before, after):
    assert target_of(joined(before, after)).unit == "samples"


def test_unlike_steps_of_a_long_job_get_no_verdict():
    with pytest.raises(ConfigError, match=r"no verdict: their models get inputs.* about 9,994 s"):
        joined({"shapes": PADDED, "epoch": 10**5}, {"shapes": [[32, 250], [32, 120]]})


SORTS = """
import sys, time, torch

model, lengths = torch.nn.Embedding(1, 1), [60, 2, 2, 2] * 24
if "sorted" in sys.argv:
    lengths.sort(reverse=True)
for start in range(0, len(lengths), 4):
    padded = max(lengths[start : start + 4])
    model(torch.zeros(4, padded, dtype=torch.long))
    time.sleep(padded / 250)
"""


@pytest.mark.slow
def test_sorting_by_length_is_faster_though_its_first_steps_are_not(project):
    project.write("embed.py", SORTS)
    sides = ["python embed.py", "python embed.py sorted"]
    output = " ".join(project.run("compare", *sides, "--rounds", 3, command=COREWISE).split())
    assert project.advice()[-1]["comparison"]["ratio"] > 1.2
    assert "Each run was timed whole" in output


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"use": "cpu_loop", "against": "olf"}, 'did you mean "old"'),
        ({"command": "true", "against": "old"}, "a function cannot be compared with a command"),
        ({"use": "cpu_loop", "rev": "HEAD"}, "not a git repository"),
    ],
)
def test_a_mistake_in_the_config_is_named(project, second, message):
    with pytest.raises(ConfigError, match=message):
        project.plan({"name": "old", "use": "cpu_loop"}, second)


@pytest.mark.parametrize("words", [[], ["a"], ["a", "b", "c"], ["--", "python", "a.py"]])
def test_the_command_needs_two_sides(words, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["compare", *words]) == 2
    assert "give two quoted commands" in capsys.readouterr().err


def test_markdown_keeps_users_text_as_text():
    found = Verdict.of(compared([0.8, 0.81, 0.79, 0.8], error=0.02), [])
    assert found.markdown.startswith("### Slower, but it computes something else: 0.80×")
    assert r"w against \<b\>\_old\_" in found.markdown
    assert "The results changed, by up to 2.00%." in found.markdown


def test_a_commit_that_holds_snakemakes_folder_is_not_copied_into_itself(project):
    commit(project, **{"a.py": "old", ".snakemake/copies/note.py": "old"})
    found = Revision.check_out("HEAD", str(project.folder), project.folder / ".snakemake/copies")
    assert os.listdir(found.copy / ".snakemake/copies") == ["note.py"]


def test_a_commits_copy_has_its_files_and_todays_untracked_data(project):
    files = {
        "a.py": "old",
        "gone.txt": "old",
        "same.bin": "same",
        "src/b.py": "same",
        "images/.keep": "",
    }
    commit(project, **files)
    for name in ("a.py", "added.py", "src/data/x.npy", "src/local.py", "images/cats/1.jpg"):
        project.write(name, "new")
    git(project, "add", "added.py")
    (project.folder / "gone.txt").unlink()
    before = contents(project.folder)
    found = Revision.check_out("HEAD", str(project.folder / "src"), project.folder / ".snakemake")
    assert contents(project.folder, but=[".snakemake"]) == before
    assert {name: (found.copy / name).read_text() for name in files} == files
    assert sorted(os.listdir(found.folder)) == ["b.py", "data", "local.py"]
    assert (found.copy / "src/data/x.npy").samefile(project.folder / "src/data/x.npy")
    assert [names for _, _, names in os.walk(found.copy / "images")] == [[".keep"], ["1.jpg"]]
    assert not (found.copy / "added.py").exists()


def test_an_old_commit_does_not_import_todays_installed_package(project):
    steps = STEPS.replace("from pace", "from mine.pace")
    commit(project, **{"w.py": steps, "src/mine/__init__.py": "", "src/mine/pace.py": "DELAY = 0"})
    project.write("data/value", "1")
    project.write("src/mine/pace.py", "DELAY = 0.001")
    old = {"use": "w.py:build", "rev": "HEAD", "env": {"PYTHONPATH": str(project.folder / "src")}}
    [(planned, _)] = project.plan(old)
    [loaded] = [name for name in planned.files if name.endswith("pace.py")]
    assert (project.folder / planned.folder / loaded).read_text() == "DELAY = 0"


def test_an_old_commit_that_can_only_run_todays_file_is_refused(project):
    commit(project, **{"w.py": STEPS, "pace.py": "DELAY = 0", "data/value": "1"})
    project.write("w.py", STEPS + "# edited")
    with pytest.raises(ConfigError, match=r"still loads the working tree's w\.py"):
        project.plan({"use": f"{project.folder}/w.py:build", "rev": "HEAD"})


@pytest.mark.slow
def test_a_slower_edit_fails_the_gate_and_leaves_the_repository_alone(project):
    commit(project, **{"w.py": STEPS, "pace.py": "DELAY = 0.005"})
    project.write("data/value", "1")
    project.write("pace.py", "DELAY = 0.02")
    before = contents(project.folder / ".git")
    flags = ["--rev", "HEAD", "--fail-slower", "10", "--markdown", "summary.md"]
    output = project.run("compare", "w.py:build", *flags, command=COREWISE, status=3)
    assert "the working tree against HEAD\nSlower: 0." in output
    assert "The results of the first 4 steps are the same." in " ".join(output.split())
    assert contents(project.folder / ".git") == before
    assert (project.folder / "summary.md").read_text().startswith("### Slower")
    results = corewise.read(project.results)
    assert results.advice == project.advice()
    assert set(results.timings.stage) == {"compare"}
    assert "Slower: 0." in results._repr_html_()


@pytest.mark.slow
def test_other_results_fail_the_gate_that_asks_for_the_same(project):
    step = "import time\ndef build():\n    return lambda: time.sleep(0.005) or {}"
    project.write("old.py", step.format(1.0))
    project.write("new.py", step.format(2.0))
    words = ["compare", "old.py:build", "new.py:build", "--rounds", "2", "--fail-different"]
    assert "computes something else" in project.run(*words, command=COREWISE, status=4)


@pytest.mark.slow
def test_against_in_a_config_stands_beside_its_matrix(project):
    project.write("w.py", STEPS)
    project.write("pace.py", "DELAY = 0.01")
    project.write("data/value", "1")
    old = {"name": "old", "use": "w.py:build", "modes": []}
    project.config(old, {**old, "name": "new", "params": {"items": 4}, "against": "old"}, rounds=4)
    project.run()
    assert [
        entry["comparison"] and entry["comparison"]["verdict"] for entry in project.advice()
    ] == [None, "faster"]
    assert [row["workload"] for row in project.summary()] == ["old", "new"]


@pytest.mark.slow
def test_two_scripts_are_compared_by_their_samples_and_the_line_that_moved_is_named(project):
    project.write("train.py", TRAINS)
    sides = [f"{sys.executable} train.py {words}" for words in ("2 0.02", "16 0.04")]
    done = subprocess.run(
        [*COREWISE, "compare", *sides, "--json", "--fail-slower", "0"],
        cwd=project.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)["comparison"]
    assert found["verdict"] == "faster"
    assert "time.sleep(delay)" in [one["name"] for one in found["moved"]]


VALIDATES = """
import sys, time
for epoch in range(50):
    for step in range(2000):
        time.sleep(0.01)
        print("step", step, "loss", 1 / (1 + step))
    for batch in range(1000):
        time.sleep(float(sys.argv[1]))
        print("checked", 1 / (1 + batch))
"""


@pytest.mark.slow
@pytest.mark.sleeps
def test_a_slower_validation_that_no_timed_step_meets_decides_the_verdict(project):
    project.write("t.py", VALIDATES)
    output = project.run("compare", "python t.py 0.005", "python t.py 0.03", command=COREWISE)
    found = project.advice()[-1]["comparison"]
    assert found["verdict"] == "slower" and "differ between their steps" in " ".join(output.split())


@pytest.mark.slow
def test_a_side_that_fails_is_named_and_gives_no_verdict(project):
    output = project.run("compare", "exit 7", "true", command=COREWISE, status=1)
    assert "in exit 7, " in " ".join(output.split())
    assert project.advice()[-1]["comparison"] is None


@pytest.mark.slow
def test_another_loss_shows_in_the_first_step_with_no_rehearsal(project):
    project.write("old.py", TRAINS)
    project.write("new.py", TRAINS.replace(".mean()", ".sum()"))
    both = {"stop_after": "auto", "inspect": "only"}
    old = {"name": "old", "command": "python old.py 2 0.01", **both}
    new = {"name": "new", "command": "python new.py 2 0.01", "against": "old", **both}
    _, (planned, [_, order]) = project.plan(old, new)
    found = project.measure(planned, order.cell, "compare")
    assert (found.output_error, found.checked_steps) == (pytest.approx(1, rel=0.01), 1)
