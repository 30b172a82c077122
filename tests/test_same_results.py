"""The verdict on two rehearsals, from made-up records."""

import itertools
import random
from dataclasses import replace

import pytest

from corewise.analyse.intervals import Estimate
from corewise.records.rehearsal import THE_REST, TRAINING, CutLoop, JobPart, Rehearsal, Sample
from corewise.rehearse.same_results import compare

LOOP = CutLoop("train", "train.py:20", 1000, limit=12)
TRAINS = JobPart("train", TRAINING, "train.py:20", 1000, 100.0)


def run(drift=0.0, printed=0.29, seconds=3.1, **more):
    losses = [Sample("loss", "", "train.py:23", [2 * (1 + drift * at)]) for at in range(12)]
    prints = [
        Sample("print", f"line {at}", "train.py:88", [number], resolution=0.01)
        for at, number in enumerate((printed, seconds))
    ]
    given = {"counts": {"updates by SGD": 12}, "files": ["model.pt"], "loops": [LOOP]}
    given |= {"parts": [TRAINS], "ran_s": 5.0, **more}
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


def test_training_for_fewer_steps_is_other_work_but_other_inference_loops_are_only_unchecked():
    shorter = run(loops=[replace(LOOP, length=500)])
    assert compare(run(parts=[]), NUDGED, shorter).verdict == "unchecked"


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"threads": 1}, "leaves work to a thread"),
        ({"parts": [JobPart(THE_REST, THE_REST, "", 1, 3.0)]}, "puts work off"),
        ({"unreached": ["the edited line train.py:7 never ran"]}, "train.py:7 never ran"),
    ],
)
def test_what_a_short_run_cannot_see_is_not_vouched_for(more, said):
    found = compare(run(), NUDGED, run(**more))
    assert found.verdict == "unchecked" and said in found.reason


def test_fewer_bits_are_other_results_however_close_the_numbers():
    found = compare(run(precision=1e-7), NUDGED, run(precision=8e-3))
    assert (found.verdict, found.is_of_values) == ("different", True)


def test_a_model_that_is_fed_in_other_batches_is_judged_by_what_is_written_and_never_by_a_counter():
    def inference(size, *more):
        fed = [Sample(kind, "Net", "", [size], [size]) for kind in ("input", "output")]
        return Rehearsal(samples=[*fed, *more], counts={"calls of Net in eval mode": 32 // size})

    counter = [Sample("print", "done", "", [n], resolution=1) for n in range(3)]
    kept, other = ([Sample("written", "out.npy/", "", [n])] for n in (1.0, 2.0))
    assert compare(inference(1, *kept), [], inference(16, *kept)).verdict == "identical"
    assert "writes to out.npy" in compare(inference(1, *kept), [], inference(16, *other)).reason
    assert compare(inference(1, *counter), [], inference(16, *counter)).verdict == "unchecked"


def test_intervals_of_a_gain_hold_the_truth_when_one_round_in_eight_is_far_off():
    draw, truth = random.Random(0), 1.25 ** (1 / 8)
    for rounds, noise in itertools.product((3, 4, 6, 9, 13, 20), (0.01, 0.03)):
        tries = [
            [draw.lognormvariate(0, noise) * 1.25 ** (draw.random() < 1 / 8) for _ in range(rounds)]
            for _ in range(300)
        ]
        found = [Estimate.for_gain(ratios, has_looks=False) for ratios in tries]
        assert sum(one.low <= truth <= one.high for one in found) >= 0.93 * len(found)


@pytest.mark.parametrize(
    ("calls", "repeated", "verdict"),
    [(12, 12, "identical"), (12, 0, "unchecked"), (0, 12, "different")],
    ids=["a second pass", "a cache that the cut may flatter", "no call at all"],
)
def test_an_edit_may_save_calls_that_only_repeat_others(calls, repeated, verdict):
    def calling(count, **more):
        return run(counts={"updates by SGD": 12, "calls of Net in train mode": count}, **more)

    assert compare(calling(24, repeated_calls=repeated), [], calling(calls)).verdict == verdict
