"""The time that a run has left while its matrix is being measured."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outlook:
    jobs: int = 0
    matrix_s: float = 0.0
    later_s: float = 0.0

    def left_s(self, jobs_done: int, elapsed_s: float) -> float:
        """The more of the matrix has run, the more its pace counts, and the less the estimate."""
        to_do = max(0.0, 1 - jobs_done / self.jobs) if self.jobs else 0.0
        return to_do * (elapsed_s + to_do * self.matrix_s) + self.later_s
