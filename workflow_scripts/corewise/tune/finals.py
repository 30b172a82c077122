"""The final rounds: new interpreters against today's run, until the gain is known."""

from collections.abc import Sequence
from dataclasses import replace

from corewise.analyse import ranking, steadiness
from corewise.analyse.effort import equals_today, needs_code
from corewise.analyse.intervals import Estimate
from corewise.analyse.objections import lossy_parts, objection
from corewise.analyse.ranking import WORTH_A_CHANGE, Candidate, score
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import CLOSE_SHARE, NARROW
from corewise.analyse.verdicts import UNDECIDED, margin_of, verdict
from corewise.analyse.whole_job import WholeJob
from corewise.changes import each_of, is_lossy
from corewise.config.cells import copies_in_memory, make_cell
from corewise.records.cells import Cell
from corewise.records.orders import LEAST_USEFUL_ROUNDS, LOOKS, Order
from corewise.records.work import Work
from corewise.rehearse import same_results
from corewise.tune import looks, rehearsals
from corewise.tune.bench import Bench
from corewise.tune.costs import MOST_UNBUDGETED_S, may_be_unsteady

# Rather than get no gain at all, a user will wait this much longer than the budget.
MOST_OVERRUN_S = 120.0
# On a quiet machine, a gain that looks this large in several rounds is seldom noise.
WORTH_AN_OVERRUN = 1.2
# An edit that seems to gain nothing gets this long. Asking again adds rounds.
MOST_FOR_NO_GAIN_S = 30.0
WITH_WORKERS = ("threads_per_worker", "persistent_workers")


def prove(bench: Bench, cells: Sequence[Cell], kept_back_s: float = 0.0) -> bool:
    """Whether a gain is proven. `kept_back_s` of the budget is not spent on narrowing one."""
    if not cells:
        return False
    is_mapped = WholeJob(bench.study).is_mapped
    if is_mapped and (orders := rehearsals.first_round(bench, cells, "confirm")):
        first = take_rounds(bench, orders, kept_back_s)
        if not (WholeJob(bench.study).agrees(first) or is_second_answer(first, bench.study)):
            return prove(bench, _best_part(bench, first), kept_back_s)
    elif not is_mapped:
        has_looks = bench.work.has_margin or bench.work.goal.tune
        take_rounds(bench, [Order(cell, "confirm", 1, has_looks=has_looks) for cell in cells])
        _run_long(bench)
    return bool(ranking.proven(bench.study))


def take_rounds(bench: Bench, orders: Sequence[Order], kept_back_s: float = 0.0) -> Outcome:
    """Returns the one in front. Those whose gain will not be stated stop after a few rounds."""
    bench.measure(orders)
    least = bench.rounds_to_reach(orders[0]) if orders[0].stage == "prove" else 0
    while True:
        outcomes = bench.outcomes_of(orders)
        first = _in_front(bench.study, outcomes)
        enough = max(LOOKS[0], _least_rounds(bench.work))
        stated = (first.order, _by_variables_alone(bench.study, outcomes, first).order)
        ran = [one for one in outcomes if one.ok]
        going = [one for one in ran if one.order in stated or len(one.rounds) < enough]
        is_asked_again = first.ok and len(first.rounds) < least
        round_s = looks.round_seconds(going)
        if not (is_asked_again or _needs_a_round(bench, first, round_s, kept_back_s)):
            return first
        bench.measure([bench.next_round(one.order) for one in going])


def is_second_answer(final: Outcome, study: Study) -> bool:
    """Whether it alters the results by design, and the user has not allowed that."""
    return bool(final.order.cuts and lossy_parts(final.cell).difference(study.work.goal.allow))


def _in_front(study: Study, outcomes: Sequence[Outcome]) -> Outcome:
    """Of rehearsed cells it is the first, whose results the next rounds may have to settle."""
    most = max(len(one.rounds) for one in outcomes)
    going = [one for one in outcomes if one.ok and len(one.rounds) == most and not one.order.cuts]
    usable = [Candidate.of(one, study.work) for one in going if not objection(one, study.target)]
    first = ranking.leader(usable, study.work)
    return first.outcome if first and first.outcome else outcomes[0]


def _by_variables_alone(study: Study, outcomes: Sequence[Outcome], first: Outcome) -> Outcome:
    """The answer for a user who will not edit code. Two gains agree only if they share rounds."""
    ahead = [one for one in outcomes if one.ok and one.ratio.above(1) and not one.order.cuts]
    plain = [one for one in ahead if not needs_code(study.target, one.cell, one)]
    return _in_front(study, plain) if plain else first


def _least_rounds(work: Work) -> int:
    return LEAST_USEFUL_ROUNDS if work.goal.tune or work.proves else work.rounds


