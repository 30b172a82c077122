"""A recommended change as the user gets it: its name, what to paste, and what it costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from corewise.advise.recommendation import Choice
from corewise.analyse.losses import losses_in_equal_time
from corewise.analyse.objections import TOLERANCE, splits_state
from corewise.analyse.payback import payback_steps
from corewise.analyse.study import Outcome, Study
from corewise.records.modes import MODES
from corewise.report import words
from corewise.settings import is_costly

# Two starts of the same program differ by this many seconds.
STARTUP_NOISE_S = 0.1


@dataclass(frozen=True)
class Recipe:
    outcome: Outcome
    name: str
    variables: dict[str, str | None]
    paste: str
    script: str | None
    apply: str
    """The lines to paste, and the script if they are not enough."""
    costs: list[str]

    @classmethod
    def of(cls, choice: Choice, study: Study) -> "Recipe":
        outcome, delivery = choice.outcome, choice.delivery
        apply = delivery.paste
        if delivery.script and delivery.needs_script:
            apply += f"\n\n# The complete script:\n{delivery.script}"
        return cls(
            outcome=outcome,
            name=words.describe(outcome.cell, study.target),
            variables=choice.fix.variables,
            paste=delivery.paste,
            script=delivery.script,
            apply=apply,
            costs=list(_costs(study, outcome)),
        )

    def to_json(self) -> dict[str, Any]:
        cell, gain = self.outcome.cell, self.outcome.ratio
        return {
            "python": cell.python,
            "mode": cell.mode,
            "threads": cell.threads,
            "settings": cell.settings,
            "gain": gain.value,
            "gain_low": gain.low,
            "gain_high": gain.high,
            "apply": self.apply,
            "items_per_s_before": self.outcome.baseline.rate.value,
            "items_per_s_after": self.outcome.own.rate.value,
            "output_error": self.outcome.output_error,
            "variables": self.variables,
            "script": self.script,
        }


def _costs(study: Study, outcome: Outcome) -> Iterator[str]:
    own, before = outcome.own, outcome.baseline
    # Rounds of the first release have no figure for their baseline.
    memory_before = before.memory_mb or (study.default.own.memory_mb if study.default else None)
    if own.memory_mb and memory_before:
        yield f"memory {memory_before:,.0f} → {own.memory_mb:,.0f} MiB"
    was, now = words.duration(before.latency_p50_s), words.duration(own.latency_p50_s)
    yield f"a step takes {was} → {now}"
    if startup := _startup(study, outcome):
        yield startup
    yield _results(outcome)
    if MODES[outcome.cell.mode].changes_results and (losses := losses_in_equal_time(outcome)):
        yield f"loss in equal time {losses.baseline:.3g} → {losses.own:.3g}"


def _startup(study: Study, outcome: Outcome) -> str | None:
    first_run = outcome
    if is_costly(outcome.cell.settings):  # it paid in full only before these rounds
        first_run = study.find(outcome.cell, "matrix", "tune") or outcome
    was_s, now_s = outcome.baseline.startup_s(), first_run.startup_s
    if was_s is None or now_s is None:
        return None
    text = f"start-up {was_s:.1f} → {now_s:.1f} s"
    steps = payback_steps(now_s - was_s, outcome)
    if steps and now_s > was_s + STARTUP_NOISE_S:
        text += f", paid off after {steps:,} steps"
    return text


def _results(outcome: Outcome) -> str:
    """No more than was checked."""
    error, first = outcome.output_error, outcome.rounds[0]
    if error is None:
        return "results not compared"
    if error > TOLERANCE:
        return f"results differ by {error:.2%}"
    if splits_state(outcome):
        return (
            "each process repeats today's first steps on a state of its own, so share out the work"
        )
    checked = f"first {first.checked_steps} steps" if first.checked_steps > 1 else "first step"
    if any(found.has_nan for found in outcome.rounds):
        return f"its output holds NaN, as today's does; the other numbers agree in the {checked}"
    return f"same results in the {checked}" if first.checked_steps else "same results"
