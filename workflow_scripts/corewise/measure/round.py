"""Measures one round of one cell, or of several in a group, against one baseline."""

import contextlib
import math
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from corewise.changes import is_lossy
from corewise.measure import forking, outputs, turns
from corewise.measure.pace import Pace, first_side, paces
from corewise.measure.process import wait_and_suspend
from corewise.measure.program import Program, prepare
from corewise.measure.run import Run
from corewise.measure.side import Side
from corewise.measure.target import Comparison
from corewise.processes import failures
from corewise.processes.fork_servers import ForkServers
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
# The quick ways to start a round's sides, which some work cannot take.
FORKED, TOGETHER = "forked", "together"


def round_seed(work: Work, order: Order, number: int, is_baseline: bool = False) -> int | None:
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


class Supervisor:
    """The comparisons have one stage and one baseline. With `fork_servers`, sides may be forked."""

    def __init__(
        self,
        comparisons: Sequence[Comparison],
        number: int,
        host: Host,
        cache: Path | None = None,
        fork_servers: ForkServers | None = None,
        deadline: float = math.inf,
    ) -> None:
        self.comparisons, self.number, self.host, self.cache = comparisons, number, host, cache
        self.fork_servers, self.deadline = fork_servers, deadline
        self.order, self.target = comparisons[0].order, comparisons[0].challenger.target
        self.work = self.target.work
        quota = host.machine.quota
        under_quota = self.has_quota = quota is not None and quota < host.machine.cpus
        own = [Pace.of(self.work, each.order, under_quota) for each in comparisons]
        self.pace = self.baseline_pace = max(own, key=lambda pace: pace.demand)
        if self.order.stage == "compare":
            pair = comparisons[0].baseline.target.work, self.work
            self.baseline_pace, self.pace = paces(*pair, self.order, under_quota)
        self.marks = {
            way: forking.refusal_mark(self.work, cache, way) for way in (FORKED, TOGETHER) if cache
        }
        self.ruled_out = {way for way, mark in self.marks.items() if mark.exists()}
        self.logs: dict[str, str] = {}
        """What both sides printed, by the order's id."""

    def measure(self) -> list[Round]:
        """Whatever the workload does, this returns a record for each and leaves no process.

        A cell's failure is shown. Only a way of starting that the unchanged work cannot take,
        which its survey could not know, is given up, and then for all of its rounds.
        """
        began, rounds = time.monotonic(), without_a_pause(self._try)
        wasted_s = 0.0
        while (way := self._way_at_fault(rounds)) and time.monotonic() < self.deadline:
            self.ruled_out.add(way)
            wasted_s, rounds = time.monotonic() - began, without_a_pause(self._try)
        for way in self.ruled_out.intersection(self.marks):
            if any(found.status == "ok" for found in rounds):
                self.marks[way].parent.mkdir(parents=True, exist_ok=True)
                self.marks[way].touch()
        return [replace(one, elapsed_s=one.elapsed_s + wasted_s / len(rounds)) for one in rounds]

    def _way_at_fault(self, rounds: Sequence[Round]) -> str | None:
        is_alive_together = self.order.is_rehearsal or self.target.stays_alive
        has_clashed = any(CLASH.search(found.reason + found.log_tail) for found in rounds)
        if has_clashed and self.is_together and self.target.is_command and is_alive_together:
            return TOGETHER
        unchanged = self.challengers[0] if self.order.is_solo else self.baseline
        return FORKED if self.is_forked and unchanged.has_failed else None

    def _choose_way(self) -> None:
        first, comparisons = self.comparisons[0], self.comparisons
        may_fork = all(forking.may_fork(self.work, each.order) for each in comparisons)
        can_fork = bool(self.fork_servers and self.cache) and FORKED not in self.ruled_out
        self.is_forked = may_fork and can_fork
        # Each rehearsal is sealed, and nearly all of it rests between turns.
        runs_apart = self.target.runs_apart or first.baseline.target.runs_apart
        is_apart = self.order.is_solo or (runs_apart and not self.order.is_rehearsal)
        fits = len(comparisons) > 1 or fit_together(comparisons)
        self.is_together = fits and not is_apart and TOGETHER not in self.ruled_out

    def _try(self) -> list[Round]:
        began = time.monotonic()
        self._choose_way()
        self.baseline = Side("baseline", self.comparisons[0].baseline, None)
        self.challengers = [
            Side(f"cell {at}", each.challenger, each.order)
            for at, each in enumerate(self.comparisons)
        ]
        with contextlib.ExitStack() as self.stack:
            programs = self._programs()
            if self.order.is_rehearsal:
                self._rehearse(programs)
            elif self.is_together:
                self._together(programs)
            else:
                self._in_sequence(programs)
        each_s = (time.monotonic() - began) / len(self.challengers)
        for each, challenger in zip(self.comparisons, self.challengers, strict=True):
            self.logs[each.order.id] = self._log_text(challenger)
        return [
            replace(
                self._round(challenger),
                elapsed_s=each_s,
                paired=self.is_together,
                forked=self.is_forked,
                clashed=TOGETHER in self.ruled_out,
            )
            for challenger in self.challengers
        ]

    def _remaining(self) -> list[Side]:
        """The baseline first; nobody, once there is nothing left to compare."""
        challengers = [each for each in self.challengers if each.is_in]
        if self.order.is_solo:
            return challengers
        return [self.baseline, *challengers] if self.baseline.is_in and challengers else []

    def _in_order(self) -> list[Side]:
        """Rounds alternate it. Whoever warms up first may find its core slow from idling."""
        return self._remaining()[::-1] if first_side(self.number, 0) else self._remaining()

    def _programs(self) -> dict[Side, Program]:
        programs = {}
        for each in self._remaining():
            seed = round_seed(self.work, self.order, self.number, each is self.baseline)
            with each.may_refuse():
                is_delivered = each.order is not None and each.order.is_delivered
                program = prepare(
                    each.contender, self.host, self.cache, seed, each.name, is_delivered
                )
                programs[each] = replace(program, deadline=self.deadline)
        if self._checks_results(list(programs.values())):
            programs = {each: replace(one, is_seeded=True) for each, one in programs.items()}
        if self.number == 1 and any(is_lossy(one.cell.settings) for one in programs.values()):
            programs = {each: replace(program, scores=True) for each, program in programs.items()}
        if self.is_forked and self.fork_servers and self.cache:
            for each in self._remaining():  # all at once, so that they import side by side
                channel = self.fork_servers.channel(
                    forking.fork_server_spec(programs[each], self.cache)
                )
                programs[each] = replace(
                    programs[each], fork_server=self.stack.enter_context(channel)
                )
        return programs

    def _checks_results(self, programs: Sequence[Program]) -> bool:
        """A run that is timed whole is seeded only where that is needed, since it may be real."""
        touches_code = any(program.changes.touches_code for program in programs)
        return not self.order.is_solo and (self.target.stays_alive or touches_code)

    def _timeout(self, work: Work) -> float:
        return min(work.timeout, self.order.timeout or math.inf)

    def _start(self, side: Side, program: Program) -> Run:
        timeout = self._timeout(program.work)
        pace = self.baseline_pace if side is self.baseline else self.pace
        side.run = side.contender.target.start_run(program, pace, timeout, side.log)
        self.stack.callback(side.close)
        return side.run

    def _together(self, programs: dict[Side, Program]) -> None:
        for each in self._in_order():
            with each.may_refuse():
                self._start(each, programs[each])
        self._await_starts()
        for each in self._in_order():
            if each.run and self._remaining():
                with each.may_refuse():
                    each.run.warm_up()
        if sides := {each.run: each for each in self._remaining() if each.run}:
            turns.alternate(
                list(sides),
                self.pace,
                self.number,
                stays=lambda run: self._stays(sides[run]),
                refused=lambda run, error: sides[run].refuse(error),
            )
        if any(each.refusal is None for each in self.challengers):
            self.baseline.finish()
        if self.baseline.record:
            for each in self.challengers:
                each.finish()

    def _rehearse(self, programs: dict[Side, Program]) -> None:
        sides = self._remaining()
        for group in [sides] if self.is_together and sides else [[one] for one in sides]:
            with group[0].may_refuse():
                given = [programs[one] for one in group], [one.log for one in group]
                number = self.number if group[0] is self.baseline else 1
                records = group[0].contender.target.rehearse(
                    *given, self.order, number, self.has_quota
                )
                for each, record in zip(group, records, strict=True):
                    each.record = record

    def _await_starts(self) -> None:
        """Even with no cell left, the baseline shows whether the way of starting was at fault."""
        while self.baseline.is_in:
            starting = [one for one in (self.baseline, *self.challengers) if one.is_in]
            held = [process for one in starting if one.run for process in one.run.held]
            try:
                wait_and_suspend(held, self._timeout(self.work), "its start-up")
                return
            except RefusalError as error:
                next(one for one in starting if one.name == error.side).refuse(error)

    def _stays(self, side: Side) -> bool:
        """A clear loser leaves, with what it has shown so far."""
        bar, own, baseline = side.order and side.order.bar, side.run, self.baseline.run
        if not (bar and own and baseline) or len(own.turns) < LEAST_TURNS_TO_LOSE:
            return True
        if _rate(own.turns) < bar * _rate(baseline.turns):
            side.finish()
        return side.is_in

    def _in_sequence(self, programs: dict[Side, Program]) -> None:
        """The baseline goes first where the clock may cut the group short."""
        turn = 1
        for each in self._remaining() if self.deadline < math.inf else self._in_order():
            if self.baseline.refusal or all(other.refusal for other in self.challengers):
                return
            if self.order.is_inspection:
                self._inspect(each, programs[each])
                continue
            with each.may_refuse():
                run = self._start(each, programs[each])
                wait_and_suspend(run.held, self._timeout(programs[each].work), "its start-up")
                run.warm_up()
                turn = turns.alone(run, self.pace, turn)
            each.finish()

    def _inspect(self, side: Side, program: Program) -> None:
        with side.may_refuse():
            target = side.contender.target
            side.record = target.inspect(program, self.pace, program.work.timeout, side.log)

    def _round(self, challenger: Side) -> Round:
        own, baseline = _recorded(challenger), _recorded(self.baseline)
        if own and self.order.is_solo:
            return Round(self.number, self.host.machine, "ok", cell=own)
        if own and baseline and self.order.is_rehearsal:
            return self._rehearsed(own, baseline)
        run, other = challenger.run, self.baseline.run
        if not (own and baseline and run and other):
            return self._refused(challenger if challenger.refusal else self.baseline)
        if len(self.challengers) > 1 and self.is_together:  # it may have left before the others
            baseline = replace(baseline, turns=baseline.turns[: len(own.turns)])
        cell = challenger.contender.cell
        with challenger.may_refuse():
            return Round(
                self.number,
                self.host.machine,
                "ok",
                baseline=other.beside(run, baseline),
                cell=run.beside(other, own),
                **outputs.likeness(other.first_results, run.first_results, cell),
            )
        return self._refused(challenger)

    def _rehearsed(self, own: SideRecord, baseline: SideRecord) -> Round:
        found = Round(self.number, self.host.machine, "ok", baseline=baseline, cell=own)
        assert own.rehearsal and baseline.rehearsal
        if failure := baseline.rehearsal.failure:
            status = "skipped" if baseline.rehearsal.is_out_of_time else "failed"
            return replace(found, status=status, reason=f"in the original, {failure}")
        if failure := own.rehearsal.failure:
            return replace(found, status="skipped", reason=failure)
        return found

    def _refused(self, side: Side) -> Round:
        error, work = side.refusal, side.contender.target.work
        assert error is not None
        reason, tail = failures.describe(error, side.log.text(), work)
        if side is self.baseline and self.order.is_comparison:
            reason = f"in {work.name}, {reason}"
        elif side is self.baseline:
            reason = f"in the {self.order.against} baseline, {reason}"
        found = Round(self.number, self.host.machine, error.status, reason, log_tail=tail)
        return replace(found, out_of_time=isinstance(error, OutOfTimeError))

    def _log_text(self, challenger: Side) -> str:
        texts = {
            name: failures.without_secrets(each.log.text(), each.contender.target.work)
            for name, each in (("baseline", self.baseline), ("cell", challenger))
        }
        return "".join(f"--- {name}\n{text}\n" for name, text in texts.items() if text)


def _recorded(side: Side) -> SideRecord | None:
    work = side.contender.target.work
    refused = [failures.without_secrets(one, work) for one in side.log.refused]
    return side.record and replace(side.record, refused=refused)


def _rate(taken: Sequence[Turn]) -> float:
    return sum(turn.items for turn in taken) / sum(turn.wall_s for turn in taken)
