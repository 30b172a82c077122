"""The process of a `use:` workload: the job that users are handed, served by worker/server.py."""

import json
import os
from dataclasses import asdict, replace

from corewise.config.variables import lifts_binding
from corewise.measure.outputs import FirstResults
from corewise.measure.process import Process
from corewise.measure.program import WORKER, Program
from corewise.processes.log import Log
from corewise.processes.tree import Ending
from corewise.records.cells import Cell, Layout
from corewise.records.errors import CellError
from corewise.records.exports import ExportUse
from corewise.records.modes import MODES
from corewise.records.rounds import ReadBack, SideRecord
from corewise.records.spec import Setup, Spec
from corewise.records.work import Profile, Work
from corewise.worker.refusals import describe_exit
from corewise.worker.values import COMPARED_STEPS, Output

# Slower steps are compared only twice, which is what a race takes.
SLOW_STEP_S = 0.25
LEAST_COMPARED_STEPS = 2


class FunctionProcess(Process):
    def __init__(self, program: Program, log: Log, request: str = "start") -> None:
        super().__init__(program, log)
        self.start([program.executable, str(WORKER / "main.py"), self.door.address], program.env)
        self.ask(request, **asdict(make_spec(program)))

    def on_end(self, ending: Ending) -> None:
        raise CellError(f"the workload {describe_exit(ending.code)}", self.program.side)

    def when_warm(self, timeout: float) -> None:
        """A setting that does not hold fails here, before it has done harm in many steps."""
        self.read_back(timeout)
        self.seen = self.report

    def completed(self, timed: SideRecord, timeout: float) -> SideRecord:
        if self.seen["exports"]:  # the timed calls may have gone to torch
            self.when_warm(timeout)
        return replace(
            timed,
            read_back=ReadBack(**self.seen["read_back"]),
            exports=[ExportUse(**use) for use in self.seen["exports"]],
            loader_workers=self.first_report["loader_workers"],
            unsharded=self.first_report["unsharded"],
            score=self.first_report["score"],
        )

    @property
    def first_results(self) -> FirstResults:
        return FirstResults([Output(**output) for output in self.first_report["outputs"]])


def make_setup(work: Work, cell: Cell, layout: Layout, masks: list[list[int]] | None) -> Setup:
    return Setup(
        use=os.path.expanduser(str(work.use)),
        params=json.loads(work.params) | layout.params,
        workers=layout.workers,
        native_threads=layout.native_threads,
        loader_workers=layout.loader_workers,
        masks=masks,
        preload=work.interpreters[cell.python].profile.shared_imports,
        as_today=layout.as_today,
        start_method=layout.start_method,
    )


def mask_count(layout: Layout) -> int:
    return layout.workers + (layout.loader_workers or 0)


def make_spec(program: Program) -> Spec:
    work, layout, masks = program.work, program.layout, program.pinned
    if masks is None and lifts_binding(layout, program.env):
        masks = [sorted(os.sched_getaffinity(0))] * mask_count(layout)
    return Spec(
        **vars(make_setup(work, program.cell, layout, masks)),
        engine=MODES[layout.mode].engine,
        settings=layout.settings,
        heap_seed=program.heap_seed,
        checked_steps=COMPARED_STEPS if program.scores else _checked_steps(work.profile),
        scores=program.scores,
        is_forked=program.fork_server is not None,
    )


def _checked_steps(profile: Profile) -> int:
    """A survey, which has no profile yet, takes one."""
    if profile.shape is None:
        return 1
    return COMPARED_STEPS if profile.step_s < SLOW_STEP_S else LEAST_COMPARED_STEPS
