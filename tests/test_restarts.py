"""What each change to a script adds, from made-up trials."""

from dataclasses import replace

import pytest

from corewise.analyse.ranking import score
from corewise.records.sites import LoaderSite, Sites
from corewise.records.steps import Cycle, Steps
from corewise.records.work import Profile
from made_up import cell, outcome, work

# A made-up round has 100 steps, so it holds no whole cycle of these.
RESTARTS = Cycle(400, 8.0, 0.8, ["epoch"])
STAY = cell("intra_op", 2, persistent_workers=True)
LAYOUT = cell("intra_op", 2, channels_last=True)
BOTH = cell("intra_op", 2, channels_last=True, persistent_workers=True)


def script(cycle):
    sites = Sites(loaders=[LoaderSite("DataLoader", workers=2, is_restarted=True)])
    profile = Profile("command", steps=Steps("optimizer", cycle=cycle), sites=sites)
    return work(profile=profile, use=None, command="python train.py")


def exact(of, ratio, stage):
    return outcome(of, ratio, stage, jitter=[1.0])


def test_trials_are_ranked_with_the_restart_that_they_left_out():
    def ranked(of, cycle=RESTARTS):
        return score(exact(of, 2.0, "tune"), script(cycle)).value

    assert ranked(STAY) == ranked(cell("dataloader", 0)) == pytest.approx(10)
    assert ranked(LAYOUT) == pytest.approx(1 / (0.8 + 0.2 / 2))
    assert ranked(STAY, replace(RESTARTS, steps=100)) == pytest.approx(2)
    assert ranked(STAY, replace(RESTARTS, causes=["validation", "epoch"])) == pytest.approx(2)
