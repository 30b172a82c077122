"""What the tuner sets aside for final rounds and imports, and what it spares itself."""

import os
from types import SimpleNamespace

import pytest

from corewise.diagnose.diagnosis import probe_in_matrix
from corewise.records.orders import Order
from corewise.records.steps import Steps
from corewise.records.work import Goal, Profile
from corewise.targets import target_of
from corewise.tune.bench import next_heat
from corewise.tune.budget import Budget
from corewise.tune.steps import fill_finals
from made_up import cell, outcome, study, work


def final_round_s(startup_beside_another_s):
    steps = Steps("optimizer", can_park=True, warm_up=2, seen=100)
    profile = Profile(startup_s=5.0, step_s=0.1, steps=steps)
    script = work(profile=profile, use=None, command="python train.py")
    default = outcome(cell("default"), 1.0, startup_s=startup_beside_another_s)
    return Budget(study(default, of=script)).final_round_s([cell("serial", 1)])


def test_a_slower_start_uses_up_the_slack_before_it_adds_to_it():
    assert final_round_s(6.0) == pytest.approx(final_round_s(5.0))
    assert final_round_s(12.0) == pytest.approx(2 * final_round_s(6.0))


def test_a_heat_counts_the_imports_of_cells_with_other_variables(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    slow = work(profile=Profile("inputs", imports=["torch"], import_s=6.0))
    allocators = [cell("serial", allocator=name) for name in ("retain", "tcmalloc", "jemalloc")]
    allocators.append(cell("serial", huge_pages=True))
    waiting = [Order(one, "tune", 1) for one in (cell("threading", 2), *allocators, cell("serial"))]
    heats = [next_heat(target_of(slow), waiting, left_s, side_s=1) for left_s in (8, 13, 19)]
    assert list(map(len, heats)) == [3, 5, 6]


def test_a_tuner_takes_the_probe_with_one_thread_from_the_rounds_of_default():
    default = outcome(cell("default"), 0.5)
    tuned = study(default, goal=Goal(tune=True))
    assert probe_in_matrix(tuned, cell("intra_op", 1)).ratio.value == pytest.approx(2, rel=1e-3)
    assert probe_in_matrix(tuned, cell("intra_op", 2)) is None
    assert probe_in_matrix(study(default), cell("intra_op", 1)) is None


def filled_rounds(left_s, gain=1.2, **keys):
    default, leader = outcome(cell("default"), 1.0), cell("intra_op", 2)
    measured = outcome(leader, gain, "tune"), outcome(leader, gain, "confirm", count=3)
    found = study(default, *measured, of=work(goal=Goal(tune=True), **keys))
    budget = SimpleNamespace(left_s=left_s, final_round_s=lambda cells: 10.0)
    return [order.rounds for order in fill_finals(found, budget)]


def test_final_rounds_that_were_cut_get_the_time_that_is_left():
    assert [filled_rounds(left_s) for left_s in (9, 11, 500)] == [[3], [4], [10]]


def test_that_time_is_not_spent_on_a_large_gain():
    assert filled_rounds(500, gain=2.0) == []
