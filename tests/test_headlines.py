"""What may be said, by what was tried and by how wide its intervals are."""

import pytest

from corewise.analyse.effort import equals_today
from corewise.records.rounds import ReadBack
from corewise.records.work import Goal
from corewise.report.answer import answer_for
from corewise.report.why_no_faster import why_no_faster
from corewise.tune import untried
from made_up import cell, machine, outcome, study, work
from simulation import Simulation

FOUR_THREADS = ReadBack("3.11.7", gil=True, pools={"torch": 4})
DEFAULT = outcome(cell("default"), 3.6, busy=4.0, read_back=FOUR_THREADS)


def tuned_with_nothing_to_gain(budget_s):
    def speed(of, cores):
        return 3.6 if of.mode == "default" else 1 if of.mode == "serial" else 3.0

    return Simulation(work(goal=Goal(tune=True, budget_s=budget_s)), machine(), speed).run()


def test_keep_what_you_have_is_said_once_the_likely_changes_have_lost():
    found = tuned_with_nothing_to_gain(600)
    assert untried.likely(found) == []
    assert answer_for(found).headline == "Keep what you have."


def test_a_budget_that_ran_out_leads_with_the_diagnosis_and_names_what_is_left():
    answer = answer_for(tuned_with_nothing_to_gain(8))
    assert answer.headline == f"{answer.causes[0].marked_headline} No gain is proven yet."
    assert "Not tried, for lack of time: " in answer.detail


def test_a_matrix_that_lost_says_what_it_did_not_ask_for():
    answer = answer_for(study(DEFAULT, outcome(cell("threading", 4), 1.0)))
    assert "Keep" not in answer.headline
    assert "Not tried, since the config does not ask for it: " in answer.detail


@pytest.mark.parametrize(
    ("other", "is_equal"),
    [
        (cell("intra_op", 4), True),
        (cell("intra_op", 2), False),
        (cell("intra_op", 4, allocator="retain"), False),
        (cell("threading", 4), False),
    ],
)
def test_a_cell_that_only_spells_out_todays_run_is_known_as_such(other, is_equal):
    assert equals_today(study(DEFAULT), other) == is_equal


def test_spinning_is_not_ruled_out_on_a_useless_interval():
    def says(**more):
        default = outcome(cell("default"), 3.6, busy=4.0, read_back=FOUR_THREADS, **more)
        return answer_for(study(default)).causes[0].evidence

    assert "spins" not in says()
    assert "spins" in says(count=2, jitter=[0.6, 1.6])


def test_a_gain_with_a_useless_interval_is_stated_by_its_lower_end():
    threads = cell("multiprocessing", 4, allocator="retain")
    final = outcome(threads, 8.0, "confirm", count=3, jitter=[0.75, 1, 1.3])
    headline = answer_for(study(DEFAULT, outcome(threads, 20.0), final)).headline
    assert headline.startswith(f"At least {final.ratio.printed_bounds()[0]}× as fast")


@pytest.mark.parametrize(
    ("of", "ratio", "busy", "why"),
    [
        (cell("multiprocessing", 4), 3.8, 4.0, ""),
        (cell("multiprocessing", 8), 3.8, 4.0, "only 4 cores"),
        (cell("multiprocessing", 8), 1.5, 4.0, "crowding on 4 cores"),
        (cell("intra_op", 4), 2.0, 4.0, "2.0× the CPU an item"),
        (cell("asyncio", 4), 1.0, 1.0, "one event loop"),
        (cell("multiprocessing", 4), 1.5, 1.5, "idle cores"),
    ],
)
def test_a_cell_that_does_not_scale_says_why(of, ratio, busy, why):
    found = outcome(of, ratio, busy=busy)
    assert why_no_faster(found, study(DEFAULT, found)) == why


@pytest.mark.slow
def test_real_threads_that_count_are_held_back_by_the_gil_and_sleeping_ones_are_not(project):
    workloads = [{"use": use, "modes": ["threading"]} for use in ("cpu_loop", "sleep_loop")]
    project.config(*workloads, seconds=0.3)
    counting, _, sleeping = project.run().rpartition("\nsleep_loop")
    assert "the GIL" in counting and "the GIL" not in sleeping
    assert "may run Python, so they take turns" in (project.results / "report.html").read_text()


def test_a_small_gain_that_may_be_a_large_one_is_no_tie():
    unsure = outcome(cell("intra_op", 2), 1.07, "confirm", count=4, jitter=(0.94, 1, 1.06, 1))
    assert answer_for(study(DEFAULT, unsure)).headline == "Too noisy to call."
