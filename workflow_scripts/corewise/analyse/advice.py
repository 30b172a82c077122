"""The answer for one piece of work: what is wrong, what to change, and what that costs."""

import json
import math
from dataclasses import dataclass
from typing import Any

from corewise.analyse import apply, ranking, words
from corewise.analyse.causes.suspicion import WORTHWHILE, if_faster
from corewise.analyse.cautions import cautions
from corewise.analyse.diagnosis import Cause, diagnose_study
from corewise.analyse.fix import Fix, make_fix, needs_code
from corewise.analyse.study import Outcome, Study
from corewise.plan.modes import MODES

# A proven gain below this is not worth anyone's time, and is where false alarms would land.
LEAST_GAIN = 1.03
KEEP = "Keep what you have."
UNPROVEN = "Nothing is proven yet."


@dataclass(frozen=True)
class Choice:
    """A change that beat `default` in rounds against it."""

    outcome: Outcome
    name: str
    fix: Fix
    paste: str
    script: str | None
    costs: list[str]

    @property
    def apply(self) -> str:
        if self.script and apply.needs_script(self.fix):
            return f"{self.paste}\n\n# The complete script:\n{self.script}"
        return self.paste

    def to_json(self) -> dict[str, Any]:
        cell, gain = self.outcome.cell, self.outcome.ratio
        return {
            "python": cell.python,
            "mode": cell.mode,
            "threads": cell.threads,
            "settings": cell.options,
            "gain": gain.value,
            "gain_low": gain.low,
            "gain_high": gain.high,
            "apply": self.apply,
            "items_per_s_before": self.outcome.baseline.rate.value,
            "items_per_s_after": self.outcome.own.rate.value,
            "output_error": self.outcome.output_error,
            "variables": self.fix.variables,
            "script": self.script,
        }


@dataclass(frozen=True)
class Advice:
    study: Study
    causes: list[Cause]
    best: Choice | None
    variables_only: Choice | None
    headline: str
    detail: str
    cautions: list[str]

    def to_json(self) -> dict[str, Any]:
        work = self.study.work
        return {
            "workload": work.name,
            "params": json.loads(work.params, parse_constant=str),
            "machine": self.study.machine.label,
            "causes": [
                {
                    "cause": c.cause,
                    "evidence": c.evidence,
                    "confirmed": c.confirmed,
                    "remedy": c.remedy,
                }
                for c in self.causes
            ],
            "best": self.best and self.best.to_json(),
            "variables_only": self.variables_only and self.variables_only.to_json(),
            "warnings": self.cautions,
        }


def payback_steps(extra_startup_s: float, outcome: Outcome) -> int | None:
    """After how many steps a faster cell has made up for starting later than its baseline."""
    if outcome.ratio.value <= 1:
        return None
    step_s = outcome.baseline.items_per_step / outcome.baseline.rate.value
    return math.ceil(max(0.0, extra_startup_s) / (step_s * (1 - 1 / outcome.ratio.value)))


def _costs(study: Study, outcome: Outcome) -> list[str]:
    own, before, costs = outcome.own, outcome.baseline, []
    memory_before = study.default.own.memory_mb if study.default else None
    if own.memory_mb and memory_before:
        costs.append(f"memory {memory_before:,.0f} → {own.memory_mb:,.0f} MiB")
    latencies = (words.duration(side.latency_p50_s) for side in (before, own))
    costs.append("a step takes {} → {}".format(*latencies))
    # A compiled cell paid in full only the first time that it ran, which was before these rounds.
    cold = study.find(outcome.cell, "matrix", "tune") if "compile" in outcome.cell.options else None
    was_s, now_s = before.startup_s(), (cold or outcome).startup_s
    if was_s is not None and now_s is not None:
        steps = payback_steps(now_s - was_s, outcome)
        repaid = f", paid off after {steps:,} steps" if steps and now_s > was_s + 0.1 else ""
        costs.append(f"start-up {was_s:.1f} → {now_s:.1f} s{repaid}")
    error = outcome.output_error
    if error is None:
        costs.append("results not compared")
    else:
        costs.append(
            "same results" if error <= ranking.TOLERANCE else f"results differ by {error:.2%}"
        )
    if MODES[outcome.cell.mode].changes_results and (
        losses := ranking.losses_in_equal_time(outcome)
    ):
        costs.append(f"loss in equal time {losses[1]:.3g} → {losses[0]:.3g}")
    return costs


