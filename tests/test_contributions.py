"""What each change to a script adds, from made-up trials."""

from dataclasses import replace

import pytest

from corewise.analyse.contributions import contributions
from corewise.analyse.ranking import score
from corewise.records.sites import LoaderSite, Sites
from corewise.records.steps import Cycle, Steps
from corewise.records.work import Profile
from made_up import cell, outcome, study, work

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


def shares(cycle, final_gain):
    trials = exact(STAY, 1.0, "tune"), exact(BOTH, 1.25, "tune")
    final = exact(BOTH, final_gain, "confirm")
    found = study(exact(cell("default"), 1.0, "matrix"), *trials, final, of=script(cycle))
    return {tuple(one.changes): one.gain for one in contributions(found, final)}


def test_trials_are_ranked_with_the_restart_that_they_left_out():
    def ranked(of, cycle=RESTARTS):
        return score(exact(of, 2.0, "tune"), script(cycle)).value

    assert ranked(STAY) == ranked(cell("dataloader", 0)) == pytest.approx(10)
    assert ranked(LAYOUT) == pytest.approx(1 / (0.8 + 0.2 / 2))
    assert ranked(STAY, replace(RESTARTS, steps=100)) == pytest.approx(2)
    assert ranked(STAY, replace(RESTARTS, causes=["validation", "epoch"])) == pytest.approx(2)


def test_the_restart_is_credited_to_the_change_that_spares_it():
    expected = {("persistent_workers",): 5.0, ("channels_last",): 1.25}
    assert shares(RESTARTS, 6.25) == pytest.approx(expected)


def test_a_gain_that_the_trials_did_not_see_is_not_shared_out():
    assert shares(None, 6.25) == pytest.approx({("channels_last", "persistent_workers"): 6.25})
