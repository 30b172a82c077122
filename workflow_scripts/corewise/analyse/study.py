"""All that was measured of one piece of work on one machine, summed up by cell."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from corewise.analyse.intervals import Estimate
from corewise.analyse.verdicts import margin_of
from corewise.changes import is_costly
from corewise.measure.target import Target
from corewise.profile.time_use import TimeUse
from corewise.records.cells import Cell
from corewise.records.exports import ExportUse
from corewise.records.inspection import Inspection
from corewise.records.machine import Machine
from corewise.records.orders import Order
from corewise.records.rehearsal import Rehearsal
from corewise.records.rounds import ReadBack, Round, SideRecord
from corewise.records.steps import Steps
from corewise.records.work import Work
from corewise.rehearse import quality, same_results

# With fewer, the 95th percentile rests on under five steps.
LEAST_SAMPLES_FOR_P95 = 100
# Daemons and the workflow itself stay under both of these.
DISTURBED_CORES = 0.2
DISTURBED_SHARE = 0.05
# A last save and an interpreter's exit vary by less from run to run.
LEAST_MOVED_S = 0.5


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def _typical_step_s(side: SideRecord) -> float:
    """Never zero, however coarse the clock."""
    return max(statistics.median(side.latencies_s), 1e-9)


@dataclass(frozen=True)
class SideSummary:
    """One side of a comparison, over all its rounds."""

    records: Sequence[SideRecord]

    def typical(self, measure: Callable[[SideRecord], float | None]) -> float | None:
        return median(map(measure, self.records))

    @cached_property
    def rate(self) -> Estimate:
        return Estimate.of([record.items_per_s for record in self.records])

    @cached_property
    def cores_busy(self) -> float:
        return statistics.fmean(record.cores_busy for record in self.records)

    @cached_property
    def cores_queued(self) -> float | None:
        return self.typical(lambda side: side.counters.cores_queued)

    @cached_property
    def latencies_s(self) -> list[float]:
        return sorted(value for record in self.records for value in record.latencies_s)

    @property
    def latency_p50_s(self) -> float:
        return statistics.median(self.latencies_s)

    @property
    def skew(self) -> float:
        """Its mean time for a step over its typical one, which heavy steps raise."""
        turns = [turn for record in self.records for turn in record.turns]
        mean_s = sum(turn.wall_s for turn in turns) / sum(turn.steps for turn in turns)
        return mean_s / statistics.median(map(_typical_step_s, self.records))

    @property
    def latency_p95_s(self) -> float | None:
        if len(self.latencies_s) < LEAST_SAMPLES_FOR_P95:
            return None
        return statistics.quantiles(self.latencies_s, n=20, method="inclusive")[-1]

    @property
    def memory_mb(self) -> float | None:
        return max(filter(None, (record.memory_mb for record in self.records)), default=None)

    @property
    def read_back(self) -> ReadBack:
        return self.records[-1].read_back

    @property
    def exports(self) -> list[ExportUse]:
        return [use for use in self.records[-1].exports if use.file]

    @property
    def score(self) -> float | None:
        return self.typical(lambda side: side.score)

    @property
    def items_per_step(self) -> float:
        return statistics.fmean(record.items_per_step for record in self.records)

    def startup_s(self, cold: bool = False) -> float | None:
        """`cold` is for a cell that fills a cache, where only the slowest round paid in full."""
        known = [record.startup_s for record in self.records if record.startup_s is not None]
        if not known:
            return None
        return max(known) if cold else statistics.median(known)


@dataclass(frozen=True)
class Outcome:
    """A cell's rounds. Its figures may be asked for only when it is `ok`."""

    order: Order
    rounds: Sequence[Round]

    @property
    def cell(self) -> Cell:
        return self.order.cell

    def turned_round(self, order: Order) -> "Outcome":
        """The same rounds for another order, whose cell is this one's baseline."""
        rounds = [replace(one, cell=one.baseline, baseline=one.cell) for one in self.rounds]
        return Outcome(order, rounds)

    @cached_property
    def failure(self) -> Round | None:
        """One failed round fails the cell."""
        bad = [found for found in self.rounds if found.status != "ok"]
        return min(bad, key=lambda found: (found.status != "failed", found.number), default=None)

    @property
    def ok(self) -> bool:
        return self.failure is None

    @property
    def status(self) -> str:
        if self.failure is None:
            return "ok"
        # The user did not ask for a trial or a probe, so its failure is not their run's.
        return "skipped" if self.order.stage in ("tune", "probe", "screen") else self.failure.status

    @cached_property
    def own(self) -> SideSummary:
        return SideSummary([found.cell for found in self.rounds if found.cell])

    @cached_property
    def baseline(self) -> SideSummary:
        return SideSummary([found.baseline for found in self.rounds if found.baseline])

    @cached_property
    def ratio(self) -> Estimate:
        """Its speed over the baseline's, round by round. If rehearsed, that of the whole job."""
        pairs = zip(self.own.records, self.baseline.records, strict=True)
        ratios = [own.items_per_s / base.items_per_s for own, base in pairs]
        ratios = [before.seconds / after.seconds for before, after in self.rehearsals] or ratios
        if self.order.is_comparison:
            return Estimate.for_verdict(ratios, self.order.has_looks)
        estimate = Estimate.for_gain if self.order.stage == "confirm" else Estimate.of
        return estimate(ratios, self.order.has_looks)

    @cached_property
    def rehearsals(self) -> list[tuple[Rehearsal, Rehearsal]]:
        """The original's and its own, for each round in which both ran."""
        sides = [(one.baseline, one.cell) for one in self.rounds if one.baseline and one.cell]
        return [(a.rehearsal, b.rehearsal) for a, b in sides if a.rehearsal and b.rehearsal]

    @property
    def original_failed(self) -> bool:
        return any(before.failure for before, _ in self.rehearsals)

    @property
    def step_gain(self) -> float:
        gains = [before.stepping_s / after.stepping_s for before, after in self.rehearsals]
        return statistics.geometric_mean(gains) if gains else self.ratio.value

    @cached_property
    def latency_ratio(self) -> Estimate:
        """How many times quicker a step is than the baseline's."""
        pairs = zip(self.own.records, self.baseline.records, strict=True)
        ratios = [_typical_step_s(base) / _typical_step_s(own) for own, base in pairs]
        return Estimate.of(ratios, self.order.has_looks)

    @property
    def output_error(self) -> float | None:
        if self.rehearsals:
            return quality.output_error(*self.rehearsals[0])
        errors = [found.output_error for found in self.rounds if found.output_error is not None]
        return max(errors, default=None)

    @property
    def differs(self) -> bool:
        """Whether its results are further from the baseline's than rounding explains."""
        return any((found.output_error or 0) > found.tolerance for found in self.rounds)

    @property
    def startup_s(self) -> float | None:
        return self.own.startup_s(cold=is_costly(self.cell.settings))

    @property
    def elapsed_s(self) -> float:
        """By the clock, with what passed between its jobs."""
        return sum(found.elapsed_s + found.overhead_s for found in self.rounds)

    @property
    def disturbance(self) -> float:
        """The cores that other programs and the hypervisor took while it was measured."""
        windows = [side.counters for side in (*self.own.records, *self.baseline.records)]
        taken_s = sum((one.foreign_s or 0) + (one.steal_s or 0) for one in windows)
        watched_s = sum(one.window_s for one in windows)
        return taken_s / watched_s if watched_s else 0.0  # a rehearsal may end in its first turn

    @property
    def is_disturbed(self) -> bool:
        cpus = self.rounds[0].machine.cpus
        return self.disturbance > max(DISTURBED_CORES, DISTURBED_SHARE * cpus)

    @property
    def is_forked(self) -> bool:
        return any(found.forked for found in self.rounds)


