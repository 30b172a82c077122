"""Work that is not steady is measured for longer, or gets no recommendation."""

import itertools
from dataclasses import replace

import pytest

from corewise.analyse.study import Outcome, studies
from corewise.records.counters import Counters
from corewise.records.orders import Order
from corewise.records.rounds import Round, Turn
from corewise.records.steps import Cycle, Steps
from corewise.records.work import Goal, Profile
from corewise.report.answer import answer_for
from corewise.targets import target_of
from corewise.tune import endurance
from corewise.tune.budget import Budget
from made_up import cell, machine, outcome, side, study, work

THREADS = cell("threading", 2)
FUNCTION = work(profile=Profile("steps", step_s=0.01))
ASLEEP = {"busy": 0.02, "baseline": {"busy": 0.01}}


def running(*spells, busy=0.02):
    """Each spell is some turns at a rate. A rate of 0 is one pause of 1.5 s."""
    turns = [
        Turn(1, 1.8e9, steps, steps, wall_s, busy * wall_s)
        for count, rate in spells
        for steps, wall_s in [(round(rate * 0.05), 0.05) if rate else (10, 1.55)] * count
    ]
    return replace(side(100), turns=turns)


def long_run(own, baseline=None, of=THREADS):
    order = Order(of, "endurance", 1, long_run_s=4, baseline_run_s=9 if baseline else 0)
    return Outcome(order, [Round(1, machine(), "ok", cell=own, baseline=baseline)])


def measured(*more, of=FUNCTION, way=THREADS, in_matrix=2.0, final=2.0, load=ASLEEP):
    """The study and its orders, once the final rounds have been taken."""
    found = [
        outcome(cell("default"), 1.0, **load),
        outcome(way, in_matrix, **load),
        outcome(way, final, "confirm", **load),
        *more,
    ]
    orders = [replace(each.order, step="settle").placed(of) for each in found]
    rounds = {order.id: each.rounds for order, each in zip(orders, found, strict=True)}
    [made] = studies(target_of(of), orders, rounds)
    return made, orders


def answer(*more, **keys):
    return answer_for(measured(*more, **keys)[0])


def next_after(step, *more, **keys):
    """What the first of the later steps that wants anything asks for."""
    made, _ = measured(*more, **keys)
    later = [endurance.second_look, endurance.whole_cycles, endurance.whole_epoch]
    steps = later if step == "endure" else [endurance.first_look, *later]
    return next(filter(None, (one(made, Budget(made)) for one in steps)), [])


STEADY = long_run(running((80, 200)))
SLOWS = running((30, 200), (50, 100))


def test_a_winner_runs_long_once_and_steady_work_hears_nothing_of_it():
    [order] = next_after("settle")
    assert (order.stage, order.cell, order.baseline_run_s) == ("endurance", THREADS, 0)
    assert next_after("endure", STEADY) == []
    found = answer(STEADY)
    assert found.best and found.cautions == [] and found.timing == ""


def test_a_cores_own_swing_is_no_drift():
    computing = {"busy": 2.0, "baseline": {"busy": 1.0}}
    swung = long_run(running((30, 200), (50, 120), busy=2.0))
    assert next_after("endure", swung, load=computing) == []
    assert answer(swung, load=computing).best


def test_a_drift_gets_a_second_look_at_both_sides():
    [order] = next_after("endure", long_run(SLOWS))
    assert order.baseline_run_s > order.long_run_s


@pytest.mark.parametrize(
    ("looks", "said"),
    [
        ([long_run(SLOWS), long_run(SLOWS, running((180, 100)))], "its pace went to 0.50×"),
        ([long_run(running((30, 200), (50, 10**6)))], "as if its data had run out"),
        ([long_run(running((80, 100)))], "keeps only 50%"),
        (
            [long_run(running((80, 100))), long_run(running((80, 100)), running((180, 100)))],
            "keeps only 50%",
        ),
    ],
    ids=["a queue fills", "no data left", "no time to look again", "a burst that refills"],
)
def test_nothing_is_recommended_for_work_that_is_not_steady(looks, said):
    found = answer(*looks)
    assert found.best is None and said in found.to_json()["warnings"][0]


def test_a_second_look_settles_a_false_alarm_and_a_drift_that_both_sides_share():
    assert answer(long_run(SLOWS), long_run(running((80, 200)), running((180, 100)))).best
    shared = answer(long_run(SLOWS), long_run(SLOWS, running((60, 100), (130, 40))))
    assert shared.best and "with and without the change" in shared.timing


def test_a_rare_heavy_step_has_all_measured_again_over_whole_cycles():
    heavy = long_run(running((19, 200), (1, 0), (19, 200), (1, 0)))
    orders = next_after("endure", heavy)
    assert {(order.stage, order.cell.mode) for order in orders} == {
        *itertools.product(["matrix"], ["default", "threading"]),
        ("confirm", "threading"),
    }
    assert all(200 <= order.cycle_steps < 210 for order in orders)
    assert answer(heavy).best is None
    again = [
        replace(outcome(order.cell, 1.5 if order.cell == THREADS else 1.0, **ASLEEP), order=order)
        for order in (replace(order, rounds=5) for order in orders)
    ]
    found = answer(heavy, *again)
    assert found.best.outcome.ratio.value == pytest.approx(1.5, rel=0.01) and not found.cautions
    assert [round(each.ratio.value, 1) for each in found.study.cells] == [1.5, 1.0]


