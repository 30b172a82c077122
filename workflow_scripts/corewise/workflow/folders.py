"""Where everything is kept."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from corewise.records.orders import Order
from corewise.records.storage import digest

OUTPUTS = (
    *("timings.parquet", "summary.parquet", "summary.csv", "profile.parquet"),
    *("stacks.speedscope.json", "advice.json", "report.html"),
)
ORDER_ID = re.compile(r"[0-9a-f]{20}")


@dataclass(frozen=True)
class Folders:
    results: Path

    @property
    def rounds(self) -> Path:
        return self.results / "rounds"

    @property
    def index(self) -> Path:
        """Which rounds the outputs were made from."""
        return self.results / "index.json"

    @property
    def lock(self) -> Path:
        return self.results / ".corewise.lock"

    def round(self, order_id: str, number: int | str) -> Path:
        return self.rounds / order_id / f"{number}.json"

    def rounds_of(self, order: Order) -> list[Path]:
        return [self.round(order.id, number) for number in range(1, order.rounds + 1)]

    @property
    def state(self) -> Path:
        """Plans and caches. They hold the config's `env`, so they stay out of shared results."""
        return Path(".snakemake/corewise") / digest(os.path.abspath(self.results))[:10]

    @property
    def caches(self) -> Path:
        """Compiled models, exports and bytecode. Even a run with private writes writes here."""
        return self.state.absolute() / "caches"

    @property
    def surveys(self) -> Path:
        return self.state / "surveys.json"

    @property
    def revisions(self) -> Path:
        """Copies of the project at other commits."""
        return self.state / "revisions"

    def order_file(self, order_id: str) -> Path:
        """All that a timing job needs to know, written by the submitting process."""
        return self.state / "orders" / f"{order_id}.json"

    @property
    def tick(self) -> Path:
        """Its date is when the last timing job ended, and it holds Snakemake's process id."""
        return self.state / "tick"

    def plan_folder(self, plan_id: str) -> Path:
        return self.state / "plans" / plan_id

    def surveyed_round(self, name: str) -> Path:
        """The inspection that came with a workload's survey, until its job takes it over."""
        return self.state / "inspected" / f"{digest(name)}.json"

    def written_by(self, label: str) -> Path:
        """The files that a target names and was seen to write: outputs, not inputs."""
        return self.state / "written" / f"{digest(label)}.json"

    def is_job_output(self, name: str) -> bool:
        """Whether one of our rules writes this path. Other workflows may share the folder."""
        path = Path(name)
        if path.parent.parent == self.rounds:
            return bool(ORDER_ID.fullmatch(path.parent.name))
        is_output = path.parent == self.results and path.name in OUTPUTS
        return is_output or path.is_relative_to(self.state)
