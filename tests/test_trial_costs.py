"""A trial counts what the user's first run would pay, though it may find that done already."""

from dataclasses import replace

import pytest

from corewise.analyse.whole_job import WholeJob
from corewise.records.exports import ExportUse
from corewise.records.rehearsal import JobPart, Rehearsal
from made_up import cell, outcome, study


def lasting(side, seconds, **more):
    job = Rehearsal(parts=[JobPart("loop", "inference", "a.py:1", 100, seconds)])
    return replace(side, rehearsal=job, **more)


def trial(runtime, is_new):
    """It takes 10 s where the original takes 40 s, and its export took 10 s."""
    found = outcome(cell("default", runtime=runtime), 4, "screen", count=1)
    [one] = found.rounds
    exports = [ExportUse(runtime, "Net", "", file="net.onnx", is_new=is_new, export_s=10)]
    sides = {"baseline": lasting(one.baseline, 40), "cell": lasting(one.cell, 10, exports=exports)}
    return replace(found, rounds=[replace(one, **sides)])


def test_a_runtime_that_finds_the_export_is_charged_for_it():
    first, second = trial("onnxruntime", is_new=True), trial("openvino", is_new=False)
    job = WholeJob(study(second, first))
    assert job.trial_gain(first).value == pytest.approx(first.ratio.value)
    assert job.trial_gain(second).value == pytest.approx(second.ratio.value / 2)
