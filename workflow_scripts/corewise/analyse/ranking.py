"""Which cells may be recommended, which lead, and which go on to be confirmed."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from corewise.analyse.causes.suspicion import WORTHWHILE
from corewise.analyse.fix import Fix, needs_code
from corewise.analyse.intervals import Estimate
from corewise.analyse.study import Outcome, Side, Study
from corewise.measure.records import UNLIKE, SideRecord
from corewise.plan.cells import Cell, Work, layout
from corewise.plan.modes import MODES
from corewise.plan.settings import SETTINGS

TOLERANCE = 1e-3
# Closer than this is a tie however sure we are. To spare the user another mode, interpreter or
# compiler, so is NOISY_TIE if the rounds cannot part them; one more setting is no such burden.
TIE = 0.97
NOISY_TIE = 0.93
# Short turns understate processes by up to 14%, so one this close gets long turns too.
PROCESS_MARGIN = 0.85
# What another thread count gains can swing by this much from one minute to the next.
THREADS_MARGIN = 0.85
WORTH_A_CHANGE = 1.05
LOSS_MARGIN = 1.05


@dataclass(frozen=True)
class Candidate:
    cell: Cell
    score: Estimate
    outcome: Outcome | None = None


def score(outcome: Outcome, work: Work) -> Estimate:
    return outcome.latency_ratio if work.goal.goal == "latency" else outcome.ratio


def loss_curve(side: SideRecord) -> list[tuple[float, float]]:
    """Loss against seconds of training; untimed steps count at the timed rate."""
    step_s = side.wall_s / sum(turn.steps for turn in side.turns)
    return [(t.trained_steps * step_s, t.loss) for t in side.turns if t.loss is not None]


def losses_in_equal_time(outcome: Outcome) -> tuple[float, float] | None:
    """The cell's loss and its baseline's, over the second half of the time that both trained."""
    found = []
    for sides in zip(outcome.own.records, outcome.baseline.records, strict=True):
        curves = [loss_curve(side) for side in sides]
        if not all(curves):
            return (float("inf"), curves[1][-1][1]) if curves[1] else None  # it diverged
        end_s = min(curve[-1][0] for curve in curves)
        late = [[loss for at, loss in c if end_s / 2 <= at <= end_s] or [c[0][1]] for c in curves]
        found.append([statistics.fmean(losses) for losses in late])
    return statistics.fmean(own for own, _ in found), statistics.fmean(base for _, base in found)


def _lost_its_loss(side: Side) -> bool:
    """A turn of training has no loss only if that was not a finite number."""
    return any(turn.loss is None for record in side.records for turn in record.turns)


def objection(outcome: Outcome, work: Work) -> str | None:
    """Why a cell that ran may not be recommended."""
    cell, goal, own = outcome.cell, work.goal, outcome.own
    if work.command is not None and MODES[cell.mode].counts == "workers":
        return "copies of a command repeat its work"
    if any(record.unsharded for record in own.records):
        return "its workers all read the same data"
    if (outcome.output_error or 0) >= UNLIKE:
        return "its output is NaN or has another shape, which `allow` cannot accept"
    if _lost_its_loss(outcome.own) and not _lost_its_loss(outcome.baseline):
        return "its loss becomes NaN or infinite, which `allow` cannot accept"
    lossy = {name for name in cell.options if SETTINGS[name].changes_results}
    lossy |= {cell.mode} if MODES[cell.mode].changes_results else set()
    error = outcome.output_error
    differs = error is not None and error > TOLERANCE
    if lossy - set(goal.allow) or (differs and not {cell.mode, *cell.options} & set(goal.allow)):
        names = ", ".join(sorted(lossy - set(goal.allow)) or [cell.mode])
        by = "" if error is None else f" by {error:.2%}" if error < 10 else " entirely"
        return f"it changes the results{by}; `allow: [{names}]` accepts that"
    losses = losses_in_equal_time(outcome) if MODES[cell.mode].changes_results else None
    if losses and losses[0] - losses[1] > (LOSS_MARGIN - 1) * abs(losses[1]):
        return f"in equal time its loss is {losses[0]:.3g}, against {losses[1]:.3g}"
    if goal.max_memory_mb and own.memory_mb is None:
        return "its memory cannot be read here, so it may be above max_memory_mb"
    if goal.max_memory_mb and (own.memory_mb or 0) > goal.max_memory_mb:
        return f"it needs {own.memory_mb:,.0f} MiB, above max_memory_mb"
    # With too few samples for a p95, the slowest step is the safe stand-in.
    slow_s = own.latency_p95_s or own.latencies_s[-1]
    if goal.max_latency_p95_s and slow_s > goal.max_latency_p95_s:
        return f"its slow steps take {slow_s:.3g} s, above max_latency_p95_s"
    return None


def candidates(study: Study) -> list[Candidate]:
    """All that may be recommended, scored against serial."""
    work, default = study.work, study.default
    if default is None:
        return []
    usable = [o for o in study.outcomes if o.ok and not objection(o, work)]
    found = {
        o.cell: Candidate(o.cell, score(o, work), o) for o in usable if o.order.against == "serial"
    }
    # A probe that helped is a candidate too, unless it takes a mode that the user left out.
    modes = {"default", "intra_op", *(cell.mode for cell in found)}
    for outcome in usable:
        welcome = work.goal.tune or outcome.cell.mode in modes
        if outcome.order.stage == "probe" and welcome and outcome.ratio.value > WORTHWHILE:
            chained = score(outcome, work).times(score(default, work))
            found.setdefault(outcome.cell, Candidate(outcome.cell, chained, outcome))
    if score(default, work).value * WORTH_A_CHANGE < 1:
        found.setdefault(work.serial, Candidate(work.serial, Estimate(1.0, 1.0, 1.0)))
    found.pop(work.default, None)
    return list(found.values())


def upheaval(cell: Cell, work: Work) -> tuple[bool, bool, int]:
    return cell.python != work.python, "compile" in cell.options, MODES[cell.mode].effort


def _was_raced(candidate: Candidate) -> bool:
    outcome = candidate.outcome
    return outcome is not None and outcome.order.stage == "tune" and len(outcome.rounds) > 1


def leader(field: Sequence[Candidate], work: Work) -> Candidate | None:
    """The simplest of those that tie with the fastest."""
    if any(map(_was_raced, field)):  # a trial that missed the race still has all its luck
        field = [candidate for candidate in field if candidate.score.low is not None]
    if not field:
        return None
    top = max(field, key=lambda candidate: candidate.score.value)

    def ties(other: Candidate) -> bool:
        spares = upheaval(other.cell, work) < upheaval(top.cell, work)
        bar = NOISY_TIE if spares and not top.score.beats(other.score) else TIE
        return other.score.value >= bar * top.score.value

    return min(
        filter(ties, field),
        key=lambda c: (upheaval(c.cell, work), len(c.cell.options), c.cell.threads, -c.score.value),
    )


def _after_duels(study: Study, first: Candidate) -> Candidate:
    work = study.work
    field = [
        Candidate(o.cell, score(o, work), o)
        for o in study.duels
        if o.order.leader == first.cell and o.ok and not objection(o, work)
    ]
    winner = leader([replace(first, score=Estimate(1.0, 1.0, 1.0)), *field], work) or first
    return replace(first, cell=winner.cell, score=first.score.times(winner.score))


def expected_gain(study: Study) -> float:
    """The leader over `default`, by their rounds against serial, luck and all."""
    first = leader(candidates(study), study.work)
    if first is None or study.default is None:
        return 1.0
    return first.score.value / score(study.default, study.work).value


def _keeps_threads(candidate: Candidate, default: Outcome, work: Work) -> bool:
    if candidate.outcome is None:
        return False
    own, today = (layout(cell, work.today) for cell in (candidate.cell, work.default))
    pools = candidate.outcome.own.read_back.pools
    return own.workers == today.workers and pools == default.own.read_back.pools


def finalists(study: Study) -> list[Cell]:
    """The leader; the best by variables alone; close rivals with today's threads, and processes."""
    work, field = study.work, candidates(study)
    first = leader(field, work)
    if first is None or study.default is None:
        return []
    first = _after_duels(study, first)
    chosen = [first.cell]
    bar = WORTH_A_CHANGE * score(study.default, work).value
    if first.score.value > bar and needs_code(work, first.cell, first.outcome):
        plain = [
            c for c in field if c.score.value > bar and not needs_code(work, c.cell, c.outcome)
        ]
        outside = {k: v for k, v in first.cell.options.items() if k in Fix.VARIABLES_ONLY}
        if second := leader(plain, work):
            chosen.append(second.cell)
        elif outside and MODES[work.today.mode].counts:
            chosen.append(work.default.plus(**outside))
    # Its rounds against `default` are the least noisy, so a small gain can still be proven.
    if work.goal.tune and not _keeps_threads(first, study.default, work):
        close = max(bar, THREADS_MARGIN * first.score.value)
        steady = [
            c for c in field if c.score.value > close and _keeps_threads(c, study.default, work)
        ]
        if rival := leader(steady, work):
            chosen.append(rival.cell)
    if not MODES[first.cell.mode].has_processes:
        close = PROCESS_MARGIN * first.score.value
        rivals = [c for c in field if MODES[c.cell.mode].has_processes and c.score.value >= close]
        if rival := leader(rivals, work):
            chosen.append(rival.cell)
    return list(dict.fromkeys(chosen))
