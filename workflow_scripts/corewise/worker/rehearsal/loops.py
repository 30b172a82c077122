"""Follows a script through its loops, and cuts those in which a model runs.

The first rehearsal decides by the clock where to cut. Later ones are given counts.
A loop that is cut runs one closing iteration. That has the loop's last item, and takes the
branches that were still to come, such as `if step % 1000 == 0`.
"""

from __future__ import annotations

import contextlib
import itertools
import operator
import os
import statistics
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from corewise.records.rehearsal import (
    ONLY_TRAINING,
    SKIP_AHEAD,
    START_UP,
    THE_REST,
    TRAINING,
    CutLoop,
    Cuts,
    JobPart,
)
from corewise.worker.rehearsal import costs
from corewise.worker.rehearsal.costs import Parts
from corewise.worker.rehearsal.late_training import LateTraining
from corewise.worker.rehearsal.lengths import (
    Countdown,
    last_of,
    length_of,
    list_among,
    list_on_own_line,
)
from corewise.worker.rehearsal.spans import OpenSpan, Pass
from corewise.worker.rehearsal.turns import TurnTaker

# With twelve steps a side, identical copies differed by 1 to 5%; with six, once by 28%.
INNER = 12
# A CNN's first 6 to 18 steps took 45% longer than the rest, so a first pass runs well beyond them.
FIRST_INNER = 48
# With the closing iteration that is three epochs, so a second and a last one are both seen.
OUTER = 2
# A quicker pass costs little to finish, and may be one over layers, whose result needs them all.
LEAST_S = 0.7
# Slow iterations are steady enough for few to do, and a growing cost shows within this time.
MOST_S = 4.0
# But a few batches of texts, whose lengths vary, gave a job's time a quarter too low.
MOST_UNEVEN_S = 12.0
# A library may take its longest items first, so a sample gets this many times those of that time.
SAMPLE_FACTOR = 4
# After so many iterations or passes with no model in them, a loop runs unwatched for as many.
IDLE_FROM = 256
# By this iteration, caches and a loader's queues have reached their usual size.
SETTLED_AT = 4


