"""What the tuner sets aside for a script's final rounds."""

import pytest

from corewise.records.steps import Steps
from corewise.records.work import Profile
from corewise.search.budget import Budget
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
