"""Whether a script's training is still to come, as behind `if step > learning_starts`.

A loop that is cut before then would stand for a job that never trains.
"""

from __future__ import annotations

from collections import Counter


class LateTraining:
    def __init__(self) -> None:
        self.has_optimizer = self.has_begun = False
        self.sightings: Counter[str] = Counter()
        self.turns_at: dict[str, int] = {}
        """By a comparison's site, the sighting at which its result will turn."""

    def see(self, site: str, iterations_left: int | None) -> None:
        """A comparison is made. Its result turns in so many iterations, if that is known."""
        self.sightings[site] += 1
        if iterations_left is not None:
            self.turns_at[site] = self.sightings[site] + iterations_left

    @property
    def is_awaited(self) -> bool:
        """For twice as long as a comparison takes to turn, since not every step then trains."""
        if self.has_begun or not self.has_optimizer:
            return False
        return any(self.sightings[site] < 2 * at for site, at in self.turns_at.items())
