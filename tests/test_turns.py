"""Turn-taking and intervals, on a fake clock."""

import math
import os
import random
from dataclasses import replace

import pytest

from corewise.analyse.intervals import Estimate
from corewise.analyse.scaling import fit_scaling, split_cores
from corewise.measure.outputs import output_error
from corewise.measure.pace import Pace, steps_in_turn
from corewise.measure.turns import alternate
from corewise.records.orders import Order
from corewise.records.rounds import UNLIKE, Turn
from corewise.records.work import Profile
from corewise.worker import cores
from made_up import cell, outcome, work


class FakeRun:
    """On a machine that gets steadily slower."""

    held = ("a process",)
    core = None

    def __init__(self, name, rate, history, least_turn_s=0.0):
        self.name, self.rate, self.history, self.least_turn_s = name, rate, history, least_turn_s

    def advance(self, number, turn_s):
        now = sum(turn.wall_s for _, turn in self.history)
        items = self.rate * turn_s * (1 - 0.4 * (now + turn_s / 2))
        self.history.append((self.name, Turn(number, now, 1, items, turn_s, turn_s)))
        return self.history[-1][1]


def play(round_number=1, least_turn_s=0.0):
    history = []
    sides = [FakeRun("A", 100, history), FakeRun("B", 150, history, least_turn_s)]
    alternate(sides, Pace(0.05, 0.01, 0.5), round_number)
    return history


def test_turns_go_abba_until_each_side_has_its_seconds_and_drift_cancels():
    history = play()
    assert "".join(name for name, _ in history) == "ABBA" * 5
    assert [turn.number for _, turn in history] == list(range(1, 21))
    rates = {}
    for side in "AB":
        turns = [turn for name, turn in history if name == side]
        assert sum(turn.wall_s for turn in turns) >= 0.5
        rates[side] = sum(turn.items for turn in turns) / sum(turn.wall_s for turn in turns)
    assert rates["B"] / rates["A"] == pytest.approx(1.5, rel=0.002)


def test_sides_with_one_worker_follow_each_other_from_core_to_core():
    started_on = []

    class Wandering(FakeRun):
        def advance(self, number, turn_s):
            started_on.append(self.core)
            self.core = None if self.core is None else number
            return super().advance(number, turn_s)

    sides = [Wandering(name, 100, []) for name in "AB"]
    sides[0].core, sides[1].core = 10, 20
    alternate(sides, Pace(0.05, 0.01, 0.1), 1)
    assert started_on == [10, 1, 2, 3]


@pytest.mark.parametrize(("core", "busy"), [(None, 1), (0, 2)], ids=["workers", "native threads"])
def test_beside_a_side_that_uses_more_cores_one_thread_visits_each(monkeypatch, core, busy):
    monkeypatch.setattr(cores, "after", lambda core: (core + 1) % 3)
    started_on = []

    class Narrow(FakeRun):
        def advance(self, number, turn_s):
            started_on.append(self.core)
            return super().advance(number, turn_s)

    class Wide(FakeRun):
        def advance(self, number, turn_s):
            return replace(super().advance(number, turn_s), cpu_s=busy * turn_s)

    sides = [Narrow("A", 100, []), Wide("B", 100, [])]
    sides[0].core, sides[1].core = 1, core
    alternate(sides, Pace(0.05, 0.01, 0.2), 1)
    assert started_on == [1, 2, 0, 1]


def test_the_next_core_is_an_allowed_one_on_the_same_node_and_of_the_same_kind(
    monkeypatch, tmp_path
):
    kinds = [(0, 1024), (0, 400), (0, 1024), (1, 1024), (0, 1024), (0, 1024)]
    for core, (node, capacity) in enumerate(kinds):
        (tmp_path / f"cpu{core}/node{node}").mkdir(parents=True)
        (tmp_path / f"cpu{core}/cpu_capacity").write_text(f"{capacity}\n")
    monkeypatch.setattr(cores, "CPUS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3, 5})
    assert list(map(cores.after, (0, 1, 2, 3, 5))) == [2, 1, 5, 3, 0]
    monkeypatch.setattr(cores, "CPUS", tmp_path / "hidden")
    assert cores.after(2) == 2


def test_very_long_turns_are_mirrored_across_rounds_instead():
    assert [name for name, _ in play(1, least_turn_s=30)] == ["A", "B"]
    assert [name for name, _ in play(2, least_turn_s=30)] == ["B", "A"]


def test_lead_ins_and_turn_lengths():
    pace = Pace.of(work(), Order(cell("serial"), "matrix", 1))
    assert [pace.lead_in(step_s) for step_s in (0.001, 0.2, 1.0)] == [5, 1, 0]
    assert pace.lead_in(0.2, backlog=6) == 6
    assert (steps_in_turn(0.05, 20, 4), steps_in_turn(0.05, 1000, 4)) == (4, 48)
    assert Pace.of(work(), Order(cell("serial"), "confirm", 1)).turn_s == 0.05
    with_workers = Order(cell("multiprocessing", 2), "confirm", 1)
    works = [work(profile=Profile("inputs", step_s=step_s)) for step_s in (0.001, 0.008, 0.05)]
    assert [Pace.of(one, with_workers).turn_s for one in works] == [0.1, 0.16, 0.2]
    throttled = Pace.of(work(), Order(cell("serial"), "matrix", 1), under_quota=True)
    assert throttled.overtime_share * throttled.turn_s >= 0.5


def test_the_interval_is_students_t_on_log_ratios():
    estimate = Estimate.of([1.0, math.e, math.e**2])
    assert estimate.value == pytest.approx(math.e)
    assert math.log(estimate.high) == pytest.approx(1 + 4.302653 / math.sqrt(3))
    assert Estimate.of([2.0]) == Estimate(pytest.approx(2.0), None, None)


def test_a_printed_interval_is_never_narrower_than_the_real_one():
    assert str(Estimate(3.998, 3.997, 3.999)) == "4.00× (3.99–4.00)"


def test_intervals_hold_the_truth_95_times_in_100():
    noise = random.Random(0)
    found = [Estimate.of([2 * noise.lognormvariate(0, 0.1) for _ in range(3)]) for _ in range(2000)]
    assert sum(e.low < 2 < e.high for e in found) / 2000 == pytest.approx(0.95, abs=0.015)


def test_output_error_is_relative_l2():
    assert output_error([3.0, 4.0], [3.0, 4.5]) == pytest.approx(0.1)
    assert output_error([math.nan, 1.0], [math.nan, 1.0]) == 0
    assert output_error([1.0], [math.nan]) == output_error([1.0], [1.0, 1.0]) == UNLIKE
    assert output_error(None, [1.0]) is None


def test_the_scaling_fit_finds_its_coefficients_and_stops_at_the_cores():
    truth = {n: n / (1 + 0.05 * (n - 1) + 0.002 * n * (n - 1)) for n in (2, 4, 8, 16)}
    fit = fit_scaling({**truth, 64: 0.1}, usable=16)
    assert (fit.serial, fit.contention, fit.up_to) == pytest.approx((0.05, 0.002, 16))
    assert fit_scaling(truth, usable=4) is None


def test_busy_cores_that_add_no_speed_are_overhead():
    split = split_cores(outcome(cell("intra_op", 4), 1.5, busy=3.5, jitter=[1]), usable=4)
    assert (split.useful, split.overhead, split.queued, split.idle) == pytest.approx(
        (1.5, 2, 0, 0.5)
    )