def _choice(study: Study, outcomes: list[Outcome]) -> Choice | None:
    work = study.work
    field = [ranking.Candidate(o.cell, ranking.score(o, work), o) for o in outcomes]
    winner = ranking.leader(field, work)
    if winner is None or winner.outcome is None:
        return None
    outcome = winner.outcome
    fix = make_fix(work, study.machine, outcome)
    texts = apply.paste(work, fix, outcome), apply.script(work, fix, outcome)
    return Choice(outcome, words.describe(outcome.cell, work), fix, *texts, _costs(study, outcome))


def _lost_the_final(study: Study, top: Outcome) -> tuple[str, str]:
    found = f"{words.describe(top.cell, study.work)} ran {top.ratio} as fast as today"
    if objection := ranking.objection(top, study.work):
        return KEEP, f"In the final rounds {found}, but {objection}."
    if top.ratio.value > WORTHWHILE and not top.ratio.above(1):
        return "Too noisy to call.", f"In the final rounds {found}; raise `rounds` to settle it."
    result = "gained nothing that we can prove"
    if top.ratio.below(1):
        result = "is slower"
    elif top.ratio.below(1.25) and top.ratio.above(0.8):
        result = "is a tie"
    return KEEP, f"The best alternative {result}: {found}."


def _no_winner(study: Study) -> tuple[str, str]:
    work = study.work
    if study.default is None:
        if failed := next((o.setback for o in study.outcomes if o.setback), None):
            return "It did not run.", failed.reason
        return "No answer for this machine.", "The work as run today was measured elsewhere."
    if study.uses_gpu:
        return "No answer for work on a GPU.", "Nothing was tested, and nothing is recommended."
    tested = {outcome.cell: outcome for outcome in study.stage("confirm") if outcome.ok}
    for probe in study.stage("probe"):
        if probe.ok and if_faster(probe) and probe.cell not in tested:
            return UNPROVEN, (
                f"In a test, {words.describe(probe.cell, work)} ran {probe.ratio} as fast as "
                f"today; add `{probe.cell.mode}` to `modes`, or set `tune: true`."
            )
    if tested:
        return _lost_the_final(study, max(tested.values(), key=lambda o: o.ratio.value))
    if first := ranking.leader(ranking.candidates(study), work):
        why = "its final rounds did not run here"
        if work.rounds < 2:
            why = "one round gives no interval; raise `rounds`"
        return UNPROVEN, f"{words.describe(first.cell, work)} leads, but {why}."
    hint = "add `modes`, or set `tune: true`"
    return UNPROVEN, f"No other way that may be recommended was measured; {hint}."


def _proven(study: Study, stage: str) -> list[Outcome]:
    return [
        outcome
        for outcome in study.stage(stage)
        if outcome.ok
        and outcome.ratio.above(1)
        and ranking.score(outcome, study.work).value >= LEAST_GAIN
        and not ranking.objection(outcome, study.work)
    ]


def _variables_only(study: Study) -> Choice | None:
    """Where the budget left no final rounds for one, a probe will do: it met `default` too."""

    def plain(outcomes: list[Outcome]) -> list[Outcome]:
        return [o for o in outcomes if o.ok and not needs_code(study.work, o.cell, o)]

    stage = "confirm" if plain(study.stage("confirm")) else "probe"
    return _choice(study, plain(_proven(study, stage)))


def advise(study: Study) -> Advice:
    work = study.work
    best, plain = _choice(study, _proven(study, "confirm")), None
    if best is None:
        headline, detail = _no_winner(study)
    else:
        outcome, gain = best.outcome, best.outcome.ratio
        if needs_code(work, outcome.cell, outcome):
            plain = _variables_only(study)
        headline = f"{gain.value:.2f}× as fast with {best.name}."
        rates = (words.rate(side.rate.value) for side in (outcome.baseline, outcome.own))
        detail = "From {} to {} items a second".format(*rates)
        detail += "; the gain is between {}× and {}× with 95% confidence.".format(
            *gain.printed_bounds()
        )
    return Advice(study, diagnose_study(study), best, plain, headline, detail, cautions(study))
