"""Its loader starts new workers for each epoch."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    MAIN_WASTE,
    Evidence,
    Suspicion,
    waste,
)
from corewise.records.inspection import LoaderUse

SYMPTOMS = ("data_loading", "waiting", "oversubscribed", "gil", "allocator")


@dataclass(frozen=True)
class Restarts(Evidence):
    loader: LoaderUse
    share: float
    against_keeping_them: str = ""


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
