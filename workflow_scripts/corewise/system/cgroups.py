"""A process's CPU quota, throttling and memory limit: cgroup v1 and v2, parents included."""

import math
from collections.abc import Iterator
from pathlib import Path


def read_text(path: Path | str) -> str:
    """Empty if the file is gone or closed to us, which under /proc is an everyday event."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="replace").strip()
    except OSError:
        return ""


def _table(path: Path) -> dict[str, int]:
    return {line.split()[0]: int(line.split()[1]) for line in read_text(path).splitlines()}


class Cgroups:
    def __init__(self, pid: int | None = None, root: Path = Path("/")) -> None:
        self.root = root
        self.memberships = [
            line.split(":", 2)
            for line in read_text(root / f"proc/{pid or 'self'}/cgroup").splitlines()
        ]
        self.mounts = [
            line.split() for line in read_text(root / "proc/self/mountinfo").splitlines()
        ]
        self.limits = [
            (limit[0] / limit[1], limit[1] / 1e6, folder)
            for folder in self._folders("cpu")
            if (limit := self._cpu_limit(folder))
        ]

    def quota(self) -> float | None:
        """In cores: the tightest limit on the way to the root."""
        return min((cores for cores, _, _ in self.limits), default=None)

    def throttled_s(self) -> float | None:
        """The length of all periods so far that ended throttled; None if that is hidden."""
        total_s = 0.0
        for _, period_s, folder in self.limits:
            periods = _table(folder / "cpu.stat").get("nr_throttled")
            if periods is None:
                return None
            total_s += periods * period_s
        return total_s

    def memory_limit_mb(self) -> float:
        return min((limit for limit, _ in self._memory_mb()), default=math.inf)

    def free_memory_mb(self) -> float:
        return min((limit - used for limit, used in self._memory_mb()), default=math.inf)

    def _memory_mb(self) -> Iterator[tuple[float, float]]:
        """Each limit on the way to the root, and how much of it cannot be taken back."""
        for folder in self._folders("memory"):
            for limit_file, usage_file, cache in (
                ("memory.max", "memory.current", "inactive_file"),
                ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
            ):
                if (limit := read_text(folder / limit_file)).isdigit():
                    used = int(read_text(folder / usage_file) or 0)
                    reclaimable = _table(folder / "memory.stat").get(cache, 0)
                    yield int(limit) / 2**20, (used - reclaimable) / 2**20

    def _folders(self, controller: str) -> list[Path]:
        folders = []
        for mount in self.mounts:
            kind, options = mount[-3], mount[-1].split(",")
            for _, controllers, path in self.memberships:
                in_v1 = controller in options and controller in controllers.split(",")
                if (kind == "cgroup" and in_v1) or (kind == "cgroup2" and not controllers):
                    # In a container the mount shows only the part of the tree below mount[3].
                    inside = Path(path).is_relative_to(mount[3]) and ".." not in path
                    below = Path(path).relative_to(mount[3]) if inside else Path()
                    top = self.root / mount[4].lstrip("/")
                    folders += [top / part for part in (below, *below.parents)]
        return folders

    @staticmethod
    def _cpu_limit(folder: Path) -> tuple[int, int] | None:
        limit = read_text(folder / "cpu.max").split() or [
            read_text(folder / "cpu.cfs_quota_us"),
            read_text(folder / "cpu.cfs_period_us"),
        ]
        return (int(limit[0]), int(limit[1])) if limit[0].isdigit() else None
