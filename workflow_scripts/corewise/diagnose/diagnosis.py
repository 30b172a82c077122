"""Weighs the rules' suspicions against their probes, and ranks the causes."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from corewise.analyse.effort import equals_today
from corewise.analyse.facts import Facts, of_default
from corewise.analyse.probes import WORTHWHILE, if_faster
from corewise.analyse.steadiness import idle_runs
from corewise.analyse.study import Outcome, Study
from corewise.analyse.suspicion import Suspicion
from corewise.causes import FALLBACKS, RULES, unknown
from corewise.changes import SETTINGS
from corewise.config.cells import make_cell
from corewise.diagnose.openings import with_openings
from corewise.records.cells import Cell

# A cause whose gain cannot be told stands where a small one would.
UNKNOWN_CEILING = 1.25
# The kernel's counters come in ticks of 10 ms, and a program's own start takes a few.
LEAST_WATCH_S = 0.3


@dataclass(frozen=True)
class Finding:
    cause: str
    suspicion: Suspicion
    confirmed: bool = False
    probe: Outcome | None = None

    @property
    def ceiling(self) -> float | None:
        """Never below what its probe has been seen to gain."""
        ceiling = self.suspicion.ceiling
        if self.probe and self.confirmed and (ceiling or self.suspicion.judge is if_faster):
            return max(ceiling or 1.0, self.probe.ratio.value)
        return ceiling

    @property
    def is_footnote(self) -> bool:
        if self.probe and self.suspicion.may_be_harmless:
            return self.probe.ratio.value < WORTHWHILE
        return self.suspicion.is_footnote and not self.confirmed


def suspicions(facts: Facts) -> dict[str, Suspicion]:
    """Those that nothing else explains, the main one first."""
    if facts.uses_gpu:
        return {}
    found = {}
    for name, rule in RULES.items():
        if name not in FALLBACKS and (suspicion := rule(facts)):
            found[name] = suspicion
    standing = without_symptoms(with_openings(found, facts))
    findings = [Finding(name, one) for name, one in standing.items()]
    return {finding.cause: finding.suspicion for finding in _ranked(findings)}


def _ranked(findings: list[Finding]) -> list[Finding]:
    """By the share of the whole job that removing each would save."""
    unwatched = sum(one.suspicion.lost for one in findings if one.suspicion.is_of_whole_job)

    def saving(finding: Finding) -> tuple[float, bool, bool, float]:
        ceiling = finding.ceiling or (1.0 if finding.is_footnote else UNKNOWN_CEILING)
        watched = 1.0 if finding.suspicion.is_of_whole_job else max(0.0, 1 - unwatched)
        one = finding.suspicion
        return watched * (1 - 1 / ceiling), one.is_waste, finding.confirmed, one.lost

    return sorted(findings, key=saving, reverse=True)


def without_symptoms(found: Mapping[str, Suspicion]) -> dict[str, Suspicion]:
    """A suspicion that is explained away explains nothing itself."""
    explained_by = {
        name: [other for other in found if name in found[other].explains] for name in found
    }
    standing: dict[str, Suspicion] = {}
    for name in TopologicalSorter(explained_by).static_order():
        if not any(other in standing for other in explained_by[name]):
            standing[name] = found[name]
    covered = {line for one in standing.values() if not one.is_last_resort for line in one.covers}
    return {
        name: one
        for name, one in standing.items()
        if not (one.is_last_resort and one.place and one.place.key in covered)
    }


def diagnose(
    facts: Facts, probed: Callable[[Cell], Outcome | None] = lambda _: None
) -> list[Finding]:
    """The main cause first; never empty."""
    if facts.uses_gpu:
        return [Finding("unknown", unknown.suspect(facts))]
    findings = []
    for name, suspicion in suspicions(facts).items():
        probe = probed(suspicion.probe) if suspicion.probe else None
        if finding := _weigh(name, suspicion, probe):
            findings.append(finding)
    findings = _ranked(findings)
    if all(finding.is_footnote for finding in findings):
        fallbacks = (Finding(name, found) for name in FALLBACKS if (found := RULES[name](facts)))
        findings.insert(0, next(fallbacks))
    return findings


def diagnose_study(study: Study) -> list[Finding]:
    facts = of_default(study)
    if facts is None:
        return [Finding("unknown", Suspicion(unknown.NotMeasured(), lost=0.0))]
    if study.default is None and _ended_too_soon(study):
        return [Finding("unknown", Suspicion(unknown.TooShort(), lost=0.0))]
    if idle_runs(study):
        return [Finding("unknown", Suspicion(unknown.NotTheWork(), lost=0.0))]
    return diagnose(facts, functools.partial(_test_of, study))


def _test_of(study: Study, probe: Cell) -> Outcome | None:
    """Final rounds meet `default` too, and are the better test of the same change."""
    alike = (o for o in study.stage("confirm") if o.ok and _does_the_same(study, o.cell, probe))
    own = study.find(probe, "confirm") or study.find(probe, "probe")
    return own or next(alike, None) or probe_in_matrix(study, probe)


def probe_in_matrix(study: Study, probe: Cell) -> Outcome | None:
    """`default` has met one thread already, and a tuner has no time to do that again."""
    work, default = study.work, study.default
    if not (work.goal.tune and default and probe == make_cell(work.python, "intra_op", 1)):
        return None
    return default.turned_round(replace(default.order, cell=probe, stage="probe"))


def _does_the_same(study: Study, cell: Cell, probe: Cell) -> bool:
    """Today's run with other values of the probe's settings, or more that relieve the same."""
    if probe.mode != "default" or not probe.settings.keys() <= cell.settings.keys():
        return False
    causes = {cause for name in probe.settings for cause in SETTINGS[name].relieves}
    is_to_same_end = all(causes.intersection(SETTINGS[name].relieves) for name in cell.settings)
    return is_to_same_end and equals_today(study, replace(cell, settings_json="{}"))


def _ended_too_soon(study: Study) -> bool:
    """Python that gave no stacks, though they could be read, was still importing."""
    record, time = study.inspected, study.time_use
    if record is None or not time.inspection.has_ended or time.whole.moments:
        return False
    is_python = record.read_back.python_version is not None
    return record.counters.window_s < LEAST_WATCH_S or (is_python and not time.inspection.refusal)


def _weigh(name: str, suspicion: Suspicion, probe: Outcome | None) -> Finding | None:
    """None if the probe refutes it."""
    verdict = suspicion.judge(probe) if probe else None
    if verdict is False and not suspicion.seen_directly:
        return None
    return Finding(name, suspicion, bool(verdict), probe)
