"""What the tuner sets aside for a script's final rounds."""

import pytest

from corewise.records.steps import Steps
from corewise.records.work import Goal, Profile
from corewise.search.budget import Budget
from corewise.search.steps import Race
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


def test_a_scripts_race_leaves_room_for_five_final_rounds():
    profile = Profile("command", startup_s=5.0, step_s=0.1, steps=Steps("optimizer"))
    rivals = [cell("intra_op", 2, allocator=name) for name in ("retain", "tcmalloc")]
    trials = [outcome(rival, 1.5, "tune", count=1) for rival in rivals]
    race, room = Race(lambda space, scores: rivals), {True: [], False: []}
    for budget_s in range(60, 200, 5):
        goal = Goal(tune=True, budget_s=budget_s)
        script = work(profile=profile, command="python train.py", use=None, goal=goal)
        made = study(outcome(cell("default"), 1.0), *trials, of=script)
        budget = Budget(made)
        after_race_s = budget.left_s - 6 * budget.side_s()  # two rounds of both and their baseline
        room[bool(race(made, budget))].append(after_race_s / budget.final_round_s(rivals[:1]))
    assert max(room[False]) < 5 <= min(room[True])
