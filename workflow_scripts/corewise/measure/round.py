"""Measures one round of one cell, or of several in a heat, against one baseline."""

import contextlib
import functools
import math
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from corewise.changes import is_lossy
from corewise.measure import forking, turns, two_works
from corewise.measure.entrant import Entrant
from corewise.measure.launch import Launch, prepare
from corewise.measure.pace import Pace, first_side
from corewise.measure.target import Comparison, Side
from corewise.processes import failures
from corewise.processes.importers import Importers
from corewise.records.errors import OutOfTimeError, RefusalError
from corewise.records.machine import Host
from corewise.records.orders import Order
from corewise.records.rounds import Round, SideRecord, Turn
from corewise.records.storage import digest
from corewise.records.work import Work
from corewise.system.machine import available_memory_mb
from corewise.system.pausing import without_a_pause

# The survey's peak is one build and two steps; allocators and loader workers add to it.
MEMORY_MARGIN = 1.15
# One turn may have met a hiccup of the machine's.
LEAST_TURNS_TO_LOSE = 2
# What a script says when another copy of it holds its port.
CLASH = re.compile(r"(?i)address already in use|EADDRINUSE")


def luck(work: Work, order: Order, number: int, is_baseline: bool = False) -> int | None:
    """The seed of a side's heap and hashes.

    Rounds sample the luck of a launch. Both sides share it, so that it cancels as far as they are
    alike; so do all cells in the same round, so that a lucky baseline does not reorder them.
    """
    if work.heap == "off":
        return None
    is_apart = is_baseline and work.heap == "independent"
    return int(digest([work.key, order.is_delivered, number, is_apart])[:8], 16)


def fit_together(comparisons: Sequence[Comparison]) -> bool:
    sides = [comparisons[0].baseline, *(each.challenger for each in comparisons)]
    return MEMORY_MARGIN * sum(side.memory_mb for side in sides) <= available_memory_mb()


class Way(NamedTuple):
    """How a heat's sides are started."""

    is_forked: bool
    is_together: bool
    clashes: bool


