"""The search, from the matrix's rounds to a proven change.

It depends on the rounds alone, so a second run asks for the same cells and finds them stored.
"""

from corewise.analyse.steadiness import Steadiness
from corewise.analyse.whole_job import WholeJob
from corewise.records.orders import Order
from corewise.tune import comparing, endurance, proof, proposals, steps
from corewise.tune.bench import Bench
from corewise.tune.finalists import finalists
from corewise.tune.proof import MAP
from corewise.tune.script import ScriptSearch
from corewise.tune.space import EXPORT
from corewise.tune.steps import Race, Trials


def search(bench: Bench) -> None:
    work = bench.work
    if work.against:
        _compare(bench)
    if work.goal.tune or (work.only_inspects and not work.is_compared):
        bench.measure(MAP, proof.the_map(bench.study))
    if bench.study.default is None or bench.study.uses_gpu or Steadiness(bench.study).idle_runs:
        return
    if work.auto_rounds:
        bench.repeat("narrow", steps.narrow_matrix)
    if work.goal.tune and WholeJob(bench.study).is_mapped:
        ScriptSearch(bench).run()
        return
    # One round gives no interval, so it can neither confirm a cause nor prove a gain.
    has_intervals = work.rounds > 1
    if has_intervals:
        bench.take("probe", steps.probe)
    if work.goal.tune:
        _try_changes(bench)
    if has_intervals and (cells := finalists(bench.study)):
        bench.measure(MAP, proof.the_map(bench.study))
        if WholeJob(bench.study).is_mapped:
            proof.prove(bench, cells)
            return
    if has_intervals:
        _prove(bench)
        _run_long(bench)


def _compare(bench: Bench) -> None:
    """A script's results are compared to its last line; with `prove`, so is its time."""
    work = bench.work
    if work.proves or (work.finds_steps and bench.study.compared and bench.study.compared.ok):
        bench.measure(MAP, proof.the_map(bench.study, "map other"))
    other = bench.study.rehearsal_of("map other")
    if other and not other.failure:
        proof.final_rounds(bench, [work.default], "prove")
    elif work.proves:  # nothing can vouch for its results, but whole runs still have a time
        bench.measure("compare", [Order(work.default, "compare", work.rounds)])
    while bench.measure("compare", comparing.next_orders(bench.study)):
        pass


def _try_changes(bench: Bench) -> None:
    """Each step may spend a share of the time that is left, which leaves room for the next."""
    bench.take(EXPORT, Trials(proposals.exports, share=0.6, is_owed=True))
    bench.take("singles", Trials(proposals.singles, share=0.6, at_least_one=True))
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
