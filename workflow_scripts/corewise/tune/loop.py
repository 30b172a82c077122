"""The search, from the matrix's rounds to a proven change.

It depends on the rounds alone, so a second run asks for the same cells and finds them stored.
"""

from corewise.analyse.steadiness import Steadiness
from corewise.analyse.whole_job import WholeJob
from corewise.tune import comparing, endurance, proposals, rehearsals, steps
from corewise.tune.bench import Bench
from corewise.tune.finalists import finalists
from corewise.tune.space import EXPORT, MEND
from corewise.tune.steps import Race, Trials

MAP = "map"


def search(bench: Bench) -> None:
    work = bench.work
    while bench.measure("compare", comparing.next_orders(bench.study)):
        pass
    if work.goal.tune or (work.only_inspects and not work.is_compared):
        bench.measure(MAP, rehearsals.the_original(bench.study))
    if bench.study.default is None or bench.study.uses_gpu or Steadiness(bench.study).idle_runs:
        return
    if work.auto_rounds:
        bench.repeat("narrow", steps.narrow_matrix)
    # One round gives no interval, so it can neither confirm a cause nor prove a gain.
    has_intervals = work.rounds > 1
    if has_intervals:
        bench.take("probe", steps.probe)
    if work.goal.tune:
        _try_changes(bench)
    if has_intervals:
        if finalists(bench.study):
            bench.measure(MAP, rehearsals.the_original(bench.study))
        _prove(bench)
        bench.repeat("rehearse", rehearsals.of_the_winner)
        if not WholeJob(bench.study).is_mapped:
            _run_long(bench)


def _try_changes(bench: Bench) -> None:
    """Each step may spend a share of the time that is left, which leaves room for the next."""
    if bench.work.profile.sites:
        bench.take(MEND, Trials(proposals.mends, share=0.4, at_least_one=True))
    bench.take(EXPORT, Trials(proposals.exports, share=0.6, is_owed=True))
    bench.take("singles", Trials(proposals.likely_singles, share=0.6, at_least_one=True))
    bench.take("combine", Trials(proposals.combinations, share=0.65))
    bench.take("refine", Trials(proposals.neighbours, share=0.45, spares_race=True))
    bench.take("rest", Trials(proposals.singles, share=0.7, spares_race=True))
    bench.take("race", Race(proposals.racers))
    bench.take("costly", Trials(proposals.costly_changes, share=0.85))
    bench.take("other work", Trials(proposals.other_work, share=0.3))


def _prove(bench: Bench) -> None:
    """The best of many trials is partly luck, so the gain comes from new rounds against today."""
    bench.take("confirm", steps.confirm)
    if bench.work.goal.tune:
        bench.repeat("fill", steps.fill_finals)
    if bench.work.has_margin:
        bench.repeat("settle", steps.narrow_finals)


def _run_long(bench: Bench) -> None:
    """For work with no last line to reach: a gain from short turns must hold with no rest too."""
    bench.take("endure", endurance.first_look)
    bench.take("endure again", endurance.second_look)
    bench.take("cycles", endurance.whole_cycles)
    if bench.work.has_margin:
        bench.repeat("settle cycles", endurance.narrow_cycles)
    bench.take("epoch", endurance.whole_epoch)