def _needs_a_round(bench: Bench, outcome: Outcome, round_s: float, kept_back_s: float) -> bool:
    """`round_s` includes the finalists that would go along."""
    work, count, job = bench.work, len(outcome.rounds), WholeJob(bench.study)
    is_verdict = outcome.order.stage == "prove"
    if not outcome.ok:
        return False
    found = job.results(outcome)
    differs = found is not None and not (job.agrees(outcome) or is_lossy(outcome.cell.settings))
    if differs and found and not found.is_final and count <= same_results.MOST_NUDGES:
        return True
    is_comparing = is_verdict and not work.proves
    gives_a_figure = outcome is bench.study.compared if is_comparing else not differs
    if not gives_a_figure:
        return False
    gain = score(outcome, work)
    seems_useless = gain.value < WORTH_A_CHANGE and outcome.elapsed_s > MOST_FOR_NO_GAIN_S
    if is_verdict and work.proves and seems_useless:
        return False
    if count < (_least_rounds(work) if work.auto_rounds or work.goal.tune else work.rounds):
        return True
    if count >= LOOKS[-1] or not (work.has_margin or work.goal.tune):
        return False
    if is_verdict:
        has_time = outcome.elapsed_s + round_s <= MOST_UNBUDGETED_S
        return has_time and verdict(gain, margin_of(work)) == UNDECIDED
    if work.goal.tune:  # no answer at all is worse than a late one
        has_time = round_s <= _time_left_s(bench, outcome, kept_back_s)
    else:
        spent_s = sum(one.elapsed_s for one in bench.study.stage(outcome.order.stage))
        has_time = looks.can_afford(count + 1, spent_s + round_s)
    return has_time and not is_settled(gain, work)


def _time_left_s(bench: Bench, outcome: Outcome, kept_back_s: float) -> float:
    """Noise, and other programs above all, must not cost a likely gain."""
    gain, left_s = score(outcome, bench.work), bench.budget.left_s
    if gain.above(1):
        return left_s - kept_back_s
    least = WORTH_A_CHANGE if outcome.is_disturbed else WORTH_AN_OVERRUN
    return left_s + MOST_OVERRUN_S if gain.value >= least else left_s


def is_settled(gain: Estimate, work: Work) -> bool:
    """Whether there is nothing to gain, or the gain is proven and known well enough."""
    seems_nil = CLOSE_SHARE * gain.value < 1 and gain.below(NARROW[1])
    return seems_nil or (gain.above(1) and gain.is_within(looks.margin_for(work, gain)))


def _best_part(bench: Bench, final: Outcome) -> list[Cell]:
    """Of a cell that failed or differs: the fastest with less in it that agrees, if any."""
    rests = [one for one in _with_less(final.cell) if not equals_today(bench.study, one)]
    orders = [replace(final.order, cell=one, stage="screen", rounds=1) for one in rests]
    side_s = max(final.elapsed_s / len(final.rounds), bench.budget.final_round_s([final.cell])) / 2
    left_s = bench.budget.left_s + MOST_OVERRUN_S - 2 * LEAST_USEFUL_ROUNDS * side_s
    orders = orders[: max(0, int(left_s / side_s) - 1)]
    bench.measure(orders)
    sound = list(filter(WholeJob(bench.study).agrees, bench.outcomes_of(orders)))
    return [one.cell for one in sorted(sound, key=lambda one: one.ratio.value)[-1:]]


def _with_less(cell: Cell) -> list[Cell]:
    """Without one change to the code at a time; without its variables; and with only those."""
    settings, way = cell.settings, (cell.python, cell.mode, cell.threads)
    variables = {one.name: value for one, value in each_of(settings) if one.from_outside}
    found = [
        make_cell(*way, **{name: one for name, one in settings.items() if name != left_out})
        for left_out in sorted(settings.keys() - variables.keys())
    ]
    found.append(make_cell(*way, **{n: one for n, one in settings.items() if n not in variables}))
    for kept in (settings, variables):
        as_today = {name: one for name, one in kept.items() if name not in WITH_WORKERS}
        found.append(make_cell(cell.python, "default", **as_today))
    return [one for one in dict.fromkeys(found) if one != cell]


def _run_long(bench: Bench) -> None:
    """A function has no last line to reach, so its winner runs for some seconds with no rest.

    If the gain is then another, it is taken from rounds in which both sides do just those steps.
    """
    winner = ranking.winner(ranking.proven(bench.study), bench.work)
    if winner is None or not may_be_unsteady(bench.target):
        return
    bench.measure([Order(winner.cell, "endurance", 1)])
    long = steadiness.long_round(bench.study, winner)
    if long is None or not steadiness.disagrees(long, winner):
        return
    own, baseline = long.own.records[0], long.baseline.records[0]
    copies = 1 if winner.cell.mode == "ddp" else copies_in_memory(winner.cell, bench.work.today)
    steps = max(1, own.total_steps // copies)
    today_s = steps * baseline.items_per_step / baseline.items_per_s
    allowed_s = MOST_OVERRUN_S + (bench.budget.left_s if bench.work.goal.tune else 0)
    if _least_rounds(bench.work) * (own.wall_s + today_s) <= allowed_s:
        take_rounds(bench, [replace(winner.order, rounds=1, cycle_steps=steps)])
