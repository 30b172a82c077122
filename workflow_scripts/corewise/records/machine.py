"""The machine that a round ran on."""

from __future__ import annotations

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Core:
    cpus: list[int]
    """Its hardware threads, as far as we may use them."""
    node: int = 0
    speed: int = 0
    """Higher for performance cores than for efficiency cores."""


@dataclass(frozen=True)
class Machine:
    model: str
    online_cpus: int
    cpus: int
    """The CPUs that the affinity mask allows."""
    physical_cores: int
    """The physical cores that those CPUs belong to."""
    quota: float | None = None
    """The cgroup's limit, in cores."""
    nodes: int = 1
    memory_mb: float = 0.0
    kernel: str = ""
    fast_bfloat16: bool = False
    allocators: dict[str, str] = field(default_factory=dict)

    @property
    def usable(self) -> float:
        return min(self.cpus, self.quota or math.inf)

    @property
    def usable_physical(self) -> float:
        return min(self.physical_cores, self.usable)

    @property
    def whole_cores(self) -> int:
        """The physical cores that may be used in full."""
        return max(1, int(self.usable_physical))

    @property
    def label(self) -> str:
        return f"{self.model}, {self.usable:g} {'core' if self.usable == 1 else 'cores'}"


@dataclass(frozen=True)
class Host:
    machine: Machine
    cores: list[Core]
