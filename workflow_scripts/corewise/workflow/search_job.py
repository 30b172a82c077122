"""The job that follows a piece of work's matrix: probes, trials, final rounds and their checks."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from corewise.analyse.study import Study
from corewise.processes.fork_servers import BorrowedForkServers, ForkServers, OwnForkServers
from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.report import answer, so_far, terminal
from corewise.system.notices import show
from corewise.targets import target_of
from corewise.tune.bench import Bench
from corewise.tune.loop import search
from corewise.workflow import store
from corewise.workflow.conclude_job import AGAIN_VARIABLE
from corewise.workflow.folders import Folders
from corewise.workflow.progress import ProgressLine
from corewise.workflow.reading import ROUND
from corewise.workflow.rounds import measure_and_store
from corewise.workflow.search_file import SearchFile

# Asking again about the same two versions adds so many rounds to their evidence.
MORE_ROUNDS = 2


def run_search(folders: Folders, snakemake: str, path: str, output: str) -> None:
    asked = SearchFile.read(Path(path))
    with contextlib.closing(OwnForkServers()) as own:
        fork_servers = BorrowedForkServers.of(int(snakemake)) or own
        runner = StoringRunner(folders, int(snakemake), asked, fork_servers)
        bench = Bench(target_of(asked.work), runner, asked.matrix)
        search(bench)
    asked.note_progress(bench.orders)
    store.write_text(Path(output), "")


@dataclass
class StoringRunner:
    folders: Folders
    snakemake: int
    asked: SearchFile
    fork_servers: ForkServers
    line: ProgressLine = field(init=False)
    has_said_why: bool = False
    measured: set[str] = field(default_factory=set)
    """The ids of the orders that have had a round in this job."""

    def __post_init__(self) -> None:
        self.line = ProgressLine(self.asked.began_at, self.asked.is_silent)

    def group(self, orders: Sequence[Order], allowed_s: float) -> list[Round]:
        work = self.asked.work
        paths = {one: self.folders.round(one.id, one.rounds) for one in orders}
        if new := [one for one in orders if self._is_stale(one) or not paths[one].exists()]:
            for order in new:
                store.write_order_file(self.folders, work, order)
                self.measured.add(order.id)
            measure_and_store(self.folders, self.snakemake, work, new, self.fork_servers, allowed_s)
        return [ROUND.validate_json(store.round_body(path)) for path in paths.values()]

    def rounds_to_reach(self, order: Order) -> int:
        stored = len(list(self.folders.round(order.id, 1).parent.glob("[0-9]*.json")))
        is_asked_again = os.environ.get(AGAIN_VARIABLE) and order.id not in self.measured
        return stored + MORE_ROUNDS if is_asked_again else 0

    def announce(self, study: Study, done: Sequence[Order], coming: Sequence[Order]) -> None:
        self.asked.note_progress(done)
        is_tuning = study.work.goal.tune and study.default and not coming[0].is_map
        if is_tuning and not self.has_said_why:
            # A tuner takes minutes, and its user need not wait for them to learn the cause.
            show(terminal.before_tuning([answer.first_answer(study)]))
            self.has_said_why = True
        left_s = so_far.seconds_left(study, coming) + self.asked.later_s
        self.line.draw(left_s, so_far.best([study]))

    def _is_stale(self, order: Order) -> bool:
        """With --forceall, the matrix's own jobs have measured their rounds again already."""
        is_of_matrix = any(
            order.id == one.id and order.rounds <= one.rounds for one in self.asked.matrix
        )
        return self.asked.is_forced and not is_of_matrix
