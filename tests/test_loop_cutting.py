"""Loops are cut and the whole job's cost is estimated, with a clock that only the script moves."""

import builtins
import random
import re
import textwrap
from unittest import mock

import pytest

from corewise.records.rehearsal import ONLY_STOP, Cuts, Rehearsal
from corewise.rehearse.cuts import GLANCE, as_mapped, at_depth
from corewise.worker.rehearsal.costs import skipped_seconds
from corewise.worker.rehearsal.loops import Loops
from corewise.worker.rehearsal.source import LOOPS, compile_with_loops
from corewise.worker.rehearsal.turns import TurnTaker


class Script:
    """Its code has `step(seconds)` for a model's work, `rest(seconds)` and `seen.append(...)`."""

    def __init__(self, folder, code, cuts=None, pace=1.0):
        self.path = folder / "train.py"
        self.path.write_text(textwrap.dedent(code))
        self.now, self.pace, self.seen = 0.0, pace, []
        turns = TurnTaker("")
        turns.clock = lambda: self.now
        self.loops = Loops(cuts or Cuts(), turns, dict)
        self.loops.training.has_optimizer = True

    def rest(self, seconds):
        self.now += seconds * self.pace

    def step(self, seconds, role="training"):
        self.loops.note(role, "model")
        self.rest(seconds)

    def run(self, is_cut=True):
        source = self.path.read_text()
        with mock.patch.object(builtins, LOOPS, self.loops, create=True):
            code = compile_with_loops(source, str(self.path)) if is_cut else source
            exec(code, {"step": self.step, "rest": self.rest, "seen": self.seen})
        return self

    @property
    def estimate_s(self):
        return sum(part.seconds for part in self.loops.parts())

    @property
    def lengths(self):
        return [loop.length for loop in self.cut]

    @property
    def cut(self):
        return [loop for loop in self.loops.seen.values() if loop.limit]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "other"))


JOBS = {
    "epochs": """
        rest(5)
        for epoch in range(50):
            for at, batch in enumerate([0] * 400):
                step(0.1)
            scores = [step(0.2, "inference") for _ in range(100)]
            rest(3)
        """,
    "a while loop with a counter": """
        done = 0
        while True:
            if done % 500 == 0:
                sum(step(0.05, "inference") or 0 for _ in range(200))
            step(0.1)
            done += 1
            if done > 20_000:
                break
        """,
    "an evaluation that comes late": """
        for at in range(1, 30_001):
            step(0.1)
            if not at % 1000:
                rest(60)
        """,
    "max_steps": """
        done = 0
        for epoch in range(100):
            for batch in range(1000):
                step(0.1)
                done += 1
                if done >= 2500:
                    break
            if done >= 2500:
                break
        """,
    "a cost that grows": """
        for at in range(3000):
            step(0.002 + at / 50_000, "inference")
        """,
    "a warm-up with no model": """
        for at in range(100_000):
            rest(0.001)
            if at > 5000:
                step(0.01)
        """,
    "a policy that plays before it learns": """
        for at in range(120_000):
            step(0.001, "inference")
            if at > 5000:
                if at % 10 == 0:
                    step(0.02)
        """,
    "episodes that are played before any is learnt from": """
        done = 0
        for episode in range(4000):
            left = 30
            while left:
                step(0.01, "inference")
                left, done = left - 1, done + 1
                if done >= 1000:
                    step(0.05)
        """,
    "an update that comes only now and then": """
        for at in range(1, 30_001):
            step(0.1, "inference")
            if at % 1000 == 0:
                step(20)
        """,
    "a function that is given two sets": """
        def passes(count):
            for _ in range(count):
                step(0.1, "inference")
        passes(50)
        passes(5000)
        """,
}


@pytest.mark.parametrize("code", JOBS.values(), ids=JOBS)
def test_a_small_part_of_the_job_gives_its_length(tmp_path, code):
    cut, whole = Script(tmp_path, code).run(), Script(tmp_path, code).run(is_cut=False)
    assert cut.now < whole.now / 10
    assert cut.estimate_s == pytest.approx(whole.now, rel=0.1)


@pytest.mark.parametrize("code", JOBS.values(), ids=JOBS)
def test_a_quicker_version_is_cut_at_the_same_counts(tmp_path, code):
    first = Script(tmp_path, code).run()
    cuts = as_mapped(Rehearsal(loops=list(first.loops.seen.values()), ran_s=first.now))
    slow = Script(tmp_path, code, cuts).run()
    renamed = re.sub(r"\b(epoch|batch)\b", r"\1_number", textwrap.dedent(code))
    quick = Script(tmp_path, f"\n\n{renamed}", cuts, 0.1).run()
    assert quick.loops.activity == slow.loops.activity < 10 * first.loops.activity


@pytest.mark.parametrize(
    "name", ["a warm-up with no model", "a policy that plays before it learns"]
)
def test_a_trial_of_a_few_iterations_counts_them_from_where_training_begins(tmp_path, name):
    first, whole = Script(tmp_path, JOBS[name]).run(), Script(tmp_path, JOBS[name]).run(False)
    job = Rehearsal(loops=list(first.loops.seen.values()), ran_s=first.now)
    trial = Script(tmp_path, JOBS[name], at_depth(job, GLANCE)).run()
    assert trial.now < whole.now / 10
    assert trial.estimate_s == pytest.approx(whole.now, rel=0.1)


LATE_LINES = """
    for at in range(10_000):
        step(0.1)
        if at == 5000:
            seen.append("unfrozen")
        if at % 300 == 299:
            seen.append("saved")
        if at == 10**6:
            seen.append("never")
    else:
        seen.append(at)
    """


def test_the_closing_iteration_has_the_last_item_and_the_branches_still_to_come(tmp_path):
    assert Script(tmp_path, LATE_LINES).run().seen == ["unfrozen", "saved", 9999]
    assert Script(tmp_path, LATE_LINES, Cuts(ONLY_STOP)).run().seen == [41]


def test_loops_with_no_model_and_quick_ones_over_layers_run_whole(tmp_path):
    code = """
        seen.append(sum(rest(1) or 1 for _ in range(1000) if _ % 2 == 0))
        for batch in range(1000):
            outputs = [step(0.001) for layer in range(48)]
        seen.append(len(outputs))
        def batches():
            for at in range(3):
                yield at
        while seen[0] < 503:
            seen[0] += 1
            continue
        seen.append(list(batches()))
        """
    script = Script(tmp_path, code).run()
    assert script.seen == [503, 48, [0, 1, 2]] and script.lengths == [1000]


def test_patience_is_no_length_and_a_stream_has_none(tmp_path):
    stops_early = """
        bad = 0
        for epoch in range(200):
            for batch in iter(lambda: 1, 0):
                step(0.1)
            bad += 1
            if bad >= 10:
                break
        """
    script = Script(tmp_path, stops_early).run()
    assert script.lengths == [None, 200]
    assert script.cut[1].exit_place.endswith("train.py:8")


def test_noise_and_a_change_in_the_machines_speed_are_no_growth():
    draw = random.Random(0)
    for _ in range(500):
        slows_at, count = draw.randrange(200), draw.randrange(24, 200)
        seconds = [draw.lognormvariate(0, 0.1) * (1 + (at > slows_at)) for at in range(count)]
        assert not skipped_seconds(seconds, 10**6)[1]