def test_a_gain_beyond_the_threads_or_at_odds_with_the_matrix_is_not_recommended():
    assert "more than the 2×" in answer(in_matrix=8, final=8).detail
    assert "at odds with the matrix" in answer(final=1.14).detail
    agrees = long_run(running((80, 120)), running((180, 100)))
    assert answer(long_run(running((80, 120))), agrees, final=1.2).best


def beside_two_speeds(faults_in_matrix, pace_in_matrix):
    """The cell is 6× today's run in the final rounds, where that takes page faults."""

    def faulting(per_s):
        return Counters(1.0, 1.0, cpus=0, faults=per_s)

    way = cell("intra_op", 2, allocator="retain")
    return answer_for(
        study(
            outcome(cell("default"), 3.0, counters=faulting(faults_in_matrix)),
            outcome(way, pace_in_matrix),
            outcome(way, 6.0, "confirm", baseline={"counters": faulting(100_000)}),
        )
    )


def test_todays_lucky_launches_are_a_warning_and_no_reason_to_refuse_a_gain():
    found = beside_two_speeds(faults_in_matrix=20, pace_in_matrix=6.0)
    assert found.best.outcome.ratio.value == pytest.approx(6.0, rel=0.01)
    assert "expect about 2.0×" in " ".join(found.to_json()["warnings"])
    assert "at odds" in beside_two_speeds(faults_in_matrix=100_000, pace_in_matrix=6.0).detail
    assert "at odds" in beside_two_speeds(faults_in_matrix=20, pace_in_matrix=3.5).detail


def test_processes_are_no_way_round_a_state_that_threads_spoil():
    def best(error, **goal):
        processes = cell("multiprocessing", 2)
        final = outcome(processes, 2.0, "confirm", **ASLEEP)
        final = replace(final, rounds=[replace(one, keeps_state=True) for one in final.rounds])
        cells = outcome(cell("default"), 1.0), outcome(THREADS, 2.0, error=error), final
        return answer_for(study(*cells, goal=Goal(**goal))).best

    assert best(0.0) and best(0.5, allow=["multiprocessing"]) and not best(0.5)


def script(**facts):
    steps = Steps("optimizer", label="SGD", can_park=True, warm_up=2, seen=100, **facts)
    profile = Profile("command", step_s=0.01, startup_s=1.0, steps=steps)
    return work(profile=profile, use=None, command="python t.py", finds_steps=True, private=True)


@pytest.mark.parametrize(("share", "is_recommended"), [(0.1, True), (0.45, False)])
def test_a_pause_that_was_left_out_is_named_and_may_bar_the_gain(share, is_recommended):
    found = answer(of=script(cycle=Cycle(0, 3.0, share, ["validation"])), way=cell("intra_op", 2))
    assert (found.best is not None) == is_recommended
    assert "3.0 s (validation;" in found.to_json()["warnings"][0]


def test_an_epochs_end_is_declared_or_looked_at_and_can_reverse_the_gain():
    keys = {"of": script(unseen_epoch=900), "way": cell("intra_op", 2)}
    assert "leaves out the end of an epoch, after 900 steps" in answer(**keys).timing
    [order] = next_after("endure", **keys)
    whole = replace(outcome(order.cell, 0.8, count=1), order=order)
    assert order.cycle_steps == 900 and "only 0.80×" in answer(whole, **keys).detail


@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_a_command_whose_later_runs_do_nothing_gets_no_cause(project):
    project.config({"command": "test -e done || sleep 1.5; touch done", "seconds": 0.001}, rounds=2)
    project.run()
    [advice] = project.advice()
    assert advice["best"] is None and [each["cause"] for each in advice["causes"]] == ["unknown"]
    assert "seems to resume" in advice["warnings"][0]


UNSTEADY = """
import itertools, threading, time

def saves():
    count, lock = itertools.count(1), threading.Lock()
    def step():
        with lock:
            if next(count) % 120 == 0:
                time.sleep(0.4)
        time.sleep(0.01)
    return step

def runs_out():
    left = iter(range(300))
    return lambda: next(left, None) is None or time.sleep(0.01) or True

def counts(is_safe):
    total, lock = [0], threading.Lock()
    def step():
        with lock if is_safe else threading.Lock():
            before = total[0]
            time.sleep(0.05)
            total[0] = before + 1
            return total[0]
    return step
"""


@pytest.mark.parametrize(("is_safe", "agrees"), [(True, True), (False, False)])
def test_the_checked_steps_are_taken_at_once_so_that_a_race_shows(project, is_safe, agrees):
    project.write("w.py", UNSTEADY)
    [(planned, _)] = project.plan({"use": "w.py:counts", "params": {"is_safe": is_safe}})
    found = project.measure(planned, THREADS)
    assert (found.output_error == 0, found.checked_steps, found.keeps_state) == (agrees, 4, True)


def test_outputs_that_vary_by_chance_are_no_state(project):
    project.write("w.py", "import random\ndef build():\n    return random.random")
    [(planned, _)] = project.plan({"use": "w.py:build"})
    found = project.measure(planned, THREADS)
    assert (found.output_error, found.keeps_state) == (0, False)


@pytest.mark.slow
def test_a_real_run_times_whole_cycles_and_notices_that_data_runs_out(project):
    project.write("w.py", UNSTEADY)
    workloads = [{"use": f"w.py:{name}", "modes": ["threading"]} for name in ("saves", "runs_out")]
    project.config(*workloads, rounds=3, seconds=0.15)
    project.run()
    saves, runs_out = project.advice()
    assert "for whole cycles of" in saves["timing"]
    assert runs_out["best"] is None and "data had run out" in runs_out["warnings"][0]
