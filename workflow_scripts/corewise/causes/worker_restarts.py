"""Its loader starts new workers for each epoch."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    MAIN_WASTE,
    Evidence,
    Suspicion,
    Wording,
    waste,
)
from corewise.records import phrases
from corewise.records.inspection import LoaderUse

SYMPTOMS = ("data_loading", "waiting", "oversubscribed", "gil", "allocator")


@dataclass(frozen=True)
class Restarts(Evidence):
    loader: LoaderUse
    share: float
    against_keeping_them: str = ""

    def wording(self) -> Wording:
        loader = self.loader
        share = f"{self.share:.0%} of the time"
        if loader.starts < 2:
            share = f"which going by the loader's length will be {share}"
        remedy = "Give the DataLoader `persistent_workers=True`"
        if loader.times_made > 1:
            remedy = "Make the DataLoader once, before the loop, with `persistent_workers=True`"
        remedy += "; they then keep their first copy of the dataset."
        if self.against_keeping_them:
            remedy = f"Use longer epochs or fewer workers, since {self.against_keeping_them}."
        return Wording(
            "Its loader starts new workers for every epoch.",
            f"Starting {phrases.count(loader.workers, 'worker')} takes "
            f"{phrases.duration(loader.start_s)} each time, {share}.",
            remedy,
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    loaders = [
        (loader.start_s / loader.epoch_s, loader)
        for loader in time.sightings.loaders
        if loader.workers and loader.epoch_s and (loader.starts > 1 or time.mention("epochs"))
        if not loader.is_persistent or loader.times_made > 1
    ]
    if not loaders:
        return None
    _, loader = max(loaders, key=lambda pair: pair[0])
    share = min(1.0, sum(share for share, _ in loaders))
    evidence = Restarts(
        loader, share, facts.loader.against_persistent_workers if facts.loader else ""
    )
    waiting = time.whole.phase("data")
    is_why_it_waits = share >= MAIN_WASTE or 2 * share >= waiting.share
    place = time.line_or_option(loader.made, "loader workers")
    return waste(evidence, share, place, waiting, SYMPTOMS if is_why_it_waits else ())
