"""What each stage tells the progress line: the work ahead, and the best so far."""

from dataclasses import dataclass


@dataclass
class Outlook:
    jobs: int = 0
    """The stage's timing jobs."""
    stage_s: float = 0.0
    later_s: float = 0.0
    best: str = ""


class TimeLeft:
    """Corrects a stage's estimate by the pace of its jobs, and never lets the share done fall."""

    def __init__(self, outlook: Outlook, now: float) -> None:
        self.began, self.share_done = now, 0.0
        self.begin_stage(outlook, now)

    def begin_stage(self, outlook: Outlook, now: float) -> None:
        self.outlook, self.stage_began, self.jobs_done = outlook, now, 0
        self._update(now)

    def end_job(self, now: float) -> None:
        self.jobs_done = min(self.jobs_done + 1, self.outlook.jobs)
        self._update(now)

    def _update(self, now: float) -> None:
        outlook = self.outlook
        done = self.jobs_done / outlook.jobs if outlook.jobs else 1.0
        # The more of the stage has run, the more its own pace counts, and the less the estimate.
        stage_s = (now - self.stage_began) + (1 - done) * outlook.stage_s
        self.left_s = (1 - done) * stage_s + outlook.later_s
        elapsed_s = now - self.began
        self.share_done = max(self.share_done, elapsed_s / (elapsed_s + self.left_s or 1))
