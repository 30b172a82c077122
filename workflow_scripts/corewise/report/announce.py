"""The plan, as shown before anything is measured."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from corewise.analyse import words
from corewise.measure.records import Machine
from corewise.plan import pace
from corewise.plan.cells import Order, Work, layout

MOST_LINES = 20
REPORT_S = 3.0
CHARTS_S = 1.2
# What the diagnosis and the ranking will ask for cannot be known yet; these are typical and most.
USUAL_PROBES, MOST_PROBES = 1.3, 3
USUAL_FINALISTS, MOST_FINALISTS = 1.3, 3
USUAL_TUNING_ROUNDS = 44
REAL_WRITES = "  Its writes are real: send them to $COREWISE_SCRATCH, a fresh folder for each run."
TRY_PRIVATE = "\n  Or set `writes: auto`, which throws them away."
PRIVATE_WRITES = (
    "are private: what a run writes in the project, your home folder and /tmp is thrown away.\n"
    "  The network, libraries' download caches and every other path stay real. Experiment\n"
    "  trackers are set to offline."
)

Entry = tuple[Work, list[Order]]


def printable(text: str) -> str:
    """Users' text must not move the cursor or change the terminal's colours."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def seconds(work: Work, orders: Sequence[Order], missing: Mapping[str, int], cores: float) -> float:
    total_s = sum(missing[order.id] * pace.job_seconds(work, order, cores) for order in orders)
    fresh = missing[orders[0].id]  # rounds of `default`, and so of all that follows from it
    if not fresh or work.profile.shape is None:
        return total_s
    probe_s = pace.job_seconds(work, Order(work.default, "probe", 1), cores)
    confirm_s = pace.job_seconds(work, Order(orders[-1].cell, "confirm", work.rounds), cores)
    if work.goal.tune:
        search_s = USUAL_TUNING_ROUNDS * probe_s + pace.COMPILE_S * work.profile.has_model
        room_s = max(0.0, work.goal.budget_s - fresh * probe_s)  # `default` is within the budget
        return total_s + min(room_s, search_s + 2 * work.rounds * confirm_s)
    if work.rounds > 1:
        total_s += fresh * (
            USUAL_PROBES * probe_s + USUAL_FINALISTS * confirm_s * (len(orders) > 1)
        )
    return total_s


def _how_often(entries: Sequence[Entry], missing: Mapping[str, int]) -> str:
    work, orders = entries[0]
    runs = sum(missing[o.id] * (1 + layout(o.cell, work.today).workers) for o in orders)
    if not runs:
        return "may run again, to explain, tune or confirm"
    later = 2 * work.rounds * (MOST_PROBES + MOST_FINALISTS) * (work.rounds > 1)
    more = f", and up to {later} more to explain and confirm" if later else ""
    if work.goal.tune:
        more = f", and as many more as fit in {words.duration(work.goal.budget_s)} of tuning"
    return f"will run {runs} times{more} (oftener if a run times under {work.seconds:g} s)"


def about_writes(ledger: Sequence[Entry], missing: Mapping[str, int]) -> str:
    """How often each command runs, and what becomes of all that the runs write."""
    lines = []
    for _, group in itertools.groupby(ledger, lambda entry: entry[0].name):
        entries = list(group)
        work = entries[0][0]
        if work.command is not None:
            lines.append(f"`{work.command}` {_how_often(entries, missing)}.")
            if not work.private:
                lines.append(REAL_WRITES + (TRY_PRIVATE if work.writes == "real" else ""))
    if any(work.private for work, _ in ledger):
        names = dict.fromkeys(work.name for work, _ in ledger if work.private)
        whose = (
            "Writes"
            if all(work.private for work, _ in ledger)
            else f"In {', '.join(names)}, writes"
        )
        lines.append(f"{whose} {PRIVATE_WRITES}")
    return printable("\n".join(lines))


def announce(ledger: Sequence[Entry], missing: Mapping[str, int], machine: Machine) -> str:
    cells, jobs = len(missing), sum(missing.values())
    if not jobs:
        return f"All {words.count(cells, 'cell')} of the matrix are measured already."
    lines, total_s, unknown = (
        [],
        REPORT_S + 2 * pace.STAGE_S + CHARTS_S * min(len(ledger), 12),
        False,
    )
    groups = [list(group) for _, group in itertools.groupby(ledger, lambda entry: entry[0].name)]
    width = min(30, max(len(entries[0][0].name) for entries in groups))
    for at, entries in enumerate(groups):
        work = entries[0][0]
        own_s = sum(seconds(*entry, missing, machine.usable) for entry in entries)
        own_jobs = sum(missing[order.id] for _, orders in entries for order in orders)
        total_s += own_s
        guess = work.command is not None and not work.stop_after and own_jobs > 0
        unknown = unknown or guess
        if at < MOST_LINES or work.command:
            size = words.count(sum(len(orders) for _, orders in entries), "cell")
            time = f"about {words.duration(math.ceil(own_s))}" if own_jobs else "measured already"
            time += f" if a run takes {pace.UNKNOWN_RUN_S:g} s" * guess + ", tuned" * work.goal.tune
            lines.append(
                f"  {work.name:<{width}}  {size} × {words.count(work.rounds, 'round')}, {time}"
            )
    if len(groups) > MOST_LINES:
        lines.append(f"  ({len(groups)} workloads in all)")
    head = (
        f"Plan: {words.count(cells, 'cell')} on {machine.label}; "
        f"{words.count(jobs, 'job')} to run, "
        f"about {words.duration(total_s)}{' (a guess)' * unknown} with probes and confirmation."
    )
    return printable("\n".join([head, *lines, "Leave the machine idle until it is done."]))