@dataclass(frozen=True)
class Study:
    target: Target
    machine: Machine
    outcomes: Sequence[Outcome]
    aside: Sequence[Outcome] = ()
    """What gives no speedup: an inspection, rehearsals, long runs, comparisons, replaced rounds."""

    @property
    def work(self) -> Work:
        return self.target.work

    def stage(self, *stages: str) -> list[Outcome]:
        """Without the duels, whose ratios are on a scale of their own."""
        return [o for o in self.outcomes if o.order.stage in stages and not o.order.leader]

    def find(self, cell: Cell, *stages: str) -> Outcome | None:
        """The cell's outcome, if it was measured and ran."""
        return next((o for o in self.stage(*stages) if o.cell == cell and o.ok), None)

    @cached_property
    def cells(self) -> list[Outcome]:
        """Those measured against serial: the rows of the summary."""
        return self.stage("matrix", "tune")

    @cached_property
    def comparable(self) -> list[Outcome]:
        """The cells that ran, the fastest first."""
        ran = [outcome for outcome in self.cells if outcome.ok]
        return sorted(ran, key=lambda outcome: -outcome.ratio.value)

    @cached_property
    def duels(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.order.leader]

    @cached_property
    def default(self) -> Outcome | None:
        return self.find(self.work.default, "matrix")

    @cached_property
    def inspection(self) -> Outcome | None:
        return next((outcome for outcome in self.aside if outcome.order.is_inspection), None)

    @cached_property
    def compared(self) -> Outcome | None:
        """The rounds that give the comparison's timings."""
        steps = next((outcome for outcome in self.aside if outcome.order.stage == "compare"), None)
        if steps is None:
            return self.proof if self.work.proves else None
        return self.proof if self._differs_between_steps else steps

    @property
    def _differs_between_steps(self) -> bool:
        """Whether the rehearsals show another cost of validation, saving or the like."""
        proof = self.proof
        if not (proof and proof.ok and self.work.profile.steps):
            return False
        pairs = proof.rehearsals
        moved_s = statistics.fmean(
            after.beyond_first_loop_s - before.beyond_first_loop_s for before, after in pairs
        )
        running_s = statistics.fmean(before.seconds - before.startup_s for before, _ in pairs)
        least_s = max(LEAST_MOVED_S, margin_of(self.work) * running_s)
        return abs(moved_s) > least_s and not same_results.misalignment(*pairs[0])

    @cached_property
    def proof(self) -> Outcome | None:
        """The last try at rehearsing it beside the work that it is compared with."""
        return next((one for one in reversed(self.aside) if one.order.stage == "prove"), None)

    @property
    def inspected(self) -> SideRecord | None:
        return self.inspection.own.records[0] if self.inspection and self.inspection.ok else None

    @cached_property
    def rehearsal(self) -> Rehearsal | None:
        """Of the script as it is today; None for work that is not rehearsed, such as a function."""
        return self.rehearsal_of("map")

    def rehearsal_of(self, stage: str) -> Rehearsal | None:
        found = next((one.rounds[0] for one in self.aside if one.order.stage == stage), None)
        if found is None:
            return None
        return found.cell.rehearsal if found.cell else Rehearsal(found.reason)

    @cached_property
    def time_use(self) -> TimeUse:
        return TimeUse((self.inspected and self.inspected.inspection) or Inspection())

    @property
    def asked(self) -> list[Outcome]:
        """Those whose failure the user must hear of. An inspection's, only if it was all."""
        if self.work.proves:  # its verdict says what failed
            return []
        if self.work.only_inspects and not self.work.is_compared:
            return [outcome for outcome in self.aside if not outcome.order.is_map]
        asked = [*self.stage("matrix", "confirm"), *filter(None, [self.compared])]
        return [outcome for outcome in asked if not outcome.order.is_rehearsal]

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.asked if outcome.status == "failed"]

    @property
    def steps(self) -> Steps | None:
        """What was counted in a command. If any of the rounds left a pause out, it says that."""
        ran = [outcome for outcome in self.stage("confirm") or self.cells if outcome.ok]
        seen = [record.steps for o in ran for record in o.own.records if record.steps]
        seen.sort(key=lambda steps: steps.cycle.steps if steps.cycle else math.inf)
        if self.work.only_inspects and self.inspected:
            return self.inspected.steps
        return seen[0] if seen else self.work.profile.steps

    @property
    def uses_gpu(self) -> bool:
        today = self.default or self.inspection
        records = today.own.records if today else ()
        return any(
            record.read_back.uses_gpu or "gpu" in (record.watched or record.counters).libraries
            for record in records
        )


