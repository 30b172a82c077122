"""The two kinds of target. Nothing else asks which one a workload is: see `measure.target`."""

from corewise.measure.target import Target
from corewise.records.work import Work
from corewise.targets.command import CommandTarget
from corewise.targets.function import FunctionTarget


def target_of(work: Work) -> Target:
    if work.command is not None:
        return CommandTarget(work, work.command)
    return FunctionTarget(work, str(work.use))
