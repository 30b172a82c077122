"""The plan, as shown before anything is measured."""

import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

from corewise.config.cells import layout_of
from corewise.config.command_line import CommandLine
from corewise.config.secret_words import Hider
from corewise.measure.target import Target
from corewise.processes import shell
from corewise.records import notebooks
from corewise.records.machine import Machine
from corewise.records.orders import LOOKS, Order, Plan, PlannedWork
from corewise.records.work import Work
from corewise.report import words
from corewise.report.outlook import Outlook
from corewise.targets import target_of
from corewise.tune import forecast
from corewise.tune.costs import CHARTS_S, MOST_PROBES, REPORT_S

# One screen.
MOST_LINES = 20
# Past this a page is neither quick to build nor to read; the tables beside it hold everything.
MOST_CHARTED = 12
NO_BASH = "  There is no bash here, so a crash before a `|` in it would go unseen."
# By whether writes are private, and whether there is a network.
SANDBOXES = {
    (True, False): "what a run writes is thrown away, and it has no network.",
    (True, True): "what a run writes is thrown away, but what it does over the network is real.",
    (False, False): "writes are real: each run changes your files. It has no network.",
    (False, True): "writes are real: each run changes your files, and may use the network.",
}


@dataclass(frozen=True)
class Forecast:
    """Of one workload, over all values of its sweep."""

    target: Target
    cells: int
    jobs: int
    seconds: float

    @classmethod
    def of(cls, sweep: Plan, missing: Mapping[str, int], cores: float) -> "Forecast":
        orders = [order for planned in sweep for order in planned.orders]
        return cls(
            target=target_of(sweep[0].work),
            cells=sum(order.stage == "matrix" for order in orders),
            jobs=sum(missing[order.id] for order in orders),
            seconds=sum(forecast.seconds(target_of(w), own, missing, cores) for w, own in sweep),
        )

    @property
    def is_a_guess(self) -> bool:
        return self.jobs > 0 and self.target.guessed_run_s is not None

    def line(self, width: int) -> str:
        work = self.target.work
        time = "measured already"
        if self.jobs:
            time = f"about {words.duration(math.ceil(self.seconds))}"
        if self.is_a_guess:
            time += f" if a run takes {self.target.guessed_run_s:g} s"
        if work.goal.tune:
            time += ", tuned"
        size = f"{words.count(self.cells, 'way')} to run it, {words.count(work.rounds, 'time')}"
        if work.auto_rounds:
            size += " or more"
        return f"  {work.name:<{width}}  {size} each: {time}"


def closing_s(plan: Plan) -> float:
    """What a run takes beside its timing jobs."""
    return REPORT_S + CHARTS_S * min(len(plan), MOST_CHARTED)


def announce(plan: Plan, missing: Mapping[str, int], machine: Machine) -> str:
    if all(work.only_inspects for work, _ in plan):
        compares = any(work.against for work, _ in plan)
        doing = "Timing them in turns" if compares else "Watching where the time goes"
        return f"{doing}. Leave the machine idle until it is done."
    in_matrix = sum(order.stage == "matrix" for _, orders in plan for order in orders)
    cells, jobs = words.count(in_matrix, "way"), sum(missing.values())
    if not jobs:
        return f"All {cells} of the matrix are measured already."
    if in_matrix == 1 and (goal := plan[0].work.goal).tune:
        most = words.duration(goal.budget_s)
        return f"Tuning for up to {most}. Leave the machine idle until it is done."
    forecasts = [Forecast.of(sweep, missing, machine.usable) for sweep in _by_workload(plan)]
    time = words.duration(closing_s(plan) + sum(each.seconds for each in forecasts))
    if any(each.is_a_guess for each in forecasts):
        time += " (a guess)"
    lines = [f"Plan: {cells} on {machine.label}; {words.count(jobs, 'job')} to run, about {time}."]
    width = min(30, max(len(planned.work.name) for planned in plan))
    for at, each in enumerate(forecasts):
        if at < MOST_LINES or each.target.is_command:
            lines.append(each.line(width))
    if len(forecasts) > MOST_LINES:
        lines.append(f"  ({len(forecasts)} workloads in all)")
    lines.append("Leave the machine idle until it is done.")
    return words.printable("\n".join(lines))


def first_outlook(plan: Plan, missing: Mapping[str, int], machine: Machine) -> Outlook:
    matrix_s = all_s = 0.0
    for work, orders in plan:
        matrix_s += forecast.matrix_s(target_of(work), orders, missing, machine.usable)
        all_s += forecast.seconds(target_of(work), orders, missing, machine.usable)
    return Outlook(sum(missing.values()), matrix_s, all_s - matrix_s + closing_s(plan))


def about_writes(plan: Plan, missing: Mapping[str, int]) -> str:
    """How often work runs from its start to its end, and what becomes of all that it writes."""
    lines = []
    for planned, *_ in _by_workload(plan):
        target = target_of(planned.work)
        if not target.is_command:
            continue
        line = f"`{Hider(os.environ).text(target.label)}` {_how_often(planned, missing)}."
        if line in lines:
            continue
        lines.append(line)
        if CommandLine.of(target.label).has_pipe and not shell.bash():
            lines.append(NO_BASH)
        if name := CommandLine.of(target.label).notebook:
            places = notebooks.not_run(os.path.join(planned.work.folder, name))
            lines += [f"Shell escapes and magics are not run: {', '.join(places)}."] * bool(places)
    for kind, text in SANDBOXES.items():
        names = dict.fromkeys(work.name for work, _ in plan if (work.private, work.network) == kind)
        if names.keys() == {work.name for work, _ in plan}:
            lines.append(text[0].upper() + text[1:])
        elif names:
            lines.append(f"In {', '.join(names)}, {text}")
    return words.printable("\n".join(lines))


def about_survey(work: Work) -> str:
    writes = "thrown away" if work.private else "real"
    command = Hider(os.environ).text(str(work.command))
    return words.printable(f"Running `{command}` once, to find its steps. Its writes are {writes}.")


def _by_workload(plan: Plan) -> list[Plan]:
    return [list(sweep) for _, sweep in itertools.groupby(plan, lambda each: each.work.name)]


def _runs(work: Work, order: Order) -> int:
    """In one round."""
    if order.is_inspection:
        return 0 if work.profile.survey_s else layout_of(order.cell, work.today).workers
    return 1 + layout_of(order.cell, work.today).workers


def _how_often(planned: PlannedWork, missing: Mapping[str, int]) -> str:
    work, orders = planned
    if work.is_compared:
        return "will start at least once for each round of the comparison"
    if work.only_inspects:
        return "will run twice: to be watched, and with its long loops cut short"
    runs = sum(missing[order.id] * _runs(work, order) for order in orders)
    if not runs:
        return "may run again, to explain, tune or confirm"
    if work.goal.tune:
        return "will run many times" + ", with its loops cut short" * bool(work.profile.steps)
    more = ""
    if work.rounds > 1:
        final_rounds = max(work.rounds, LOOKS[-1]) if work.has_margin else work.rounds
        later = 2 * (work.rounds * MOST_PROBES + final_rounds * forecast.MOST_FINALISTS)
        if work.auto_rounds:
            later += (final_rounds - work.rounds) * sum(
                _runs(work, o) for o in orders if o.has_looks
            )
        more = f", and up to {later} more to explain and confirm"
    if work.profile.steps:
        return f"will start {runs} times{more}, and be stopped early or have its loops cut short"
    return f"will run {runs} times{more} (oftener if a run times under {work.seconds:g} s)"