class Supervisor:
    """The comparisons have one stage and one baseline. With `importers`, sides may be forked."""

    def __init__(
        self,
        comparisons: Sequence[Comparison],
        number: int,
        host: Host,
        cache: Path | None = None,
        importers: Importers | None = None,
        deadline: float = math.inf,
    ) -> None:
        self.comparisons, self.number, self.host, self.cache = comparisons, number, host, cache
        self.importers, self.deadline = importers, deadline
        self.order, self.work = comparisons[0].order, comparisons[0].challenger.target.work
        quota = host.machine.quota
        under_quota = self.has_quota = quota is not None and quota < host.machine.cpus
        paces = [Pace.of(self.work, each.order, under_quota) for each in comparisons]
        self.pace = self.baseline_pace = max(paces, key=lambda pace: pace.demand)
        if self.order.stage == "compare":
            pair = comparisons[0].baseline.target.work, self.work
            self.baseline_pace, self.pace = two_works.paces(*pair, self.order, under_quota)
        self.checks = not (self.order.stage == "compare" and self.pace.course)
        """Noting a script's first step moves its page faults, and so its speed, for good."""
        self.logs: dict[str, str] = {}
        """What both sides printed, by the order's id."""

    def measure(self) -> list[Round]:
        """Whatever the workload does, this returns a record for each and leaves no process."""
        rounds = self._measure()
        if self.checks or self.number > 1 or rounds[0].status != "ok":
            return rounds
        self.checks = True
        self.baseline_pace, self.pace = map(two_works.briefest, (self.baseline_pace, self.pace))
        return [two_works.with_check(*rounds, *self._measure())]

    def _measure(self) -> list[Round]:
        way, *plainer = self._ways()
        rounds = without_a_pause(functools.partial(self._try, self.comparisons, way))
        for other in plainer:  # the way that it was started may be at fault, and not the work
            failed = [at for at, found in enumerate(rounds) if found.status == "failed"]
            if not failed or time.monotonic() > self.deadline:
                break
            again = [self.comparisons[at] for at in failed]
            retried = without_a_pause(functools.partial(self._try, again, other))
            for at, found in zip(failed, retried, strict=True):
                rounds[at] = replace(found, elapsed_s=found.elapsed_s + rounds[at].elapsed_s)
            mark = self._mark("forked" if way.is_forked else "together")
            if mark and any(found.status == "ok" for found in retried):
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()
            way = other
        return rounds

    def _mark(self, way: str) -> Path | None:
        return forking.refusal_mark(self.work, self.cache, way) if self.cache else None

    def _was_refused(self, way: str) -> bool:
        mark = self._mark(way)
        return mark is not None and mark.exists()

    def _ways(self) -> list[Way]:
        """The quickest first."""
        target = self.comparisons[0].challenger.target
        clashes = self._was_refused("together")
        fits = len(self.comparisons) > 1 or fit_together(self.comparisons)
        runs_apart = target.runs_apart or self.comparisons[0].baseline.target.runs_apart
        if self.order.is_rehearsal:  # each is sealed, and nearly all of it rests between turns
            runs_apart = False
        is_together = fits and not (runs_apart or clashes or self.order.is_solo)
        ways = [Way(False, is_together, clashes)]
        may_fork = all(forking.may_fork(self.work, each.order) for each in self.comparisons)
        if self.importers and self.cache and may_fork and not self._was_refused("forked"):
            ways.insert(0, Way(True, is_together, clashes))
        if is_together and target.is_program and (target.stays_alive or self.order.is_rehearsal):
            ways.append(Way(False, False, clashes=True))
        return ways

    def _try(self, comparisons: Sequence[Comparison], way: Way) -> list[Round]:
        began = time.monotonic()
        self.baseline = Entrant("baseline", comparisons[0].baseline, None)
        self.challengers = [
            Entrant(f"cell {at}", each.challenger, each.order)
            for at, each in enumerate(comparisons)
        ]
        with contextlib.ExitStack() as self.stack:
            launches = self._launches(way.is_forked)
            if self.order.is_rehearsal:
                self._rehearse(launches, way)
            elif way.is_together:
                self._together(launches)
            else:
                self._in_sequence(launches)
        each_s = (time.monotonic() - began) / len(comparisons)
        for each, challenger in zip(comparisons, self.challengers, strict=True):
            self.logs[each.order.id] = self._log_text(challenger)
        rounds = [self._round(challenger, way) for challenger in self.challengers]
        how: dict[str, Any] = {
            "paired": way.is_together,
            "forked": way.is_forked,
            "clashed": way.clashes,
        }
        return [replace(found, elapsed_s=each_s, **how) for found in rounds]

    def _remaining(self) -> list[Entrant]:
        """The baseline first; nobody, once there is nothing left to compare."""
        challengers = [each for each in self.challengers if each.is_in]
        if self.order.is_solo:
            return challengers
        return [self.baseline, *challengers] if self.baseline.is_in and challengers else []

    def _in_order(self) -> list[Entrant]:
        """Rounds alternate it. Whoever warms up first may find its core slow from idling."""
        return self._remaining()[::-1] if first_side(self.number, 0) else self._remaining()

    def _sides(self) -> dict[Side, Entrant]:
        return {each.side: each for each in self._remaining() if each.side}

    def _launches(self, forked: bool) -> dict[Entrant, Launch]:
        launches = {}
        for each in self._remaining():
            seed = luck(self.work, self.order, self.number, each is self.baseline)
            with each.may_refuse():
                is_delivered = each.order is not None and each.order.is_delivered
                launch = prepare(
                    each.contender, self.host, self.cache, seed, each.name, is_delivered
                )
                launches[each] = replace(launch, deadline=self.deadline)
        if self._checks_results(list(launches.values())):
            launches = {
                each: replace(launch, checks=self.checks, is_seeded=True)
                for each, launch in launches.items()
            }
        if self.number == 1 and any(is_lossy(one.cell.settings) for one in launches.values()):
            launches = {each: replace(launch, scores=True) for each, launch in launches.items()}
        if forked and self.importers and self.cache:
            for each in self._remaining():  # all at once, so that they import side by side
                channel = self.importers.channel(forking.importer_spec(launches[each], self.cache))
                launches[each] = replace(launches[each], importer=self.stack.enter_context(channel))
        return launches

    def _checks_results(self, launches: Sequence[Launch]) -> bool:
        """A run that is timed whole is seeded only where that is needed, since it may be real."""
        is_held = self.comparisons[0].challenger.target.stays_alive
        touches_code = any(launch.changes.touches_code for launch in launches)
        return not self.order.is_solo and (is_held or touches_code)

    def _start(self, entrant: Entrant, launch: Launch) -> Side:
        timeout = min(launch.work.timeout, self.order.timeout or math.inf)
        pace = self.baseline_pace if entrant is self.baseline else self.pace
        entrant.side = entrant.contender.target.start_side(launch, pace, timeout, entrant.log)
        self.stack.callback(entrant.close)
        return entrant.side

    def _together(self, launches: dict[Entrant, Launch]) -> None:
        for each in self._in_order():
            with each.may_refuse():
                self._start(each, launches[each])
        for kind in {type(side) for side in self._sides()}:
            self._await_builds(kind)
        for each in self._in_order():
            if each.side and self._remaining():
                with each.may_refuse():
                    each.side.warm_up()
        if entrants := self._sides():
            turns.alternate(
                list(entrants),
                self.pace,
                self.number,
                stays=lambda side: self._stays(entrants[side]),
                refused=lambda side, error: entrants[side].refuse(error),
            )
        if any(each.refusal is None for each in self.challengers):
            self.baseline.finish()
        if self.baseline.record:
            for each in self.challengers:
                each.finish()

    def _rehearse(self, launches: dict[Entrant, Launch], way: Way) -> None:
        entrants = self._remaining()
        for heat in [entrants] if way.is_together and entrants else [[one] for one in entrants]:
            with heat[0].may_refuse():
                given = [launches[one] for one in heat], [one.log for one in heat]
                number = self.number if heat[0] is self.baseline else 1
                records = heat[0].contender.target.rehearse(
                    *given, self.order, number, self.has_quota
                )
                for each, record in zip(heat, records, strict=True):
                    each.record = record

    def _await_builds(self, kind: type[Side]) -> None:
        while alike := {side: each for side, each in self._sides().items() if type(side) is kind}:
            try:
                kind.await_builds(list(alike))
                return
            except RefusalError as error:
                next(each for each in alike.values() if each.name == error.side).refuse(error)

    def _stays(self, entrant: Entrant) -> bool:
        """A clear loser leaves, with what it has shown so far."""
        bar, own, baseline = entrant.order and entrant.order.bar, entrant.side, self.baseline.side
        if not (bar and own and baseline) or len(own.turns) < LEAST_TURNS_TO_LOSE:
            return True
        if _rate(own.turns) < bar * _rate(baseline.turns):
            entrant.finish()
        return entrant.is_in

    def _in_sequence(self, launches: dict[Entrant, Launch]) -> None:
        """The baseline goes first where the clock may cut the heat short."""
        turn = 1
        for each in self._remaining() if self.deadline < math.inf else self._in_order():
            if self.baseline.refusal or all(other.refusal for other in self.challengers):
                return
            if self.order.is_inspection:
                self._inspect(each, launches[each])
                continue
            with each.may_refuse():
                side = self._start(each, launches[each])
                side.await_builds([side])
                side.warm_up()
                turn = turns.alone(side, self.pace, turn)
            each.finish()

    def _inspect(self, entrant: Entrant, launch: Launch) -> None:
        with entrant.may_refuse():
            target = entrant.contender.target
            entrant.record = target.inspect(launch, self.pace, launch.work.timeout, entrant.log)

    def _round(self, challenger: Entrant, way: Way) -> Round:
        own, baseline = _recorded(challenger), _recorded(self.baseline)
        if own and self.order.is_solo:
            return Round(self.number, self.host.machine, "ok", cell=own)
        if own and baseline and self.order.is_rehearsal:
            return self._rehearsed(own, baseline)
        side, base_side = challenger.side, self.baseline.side
        if not (own and baseline and side and base_side):
            return self._refused(challenger if challenger.refusal else self.baseline)
        if len(self.challengers) > 1 and way.is_together:  # it may have left before the others
            baseline = replace(baseline, turns=baseline.turns[: len(own.turns)])
        with challenger.may_refuse():
            return Round(
                self.number,
                self.host.machine,
                "ok",
                baseline=base_side.beside(side, baseline),
                cell=side.beside(base_side, own),
                **side.likeness(base_side),
            )
        return self._refused(challenger)

    def _rehearsed(self, own: SideRecord, baseline: SideRecord) -> Round:
        """A failure that the way of starting may have caused has the round tried in another."""
        found = Round(self.number, self.host.machine, "ok", baseline=baseline, cell=own)
        assert own.rehearsal and baseline.rehearsal
        if failure := baseline.rehearsal.failure:
            status = "skipped" if baseline.rehearsal.is_out_of_time else "failed"
            return replace(found, status=status, reason=f"in the original, {failure}")
        if failure := own.rehearsal.failure:
            status = "failed" if CLASH.search(failure) else "skipped"
            return replace(found, status=status, reason=failure)
        return found

    def _refused(self, entrant: Entrant) -> Round:
        error, work = entrant.refusal, entrant.contender.target.work
        assert error is not None
        reason, tail = failures.describe(error, entrant.log.text(), work)
        if entrant is self.baseline and self.order.is_comparison:
            reason = f"in {work.name}, {reason}"
        elif entrant is self.baseline:
            reason = f"in the {self.order.against} baseline, {reason}"
        found = Round(self.number, self.host.machine, error.status, reason, log_tail=tail)
        return replace(found, out_of_time=isinstance(error, OutOfTimeError))

    def _log_text(self, challenger: Entrant) -> str:
        texts = {
            name: failures.without_secrets(each.log.text(), each.contender.target.work)
            for name, each in (("baseline", self.baseline), ("cell", challenger))
        }
        return "".join(f"--- {name}\n{text}\n" for name, text in texts.items() if text)


def _recorded(entrant: Entrant) -> SideRecord | None:
    work = entrant.contender.target.work
    refused = [failures.without_secrets(one, work) for one in entrant.log.refused]
    return entrant.record and replace(entrant.record, refused=refused)


def _rate(taken: Sequence[Turn]) -> float:
    return sum(turn.items for turn in taken) / sum(turn.wall_s for turn in taken)
