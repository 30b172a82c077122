"""What may have spoilt a result, each with its remedy."""

from corewise.analyse import words
from corewise.analyse.facts import Facts, of_default
from corewise.analyse.study import Outcome, Study
from corewise.measure.records import UNLIKE

# The half-width of an interval from which a speedup says little.
NOISY = 1.25
DISTURBED_CORES = 0.2


def _disturbance(outcome: Outcome) -> float:
    sides = [*outcome.own.records, *outcome.baseline.records]
    taken_s = sum((side.counters.foreign_s or 0) + (side.counters.steal_s or 0) for side in sides)
    return taken_s / sum(side.counters.window_s for side in sides)


def unread_counters(facts: Facts) -> str:
    return (
        f"This system does not show {' or '.join(facts.unread)}, so causes that rest on "
        "that were not looked for."
    )


def cautions(study: Study) -> list[str]:
    ran = [outcome for outcome in study.outcomes if outcome.ok]
    found = []

    def some(outcomes: list[Outcome]) -> str:
        names = list(dict.fromkeys(words.label(o.cell, study.work) for o in outcomes))
        return "; ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

    limit = max(DISTURBED_CORES, 0.05 * study.machine.cpus)
    if disturbed := [outcome for outcome in ran if _disturbance(outcome) > limit]:
        found.append(
            f"Other programs took up to {max(map(_disturbance, disturbed)):.1f} cores while these "
            f"were measured, which understates parallel speedups: {some(disturbed)}. Stop them and "
            "run again with --forceall."
        )
    asked_for = [outcome for outcome in ran if outcome.order.stage in ("matrix", "confirm")]
    if noisy := [o for o in asked_for if (o.ratio.high or 0) > NOISY * o.ratio.value]:
        found.append(
            f"The rounds leave these uncertain by more than {NOISY - 1:.0%}: {some(noisy)}. "
            "Raise `rounds`; only the new ones are measured."
        )
    if apart := [o for o in ran if not all(each.paired for each in o.rounds)]:
        found.append(
            "Two sides did not fit in memory together, so these ran one after the other, and "
            f"drift in the machine's speed does not cancel: {some(apart)}. Free some memory, or "
            "raise `rounds`."
        )
    if repeated := [o for o in ran if any(side.unsharded for side in o.own.records)]:
        found.append(
            f"The iterable dataset does not shard itself, so workers read the same data in: "
            f"{some(repeated)}. Split it by torch.utils.data.get_worker_info() or by rank."
        )
    if any(side.downloads_again for outcome in ran for side in outcome.own.records):
        found.append(
            "Each run downloaded the same files again, since its writes are thrown away. Run it "
            "once by yourself so that they are in place, and then again with --forceall."
        )
    if locked := [o for o in ran if o.own.read_back.free_threaded and o.own.read_back.gil]:
        found.append(
            f"This Python is free-threaded, but the GIL was on in: {some(locked)}. An extension "
            "or PYTHON_GIL=1 turned it back on; PYTHON_GIL=0 overrides that, at your own risk."
        )
    if (facts := of_default(study)) and facts.unread:
        found.append(unread_counters(facts))
    error = (study.default.output_error if study.default else None) or 0
    if error >= UNLIKE:
        found.append(
            "Today's output is NaN, or changes its shape from run to run, so no cell's output can "
            "be checked against it. Mend that, or have the step return nothing."
        )
    elif error > 1e-3:
        found.append(
            "Today's run and the serial one give different outputs, so the work may be random or "
            "depend on the clock. Cells whose output differs are recommended only under `allow`."
        )
    return found