def merged(orders: Iterable[Order]) -> list[Order]:
    """An order that a later step extended keeps its first stage, and gains the rounds."""
    by_id: dict[str, Order] = {}
    for order in orders:
        first = by_id.get(order.id, order)
        by_id[order.id] = replace(first, rounds=max(first.rounds, order.rounds))
    return list(by_id.values())


def _study(target: Target, machine: Machine, outcomes: Sequence[Outcome]) -> Study:
    whole = [outcome.order for outcome in outcomes if outcome.order.cycle_steps]

    last = {one.cell: one.order for one in outcomes if one.order.stage == "confirm"}

    def is_aside(order: Order) -> bool:
        if order.stage in ("endurance", "inspect") or order.is_map or order.is_comparison:
            return True
        if order.cuts:  # its final rounds may have been begun again with other cuts
            return order.stage == "confirm" and order != last[order.cell]
        same_stage = [other.cell for other in whole if other.stage == order.stage]
        is_replaced = bool(same_stage) if order.stage == "confirm" else order.cell in same_stage
        return is_replaced and not order.cycle_steps

    kept = [outcome for outcome in outcomes if not is_aside(outcome.order)]
    return Study(target, machine, kept, [o for o in outcomes if is_aside(o.order)])


def studies(
    target: Target, orders: Iterable[Order], rounds: Mapping[str, Sequence[Round]]
) -> list[Study]:
    """One for each machine, the busiest first: rounds from different machines are never pooled."""
    machines: dict[str, Machine] = {}
    outcomes: dict[str, list[Outcome]] = {}
    for order in merged(orders):
        by_machine: dict[str, list[Round]] = {}
        for found in rounds[order.id]:
            machines.setdefault(found.machine.label, found.machine)
            by_machine.setdefault(found.machine.label, []).append(found)
        for label, own in by_machine.items():
            outcomes.setdefault(label, []).append(Outcome(order, own))
    found_studies = [_study(target, machines[label], outcomes[label]) for label in sorted(machines)]
    return sorted(found_studies, key=lambda study: -sum(len(o.rounds) for o in study.outcomes))


def main_study(found: Sequence[Study]) -> Study:
    """On a mixed cluster, the kind of node that has measured most speaks for all."""
    return next((study for study in found if study.default), found[0])
