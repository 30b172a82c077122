"""What a search job is to do, and beside it, the orders that the job has measured so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from corewise.records.orders import Order, Plan, PlannedWork
from corewise.records.work import Work
from corewise.workflow import plan_file, store


@dataclass(frozen=True)
class SearchFile:
    path: Path
    work: Work
    matrix: list[Order]
    is_forced: bool
    """Whether stored rounds are measured again."""
    is_silent: bool
    began_at: float
    """When the whole run began, by the wall clock."""
    later_s: float
    """An estimate of what follows this job."""

    def write(self) -> None:
        """Privately, since a piece of work holds the config's `env`."""
        more = {name: getattr(self, name) for name in ("is_forced", "is_silent", "began_at")}
        plan = [PlannedWork(self.work, self.matrix)]
        data = plan_file.to_json(plan, search={**more, "later_s": self.later_s})
        store.write_json(self.path, data, private=True)

    @classmethod
    def read(cls, path: Path) -> "SearchFile":
        [(work, matrix)] = plan_file.read(path)
        return cls(path, work, matrix, **store.read_json(path)["search"])

    def note_progress(self, orders: Sequence[Order]) -> None:
        plan = [PlannedWork(self.work, list(orders))]
        store.write_json(_progress(self.path), plan_file.to_json(plan), private=True)


def path_of(plan_folder: Path, index: int | str) -> Path:
    """`index` is the place of the piece of work in the plan."""
    return plan_folder / f"search-{index}.json"


def plan_so_far(plan_folder: Path) -> Plan:
    """Each piece of work with its matrix, and with all that its search has added."""
    count = len(list(plan_folder.glob("search-*.json")))
    paths = (path_of(plan_folder, index) for index in range(count))
    latest = (_progress(path) if _progress(path).exists() else path for path in paths)
    return [planned for path in latest for planned in plan_file.read(path)]


def _progress(path: Path) -> Path:
    return path.with_suffix(".progress")
