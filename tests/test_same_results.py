"""The verdict on two rehearsals, and the gain of the whole job, from made-up records."""

from dataclasses import replace

import pytest
from corewise.analyse.job_gain import job_gain

from corewise.analyse.intervals import EXACTLY_ONE, Estimate
from corewise.analyse.study import Outcome
from corewise.records.orders import Order
from corewise.records.rehearsal import START_UP, CutLoop, JobPart, Rehearsal, Sample
from corewise.records.rounds import Round
from corewise.rehearse.same_results import compare
from corewise.report.answer import answer_for
from made_up import cell, machine, outcome, side, study, work

LOOP = CutLoop("train", "train.py:20", 1000)


def run(drift=0.0, printed=0.29, seconds=3.1, **more):
    losses = [Sample("loss", "", "train.py:23", [2 * (1 + drift * at)]) for at in range(12)]
    prints = [
        Sample("print", f"line {at}", "train.py:88", [number], resolution=0.01)
        for at, number in enumerate((printed, seconds))
    ]
    given = {"counts": {"updates by SGD": 12}, "files": ["model.pt"], "loops": [LOOP], **more}
    return Rehearsal(samples=[*losses, *prints], **given)


NUDGED = [run(1e-6, seconds=82.0)]


@pytest.mark.parametrize(
    ("changed", "verdict", "said"),
    [
        (run(seconds=1.0), "identical", ""),
        (run(1e-5, printed=0.30), "rounding", ""),
        (run(printed=1.0), "different", "train.py:88 prints 0.29, and the changed version 1"),
        (run(1e-2), "different", "at train.py:23, the loss differs by 1.0%"),
        (run(counts={"updates by SGD": 11}), "different", "12 updates by SGD"),
        (run(files=[]), "different", "writes model.pt"),
        (run(loops=[replace(LOOP, length=500)]), "different", "1000 iterations, and then 500"),
        (run(loops=[replace(LOOP, piled_files=90)]), "different", "90 open files"),
        (run(loops=[replace(LOOP, piled_mb=300)]), "different", "300 MiB"),
        (Rehearsal("it raised"), "different", "it raised"),
        (Rehearsal("it had not ended", is_out_of_time=True), "unchecked", "had not ended"),
    ],
)
def test_the_verdict_names_the_first_difference(changed, verdict, said):
    found = compare(run(), NUDGED, changed)
    assert found.verdict == verdict and said in found.reason


def test_the_original_sets_the_tolerance():
    assert not compare(run(), [], run(1e-2)).is_final
    assert compare(run(), [run(2e-3, seconds=82.0)], run(1e-2)).verdict == "rounding"


def test_an_original_that_differs_from_itself_vouches_for_nothing():
    other = replace(run(), samples=[replace(one, numbers=[9.0]) for one in run().samples])
    assert compare(run(), [other], run()).verdict == "unchecked"


def test_other_draws_excuse_other_numbers_but_not_less_work_or_less_varied_data():
    def with_batches(*numbers):
        return replace(run(), samples=[Sample("batch", "", "", [one]) for one in numbers])

    def verdict(changed):
        return compare(with_batches(1, 2, 3), [], changed, may_redraw=True).verdict

    assert verdict(with_batches(3, 1, 2)) == "other_draws"
    assert verdict(with_batches(1, 1, 2)) == "different"
    assert verdict(replace(with_batches(3, 1, 2), files=[])) == "different"


def job(train_s, evaluate_s):
    seconds = {START_UP: 10, "train": train_s, "evaluate": evaluate_s}
    return [Rehearsal(parts=[JobPart(key, key, "", 1, one) for key, one in seconds.items()])]


def gain(after, once_s=0.0):
    return job_gain(job(80, 10), after, ["train"], Estimate(2, 1.9, 2.1), EXACTLY_ONE, once_s)


def test_the_gain_is_the_whole_jobs():
    found = gain(job(44, 10))
    assert found.value == pytest.approx(100 / 60) and 1.5 < found.low < found.value
    assert gain(job(40, 10), once_s=40).value == pytest.approx(1)
    assert gain(job(40, 100)).below(1)


def test_a_gain_of_the_first_steps_that_does_not_last_is_not_promised():
    assert gain(job(75, 10)).value == pytest.approx(100 / 95)


def test_a_disturbed_rehearsal_cannot_raise_the_gain_of_the_steps():
    assert gain(job(15, 10)).value == pytest.approx(100 / 60)


@pytest.mark.parametrize("ends", [True, False])
def test_threads_are_not_offered_if_their_rehearsal_alone_runs_out_of_time(ends):
    def rehearsed(of, found):
        record = side(100, rehearsal=found)
        return Outcome(Order(of, "rehearse", 1), [Round(1, machine(), "ok", cell=record)])

    today, threads = cell("default"), cell("intra_op", 2)
    script = work("command", use=None, command="python t.py", private=True)
    timed = study(outcome(today, 1.0), outcome(threads, 2.0, "confirm"), of=script)
    original = run(parts=job(80, 10)[0].parts)
    changed = original if ends else Rehearsal("it had not ended", is_out_of_time=True)
    aside = [rehearsed(today, original), rehearsed(threads, changed)]
    assert (answer_for(replace(timed, aside=aside)).best is not None) == ends
