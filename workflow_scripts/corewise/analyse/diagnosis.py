"""Weighs the rules' suspicions against their probes, and ranks the causes."""

from collections.abc import Callable
from dataclasses import dataclass

from corewise.analyse import words
from corewise.analyse.causes import RULES
from corewise.analyse.causes.suspicion import WORTHWHILE, Suspicion
from corewise.analyse.facts import Facts, of_default
from corewise.analyse.study import Outcome, Study
from corewise.plan.cells import Cell

FOOTNOTE = 0.3
CONFIRMED_BONUS = 0.5
MOST_PROBES = 3
GPU = "It uses a GPU, and corewise can explain and tune only work that runs on the CPU."


@dataclass(frozen=True)
class Cause:
    cause: str
    headline: str
    evidence: str
    remedy: str
    confirmed: bool = False
    weight: float = 0.0
    test: str = ""
    """What its probe showed, if one ran."""


def suspicions(facts: Facts) -> dict[str, Suspicion]:
    if facts.uses_gpu:
        return {}
    found = {name: suspicion for name, rule in RULES.items() if (suspicion := rule(facts))}
    return dict(sorted(found.items(), key=lambda item: -item[1].weight))


def probes(study: Study) -> list[Cell]:
    """The cells that would confirm the suspicions, the weightiest first."""
    facts = of_default(study)
    found = [suspicion.probe for suspicion in suspicions(facts).values()] if facts else []
    cells = [cell for cell in dict.fromkeys(found) if cell and cell != study.work.default]
    return cells[:MOST_PROBES]


def _tell(suspicion: Suspicion, probe: Outcome, confirmed: bool) -> str:
    figures = {"ratio": probe.ratio, "busy": probe.own.cores_busy}
    shown = suspicion.test.format(change=words.describe(probe.cell), **figures)
    return f"{'Confirmed' if confirmed else 'Not confirmed'} by a test: {shown}."


def diagnose(
    facts: Facts, probed: Callable[[Cell], Outcome | None] = lambda _: None
) -> list[Cause]:
    """The main cause first; never empty."""
    if facts.uses_gpu:
        remedy = "torch.profiler shows where a GPU's time goes."
        return [Cause("unknown", "The CPU's counters cannot explain it.", GPU, remedy)]
    causes = []
    for name, suspicion in suspicions(facts).items():
        probe = probed(suspicion.probe) if suspicion.probe else None
        verdict = suspicion.judge(probe) if probe else None
        weight = suspicion.weight
        if verdict is False and not suspicion.seen_directly:
            continue
        if probe and verdict is not False:
            weight += CONFIRMED_BONUS * bool(verdict) + max(0.0, 1 - 1 / probe.ratio.value)
        if probe and probe.ratio.value < WORTHWHILE and suspicion.may_be_harmless:
            weight = min(weight, FOOTNOTE / 2)
        test = _tell(suspicion, probe, bool(verdict)) if probe else ""
        texts = (suspicion.headline, suspicion.evidence, suspicion.remedy)
        causes.append(Cause(name, *texts, bool(verdict), weight, test))
    causes.sort(key=lambda cause: -cause.weight)
    if not causes or causes[0].weight < FOOTNOTE:
        causes.insert(0, _saturated(facts) or _unknown(facts))
    return causes


def diagnose_study(study: Study) -> list[Cause]:
    facts = of_default(study)
    if facts is None:
        evidence = "The work as run today was not measured on this machine, or did not run."
        return [Cause("unknown", "There is nothing to explain yet.", evidence, "Mend what failed.")]
    return diagnose(facts, lambda cell: study.find(cell, "probe"))


def _saturated(facts: Facts) -> Cause | None:
    machine, useful = facts.machine, facts.useful
    if facts.busy < 0.8 * machine.usable_physical:
        return None
    if useful is not None and useful < 0.6 * min(facts.busy, machine.usable_physical):
        return None
    evidence = f"{facts.busy:.2f} of {words.count(machine.usable_physical, 'core')} are busy"
    if machine.cpus > machine.physical_cores and facts.busy < 0.8 * machine.cpus:
        evidence += (
            f", which a CPU monitor shows as {facts.busy / machine.cpus:.0%} because it counts "
            f"{machine.cpus} hardware threads: that is all your physical cores"
        )
    if facts.speedup is not None and facts.speedup.value > 1.1:
        evidence += f", and it runs {facts.speedup} as fast as on one thread"
    headline = "Nothing is wrong: the cores are already doing useful work."
    if useful is None:
        headline = "The cores are busy."
        if facts.has_pools:
            evidence += " (from outside, a thread that spins looks like one that works)"
    remedy = "More threads will not help; only doing less work for each item, or more cores, will."
    return Cause("saturated", headline, f"{evidence}.", remedy)


def _hidden(facts: Facts) -> list[str]:
    is_gil_hidden = facts.gil_waiters is None and "python" in facts.libraries
    return [*facts.unread, "who waits for the GIL"] if is_gil_hidden else facts.unread


def _unknown(facts: Facts) -> Cause:
    evidence = f"{facts.busy:.2f} of {words.count(facts.machine.usable, 'core')} are busy"
    if facts.speedup is not None:
        evidence += f" and it runs {facts.speedup} as fast as on one thread"
    if hidden := _hidden(facts):
        return Cause(
            "unknown",
            "We cannot tell what holds it back.",
            f"{evidence}, but we cannot read {' or '.join(hidden)} here.",
            "Run corewise as the job's own user, and outside a sandbox such as gVisor.",
        )
    return Cause(
        "unknown",
        "We cannot tell what holds it back.",
        f"{evidence}, but the counters fit none of the known causes.",
        "Memory bandwidth, or a mix of small losses, would look like this; a profiler such as "
        "torch.profiler or py-spy is the next step.",
    )
