"""Work that is not steady is measured for longer, or gets no recommendation."""

from dataclasses import replace

import pytest

from corewise.analyse.steadiness import disagrees
from corewise.records.counters import Counters
from corewise.records.rounds import Round
from corewise.records.steps import Cycle, Steps
from corewise.records.work import Goal, Profile
from corewise.report.answer import answer_for
from made_up import cell, outcome, study, work
from made_up import machine as made_up_machine
from simulation import Simulation

THREADS = cell("threading", 2)
FUNCTION = work(profile=Profile("steps", step_s=0.01))
ASLEEP = {"busy": 0.02, "baseline": {"busy": 0.01}}


def answer_with(without_rest, steps=400):
    """Two threads double the pace in short turns. `without_rest` is None if they then fail."""

    class Unsteady(Simulation):
        def group(self, orders, allowed_s):
            is_long = orders[0].stage == "endurance" or orders[0].cycle_steps
            self.speed = lambda of, _: (without_rest or 1 if is_long else 2) if of == THREADS else 1
            rounds = super().group(orders, allowed_s)
            if is_long and without_rest is None:
                return [Round(1, self.machine, "failed", "the queue is full")]
            return [replace(one, cell=replace(one.cell, total_steps=steps)) for one in rounds]

    return answer_for(Unsteady(FUNCTION, made_up_machine(), None).run(THREADS))


def test_a_winner_runs_long_once_and_steady_work_hears_nothing_of_it():
    found = answer_with(2.1)
    assert [(one.order.stage, one.cell) for one in found.study.aside] == [("endurance", THREADS)]
    assert found.best and found.warnings == [] and found.timing == ""


@pytest.mark.parametrize("without_rest", [1.4, 3.0])
def test_another_gain_with_no_rest_is_measured_over_the_same_steps(without_rest):
    found = answer_with(without_rest)
    assert found.best.outcome.ratio.value == pytest.approx(without_rest, rel=0.05)
    assert "400 steps with no rest" in found.timing and "short bursts" in found.warnings[0]


@pytest.mark.parametrize(("median_s", "is_unsteady"), [(0.009, False), (0.0056, True)])
def test_heavy_steps_in_the_long_round_show_though_its_ratio_agrees(median_s, is_unsteady):
    long = outcome(THREADS, 2.0, "endurance", count=1, baseline={"latency": median_s})
    assert disagrees(long, outcome(THREADS, 2.0, "confirm")) == is_unsteady


def test_a_gain_that_holds_only_in_bursts_is_not_recommended():
    assert answer_with(1.0).best is None


@pytest.mark.parametrize(
    ("without_rest", "said"), [(1.4, "The work is not steady"), (None, "the queue is full")]
)
def test_nor_is_one_that_there_is_no_time_to_settle_or_that_fails_later(without_rest, said):
    found = answer_with(without_rest, steps=10**6)
    assert found.best is None and said in found.to_json()["warnings"][0]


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


def test_a_pause_or_an_epochs_end_that_was_left_out_is_named():
    def said(**facts):
        way = cell("intra_op", 2)
        cells = outcome(cell("default"), 1.0), outcome(way, 2.0), outcome(way, 2.0, "confirm")
        return answer_for(study(*cells, of=script(**facts)))

    assert "3.0 s (validation;" in said(cycle=Cycle(0, 3.0, 0.45, ["validation"])).warnings[0]
    assert "leaves out the end of an epoch, after 900 steps" in said(unseen_epoch=900).timing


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
            if next(count) % 200 == 0:
                time.sleep(1.5)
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
@pytest.mark.sleeps
def test_a_real_run_counts_a_rare_heavy_step_and_no_steps_without_data(project):
    project.write("w.py", UNSTEADY)
    workloads = [{"use": f"w.py:{name}", "modes": ["threading"]} for name in ("saves", "runs_out")]
    project.config(*workloads, rounds=3, seconds=0.15)
    project.run()
    saves, runs_out = project.advice()
    assert "steps with no rest" in saves["timing"]
    assert "steps with no rest" in runs_out["timing"] or runs_out["best"] is None
