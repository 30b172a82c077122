"""How a runtime has answered one model's calls."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ExportUse:
    runtime: str
    model: str
    refusal: str
    """Why the whole model is not exported; empty if it is."""
    file: str = ""
    """In the folder of exports. It is empty if no part was exported, and so is all the rest."""
    part: str = ""
    share: float = 0.0
    """Of the model's weights."""
    inputs: list[str] = field(default_factory=list)
    is_new: bool = False
    """Whether this run made the export, and did not find it."""
    export_s: float = 0.0
    export_peak_mb: float = 0.0
    """Of the process that made the export, before it loaded the runtime; 0 if it is not known."""
    calls: int = 0
    left_to_torch: dict[str, int] = field(default_factory=dict)
    """The calls that the export did not cover, by the reason."""
    version: str = ""
    """This and the rest are read back from the runtime."""
    threads: int = 0
    spins: bool | None = None
    precision: str = ""