class Loops:
    """Its public methods are called by the code that `source` has rewritten."""

    forever = staticmethod(itertools.count)

    def __init__(self, cuts: Cuts, turns: TurnTaker, tell: Callable[..., None]) -> None:
        self.cuts, self.turns, self.tell = cuts, turns, tell
        self.level, self.limits, self.is_first = (
            cuts.level,
            dict(cuts.limits or {}),
            cuts.limits is None,
        )
        self.clock, self.charged_until = turns.clock, turns.clock()
        self.imported_at = self.active_since = self.noted_at = self.uncut_s = 0.0
        self.is_sampled = False
        self.events: Counter[str] = Counter()
        self.keys_in_source: set[str] = set()
        self.reached: set[str] = set()
        self.thread = threading.get_ident()
        self.stack: list[OpenSpan] = [OpenSpan(START_UP, "", START_UP)]
        self.finished: list[Parts] = []
        self.activity = self.untimed_depth = self.samples = 0
        self.is_inside_model = False
        self.is_compiling: Callable[[], bool] = bool
        self.has_peers: Callable[[], bool] = bool
        self.idle: set[str] = set()
        self.idle_passes: Counter[str] = Counter()
        self.longest: Counter[str] = Counter()
        self.branch_costs: dict[str, list[Parts]] = defaultdict(list)
        self.last_gaps: dict[str, tuple[int, int]] = {}
        self.most_iterations: dict[str, int] = {}
        self.seen: dict[str, CutLoop] = {}
        self.aliases: dict[str, str] = {}
        self.training = LateTraining()
        os.register_at_fork(after_in_child=lambda: setattr(self, "thread", 0))

    @property
    def is_followed(self) -> bool:
        """Only the main thread is, and not within a model, where a loop is part of one step."""
        if self.is_compiling() or self.is_inside_model:
            return False
        return threading.get_ident() == self.thread

    @property
    def is_recorded(self) -> bool:
        """Recording slows a step, so most iterations are only timed."""
        passes = (span for span in self.stack if isinstance(span, Pass))
        return self.cuts.is_recorded and all(one.is_recorded for one in passes)

    def note(self, role: str, event: str) -> None:
        """`event` is one of `records.steps.KINDS`."""
        self.imported()  # at the latest, for a script whose imports lie in its functions
        self.turns.hold_if_due(self.events)
        now = self.clock()
        if self.activity and not any(span.key in self.limits for span in self.stack):
            self.uncut_s += now - self.noted_at
            if self.cuts.most_uncut_s is not None and self.uncut_s > self.cuts.most_uncut_s:
                self.tell(misaligned=True)
                os._exit(0)
        self.active_since, self.noted_at = self.active_since or now, now
        self.activity += 1
        self.events[event] += 1
        self.stack[-1].roles.add(role)
        if role == TRAINING and not self.training.has_begun:
            self.training.has_begun = True
            for span in self.stack:
                if isinstance(span, Pass) and not span.is_closing:
                    span.begin_anew()

    def note_samples(self, count: int) -> None:
        """A model is given so many. A loop of a library's cannot be cut, but its list can."""
        self.samples += count
        is_in_no_loop = len(self.stack) == 1 and not self.finished
        if self.cuts.may_ask_for_sample and is_in_no_loop and self.uncut_s > MOST_S:
            kept, given = SAMPLE_FACTOR * self.samples, list_on_own_line()
            if given and 2 * kept < given[1] and not self.events["backward"]:
                self.tell(sample=[*given, kept])
                os._exit(0)

    def imported(self) -> None:
        """The main file's opening imports are over. From here on, the script takes turns."""
        if not self.imported_at and self.is_followed:
            self.imported_at = self.clock()
            self.turns.hold(self.events)

    def reach(self, place: str) -> None:
        """An edited line is about to run, in this process or in a worker."""
        if not self.is_compiling() and place not in self.reached:
            self.reached.add(place)
            self.tell(reached=place)

    def sampled(self, items: Any) -> Any:
        """The start of the list that `Cuts.sample` names, in place of all of it."""
        _, length, kept = self.cuts.sample or ("", -1, 0)
        if type(items) not in (list, tuple) or len(items) != length:
            return items
        self.is_sampled = True
        return items[:kept]

    def untimed(self) -> Loops:
        """A context for the rehearsal's own work. It may nest, and is cheap to enter."""
        return self

    def __enter__(self) -> None:
        self._charge()
        self.untimed_depth += 1

    def __exit__(self, *_: object) -> None:
        self._charge()
        self.untimed_depth -= 1

    @contextlib.contextmanager
    def timed_as(self, name: str, place: str) -> Iterator[None]:
        span = OpenSpan(name, place, name)
        self._open(span)
        try:
            yield
        finally:
            self._close(span).inner.append(span.parts())

    def parts(self) -> list[JobPart]:
        self._charge()
        return list(costs.added([*self.finished, self.stack[0].parts()]).values())

    def over(
        self, key: str, place: str, exit_place: str, is_library: bool, names: str, items: Any
    ) -> Any:
        """`names` are the variables in what the loop goes over."""
        if not self.is_followed or self.idle_passes[key] > IDLE_FROM:
            return items
        # A library's own conditions may end its loop at any step.
        size = None if is_library and exit_place else length_of(items)
        loop = Pass(key, place, size, OUTER if key in self.longest else INNER)
        if self.is_first and len(self.stack) == 1:
            loop.source = list_among(names.split(), sys._getframe(1), size)
            given = list_on_own_line() if is_library else None
            loop.source = given if given and given[1] == length_of(items) else loop.source
        return itertools.chain.from_iterable(self._batches(loop, exit_place, items))

    def is_due(self, key: str, branch: str, result: Any, period: Any) -> Any:
        loop = self._pass_of(key)
        if loop is None or type(period) is not int or period < 1:
            return result
        loop.shares_due[branch] += 1 / period
        if result or not self._may_force(loop) or len(self.branch_costs[branch]) > 1:
            return result
        loop.forced = branch
        return True

    @contextlib.contextmanager
    def branch(self, key: str, branch: str, place: str) -> Iterator[None]:
        loop = self._pass_of(key)
        if loop is None or branch not in loop.shares_due:
            yield
            return
        span = OpenSpan(branch, place, "periodic work")
        self._open(span)
        try:
            yield
        finally:
            self._close(span)
            self.branch_costs[branch].append(span.parts())
            if loop.forced != branch:
                loop.branches.append(span.parts())

    def compare(self, key: str, site: str, is_exit: bool, left: Any, how: str, right: Any) -> Any:
        result = getattr(operator, how)(left, right)
        if not (type(left) is type(right) is int) or (loop := self._pass_of(key)) is None:
            return result
        gap = right - left
        seen = loop.countdowns.get(site)
        if seen is None:
            seen = loop.countdowns[site] = Countdown(is_exit, gap, gap, loop.position)
        elif not loop.is_closing:
            seen.see(gap, loop.position)
        seen.was_true |= result
        is_to_come = seen.ends_at is not None and seen.ends_at <= (loop.length or seen.ends_at)
        if not is_exit and how != "eq":
            left_over = (seen.ends_at or 0) - loop.position if is_to_come else None
            self.training.see(site, left_over)
        return result or (is_to_come and not seen.was_true and self._may_force(loop))

    def _may_force(self, loop: Pass) -> bool:
        return loop.is_closing and self.level == SKIP_AHEAD

    def _pass_of(self, key: str) -> Pass | None:
        span = self.stack[-1]
        return span if self.is_followed and isinstance(span, Pass) and span.key == key else None

    def _batches(self, loop: Pass, exit_place: str, items: Any) -> Iterator[Iterable[Any]]:
        """The items one by one; or many at once, at no cost, for as long as no model runs."""
        self._open(loop)
        began_with, settled = self.activity, (0.0, 0)
        ticked_at = self.clock()
        try:
            iterator = iter(items)
            for item in iterator:
                before = self.activity
                loop.position += 1
                if loop.position > IDLE_FROM and before == began_with:
                    self.idle.add(loop.key)
                    yield itertools.chain([item], itertools.islice(iterator, IDLE_FROM - 1))
                    self.idle.discard(loop.key)
                    loop.begun_at = loop.position = loop.position + IDLE_FROM - 1
                    self._charge()
                    loop.idle_s, loop.own_s = loop.idle_s + loop.own_s, 0.0
                    continue
                yield (last_of(items) if self._may_force(loop) else []) or [item]
                if self.activity == began_with:
                    loop.begun_at = loop.position
                    continue
                with self.untimed():
                    loop.end_iteration(self.clock() - ticked_at)
                    ticked_at = self.clock()
                    loop.busy += self.activity > before
                    loop.warm_at = loop.warm_at or self.clock()
                    if loop.is_closing:
                        return
                    if loop.busy == SETTLED_AT:
                        settled = _resources()
                    if self._is_enough(loop, self.clock() - loop.warm_at):
                        loop.is_closing = True
                        self._note_cut(loop, exit_place, settled)
        finally:
            self._end(loop, self.activity > began_with)

    def _is_enough(self, loop: Pass, elapsed_s: float) -> bool:
        if loop.position + 1 >= (loop.length or loop.position + 2) or self.training.is_awaited:
            return False
        if not self.is_first:
            return 0 < self._given_limit(loop) <= loop.progress
        if limit := self.limits.get(loop.key):  # by now it is warm
            return loop.progress >= max(min(limit, OUTER), min(limit, FIRST_INNER) // 4)
        if loop.busy < OUTER or loop.progress < self.longest[loop.key]:
            return False  # an earlier pass that ran whole must do so in later rehearsals too
        if self.level == ONLY_TRAINING and not (loop.is_outer or TRAINING in loop.roles):
            return False
        if self.has_peers():  # ranks must cut alike, and their clocks differ
            return loop.is_outer or loop.busy >= INNER
        is_long = (loop.length or 0) > FIRST_INNER
        is_unsure = is_long and loop.busy < INNER and costs.is_uneven(loop.seconds)
        if loop.is_outer or elapsed_s >= (MOST_UNEVEN_S if is_unsure else MOST_S):
            return True
        if loop.busy < FIRST_INNER or elapsed_s < LEAST_S or costs.may_grow(loop.seconds):
            return False
        return loop.length is None or loop.length > 2 * loop.position

    def _given_limit(self, loop: Pass) -> int:
        """A loop that is new in this version takes that of one as long which is gone from it."""
        if loop.key not in self.cuts.lengths and loop.key not in self.aliases:
            gone = self.cuts.lengths.keys() - self.keys_in_source - set(self.aliases.values())
            alike = [key for key, length in self.cuts.lengths.items() if length == loop.length]
            if twin := next((key for key in alike if key in gone), None):
                self.aliases[loop.key] = twin
                self.limits |= {loop.key: self.limits[twin]} if twin in self.limits else {}
        return self.limits.get(loop.key, 0)

    def _described(self, loop: Pass) -> CutLoop:
        return CutLoop(
            self.aliases.get(loop.key, loop.key),
            loop.place,
            loop.length if loop.is_closing else loop.length or loop.position,
            limit=loop.progress if loop.is_closing else 0,
            iteration_s=statistics.median_low(loop.elapsed_s or [0.0]),
            is_outer=loop.is_outer,
            is_nested=any(isinstance(span, Pass) and span is not loop for span in self.stack),
            source=loop.source,
        )

    def _note_cut(self, loop: Pass, exit_place: str, settled: tuple[float, int]) -> None:
        self.limits.setdefault(loop.key, loop.progress)
        if loop.key in self.seen and self.seen[loop.key].limit:
            return
        now = _resources() if loop.busy > SETTLED_AT else settled
        leaves = "" if loop.counted_end is not None else exit_place
        piled: dict[str, Any] = {
            "piled_mb": now[0] - settled[0],
            "piled_files": now[1] - settled[1],
        }
        self.seen[loop.key] = replace(self._described(loop), exit_place=leaves, **piled)

    def _end(self, loop: Pass, is_busy: bool) -> None:
        if loop not in self.stack or threading.get_ident() != self.thread:
            return
        outside = self._close(loop)
        if not is_busy:
            self.idle_passes[loop.key] += loop.key not in self.longest
            if self.idle_passes[loop.key] > IDLE_FROM:
                self.idle.add(loop.key)
            outside.own_s += loop.idle_s + loop.own_s
            outside.inner += [*loop.inner, *loop.branches]
            return
        self.idle.discard(loop.key)
        if loop.key not in self.seen:
            self.seen[loop.key] = self._described(loop)
        self.longest[loop.key] = max(self.longest[loop.key], loop.progress)
        outside.has_cut_inside |= loop.is_closing or loop.is_outer or loop.has_cut_inside
        self._note_shared_counters(loop)
        parts = loop.whole(self.branch_costs)
        if outside is self.stack[0]:
            self._begin_the_rest()
            parts = self._within_counters(parts)
        outside.inner.append(parts)
        self.charged_until = self.clock()

    def _begin_the_rest(self) -> None:
        """Start-up ends where the first loop with a model begins."""
        if not self.finished:
            root = self.stack[0]
            root.roles.clear()
            self.finished.append(root.parts())
            root.key = root.name = THE_REST
            root.own_s, root.inner = 0.0, []

    def _note_shared_counters(self, loop: Pass) -> None:
        """A counter that goes on from pass to pass, as with `max_steps`, limits all of them."""
        for site, seen in loop.countdowns.items():
            if seen.is_exit and seen.ends_at is not None:
                first, last = self.last_gaps.get(site, (seen.first_gap, 0))
                if last and abs(seen.first_gap) <= abs(last):
                    self.most_iterations[loop.key] = 1 + first // seen.step
                self.last_gaps[site] = first, seen.gap

    def _within_counters(self, parts: Parts) -> Parts:
        shares = [
            most / parts[key].count for key, most in self.most_iterations.items() if key in parts
        ]
        share = min([1.0, *shares])
        return {
            key: replace(one, count=share * one.count, seconds=share * one.seconds)
            for key, one in parts.items()
        }

    def _open(self, span: OpenSpan) -> None:
        self._charge()
        self.stack.append(span)

    def _close(self, span: OpenSpan) -> OpenSpan:
        """Returns the span around it."""
        self._charge()
        self.stack.remove(span)
        self.stack[-1].has_cut_inside |= span.has_cut_inside
        return self.stack[-1]

    def _charge(self) -> None:
        now = self.clock()
        if not self.untimed_depth:
            self.stack[-1].own_s += now - self.charged_until
        self.charged_until = now


def _resources() -> tuple[float, int]:
    """This process's memory in MiB, and its open files."""
    with open("/proc/self/statm", "rb") as file:
        pages = int(file.read().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20, len(os.listdir("/proc/self/fd"))
