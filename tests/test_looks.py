"""Rounds that stop once their interval is narrow, on simulated noise."""

import math
import random
from dataclasses import replace

import pytest

import made_up
from corewise.analyse.intervals import Estimate
from corewise.analyse.study import Outcome
from corewise.records.orders import LEAST_USEFUL_ROUNDS, LOOKS, Order
from corewise.records.work import Goal
from corewise.tune.finals import is_settled
from corewise.tune.looks import next_look
from simulation import Simulation

THREADS = made_up.cell("intra_op", 4)


def auto(**more):
    return made_up.work(auto_rounds=True, rounds=LOOKS[0], **more)


def until_it_stops(work, ratios, round_s=1.0):
    rounds, count = [], work.rounds
    while count:
        new = made_up.rounds(1.0, count - len(rounds), jitter=ratios[len(rounds) :])
        rounds += [replace(each, elapsed_s=round_s) for each in new]
        outcome = Outcome(Order(THREADS, "matrix", count, has_looks=True), list(rounds))
        count = next_look(outcome, work)
    return outcome


# At 3%, an interval is often just narrow enough by chance: the worst case for stopping early.
@pytest.mark.parametrize(
    ("noise", "work"), [(0.1, auto()), (0.1, auto(margin=0.1)), (0.03, auto())]
)
def test_an_interval_that_stopped_itself_still_holds_the_truth(noise, work):
    draw, tries = random.Random(0), 1500
    held = 0
    for _ in range(tries):
        ratios = [1.15 * draw.lognormvariate(0, noise) for _ in range(LOOKS[-1])]
        found = until_it_stops(work, ratios).ratio
        held += found.low <= 1.15 <= found.high
    print(f"{held / tries:.1%} held the truth")
    assert held / tries >= 0.94


@pytest.mark.parametrize("noise", [0.01, 0.03, 0.1])
@pytest.mark.parametrize("truth", [1.05, 1.15, 2.0])
def test_final_rounds_that_stop_themselves_hold_the_truth_under_skewed_noise(truth, noise):
    draw, tries, work = random.Random(0), 1000, auto(goal=Goal(tune=True))
    held = 0
    for _ in range(tries):
        ratios = []
        while len(ratios) < LOOKS[-1]:
            disturbed = 1.25 if draw.random() < 1 / 8 else 1
            ratios.append(truth * draw.lognormvariate(0, noise) * disturbed / 1.25 ** (1 / 8))
            found = Estimate.for_gain(ratios, has_looks=True)
            if len(ratios) >= LEAST_USEFUL_ROUNDS and is_settled(found, work):
                break
        held += found.low <= truth <= found.high
    print(f"{held / tries:.1%} held the truth")
    assert held / tries >= 0.93


def wobbling(size, around=1.0):
    return [around * math.exp(size * (-1) ** number) for number in range(LOOKS[-1])]


def test_only_the_width_decides_and_never_the_distance_from_one():
    counts = {len(until_it_stops(auto(), wobbling(0.05, gain)).rounds) for gain in (1, 1.04, 3)}
    assert counts == {9}


def test_slow_rounds_end_sooner_than_quick_ones():
    assert len(until_it_stops(auto(), wobbling(0.3), round_s=1).rounds) == 30
    assert len(until_it_stops(auto(), wobbling(0.3), round_s=20).rounds) == 9


@pytest.mark.parametrize(("noise", "is_least"), [(0.002, True), (0.06, False)])
def test_a_run_spends_rounds_only_where_there_is_noise(noise, is_least):
    def speed(cell, cores):
        return 2 if cell == THREADS else 1

    study = Simulation(auto(), made_up.machine(), speed, noise=noise).run(THREADS)
    for stage in ("matrix", "confirm"):
        assert (len(study.find(THREADS, stage).rounds) == LOOKS[0]) == is_least


def test_a_level_rival_of_a_proven_winner_does_not_go_the_whole_way():
    processes = made_up.cell("multiprocessing", 4)

    def speed(cell, cores):
        return 3 if cell in (THREADS, processes) else 1

    work = made_up.work(margin=0.02)
    study = Simulation(work, made_up.machine(), speed, noise=0.03).run(THREADS, processes)
    assert (
        len(study.find(processes, "confirm").rounds)
        <= 6
        < len(study.find(THREADS, "confirm").rounds)
    )


def test_the_time_for_narrowing_a_gain_counts_every_finalist_that_goes_along():
    processes = made_up.cell("multiprocessing", 4)

    def speed(cell, cores):
        return {processes: 9, THREADS: 3}.get(cell, 1)

    work = made_up.work(margin=0.01)
    study = Simulation(work, made_up.machine(), speed, noise=0.1).run(THREADS, processes)
    rounds = [len(study.find(one, "confirm").rounds) for one in (processes, THREADS)]
    assert rounds == [9, 9]  # of about 5 s each
