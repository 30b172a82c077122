"""An output that is NaN or has another shape is never recommended, whatever `allow` says."""

import math
from dataclasses import replace

import numpy
import pytest
import torch

from corewise.analyse.objections import objection
from corewise.measure.outputs import compare
from corewise.records.rounds import UNLIKE
from corewise.records.work import Goal
from corewise.report.answer import answer_for
from corewise.targets import target_of
from corewise.worker.values import MAX_OUTPUT_VALUES, Output
from made_up import cell, outcome, study, work

LARGE = 50 * MAX_OUTPUT_VALUES
INT8 = cell("intra_op", 4, precision="int8")
ALLOWED = Goal(allow=["precision", "intra_op"])


def with_one_nan(values):
    values[-1] = math.nan
    return values


@pytest.mark.parametrize(
    ("baseline", "other"),
    [
        (torch.ones(2, 3), torch.ones(3, 2)),
        (torch.ones(LARGE), torch.ones(LARGE + 1)),
        (torch.ones(LARGE), with_one_nan(torch.ones(LARGE))),
        (numpy.ones(LARGE), with_one_nan(numpy.ones(LARGE))),
        ([1.0] * 30_000, [1.0] * 30_001),
        (1.0, math.inf),
        (1.0, None),
        (math.nan, math.nan),
    ],
    ids=["transposed", "longer", "tensor", "array", "list", "inf", "nothing", "both nan"],
)
def test_these_cannot_be_compared(baseline, other):
    assert compare([Output.of(baseline)], [Output.of(other)]) == UNLIKE


def test_these_can_or_need_not_be():
    masked = {"scores": torch.tensor([3.0, 4.0, -math.inf]), "ids": numpy.array([0]), "text": "a"}
    close = {**masked, "scores": torch.tensor([3.0, 4.5, -math.inf], dtype=torch.bfloat16)}
    assert compare([Output.of(masked)], [Output.of(close)]) == pytest.approx(0.1)
    assert compare([Output.of(None)], [Output.of("text")]) is None


def test_allow_accepts_a_large_error_but_not_that():
    def best(error):
        rounds = [outcome(INT8, 9, stage, error=error) for stage in ("matrix", "confirm")]
        return answer_for(study(outcome(cell("default"), 1.0), *rounds, goal=ALLOWED))

    assert best(0.5).best is not None
    assert best(UNLIKE).best is None and "NaN or has another shape" in best(UNLIKE).detail


def test_nor_a_loss_that_becomes_nan_after_the_first_steps():
    diverged = outcome(INT8, 9, loss=None, baseline={"loss": 1.0})
    assert "loss becomes NaN" in objection(diverged, target_of(work(goal=ALLOWED))).reason


def test_a_real_round_sees_another_shape(project):
    project.write(
        "w.py", "import numpy\ndef build(rows=2):\n    return lambda: numpy.ones((rows, 6 // rows))"
    )
    [(planned, _)] = project.plan({"use": "w.py:build"})
    assert project.measure(planned, cell("serial", params={"rows": 3})).output_error == UNLIKE


def test_steps_that_ran_at_once_may_end_in_any_order():
    def outputs(*values):
        return list(map(Output.of, values))

    assert compare(outputs(1, 2, 3, 4), outputs(2, 1, 4, 3)) == 0
    assert compare(outputs(1, 2, 3, 4), outputs(1, 1, 2, 2)) > 0.3


@pytest.mark.parametrize(
    ("way", "seen", "said"),
    [
        ("threading", {}, "same results in the first 4 steps"),
        ("threading", {"has_nan": True}, "its output holds NaN"),
        ("multiprocessing", {"keeps_state": True}, "each process repeats"),
    ],
)
def test_the_answer_says_no_more_of_the_results_than_was_checked(way, seen, said):
    final = outcome(cell(way, 2), 2.0, "confirm")
    final = replace(final, rounds=[replace(one, checked_steps=4, **seen) for one in final.rounds])
    assert answer_for(study(outcome(cell("default"), 1.0), final)).best.costs[-1].startswith(said)
