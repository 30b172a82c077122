"""Fills the page: one file, with no script and nothing to fetch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

import corewise
from corewise.analyse import ranking, words
from corewise.analyse.advice import Advice, payback_steps
from corewise.analyse.scaling import Scaling
from corewise.analyse.study import Outcome, Study
from corewise.plan.modes import MODES
from corewise.report import sentences
from corewise.report.canvas import Chart
from corewise.report.charts import Charts

# Past these a page is neither quick to build nor to read; the tables beside it hold everything.
MOST_CHARTED = 12
MOST_CARDS = 6
MOST_ROWS = 60


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    advice: Advice
    charts: list[Chart]
    fits: dict[str, Scaling]
    rows: list[Outcome]
    rows_left_out: int


def notes(outcome: Outcome, study: Study) -> list[str]:
    cell, found = outcome.cell, []
    threads = cell.threads * cell.options.get("threads_per_worker", 1)
    if threads > study.machine.usable and MODES[cell.mode].counts:
        found.append("more threads than cores")
    if cell != study.work.default and (objection := ranking.objection(outcome, study.work)):
        found.append(f"not recommended: {objection}")
    seen = outcome.own.read_back
    found += [
        f"{name} stops at {words.count(seen.pools[name], 'thread')}" for name in seen.at_ceiling
    ]
    if seen.gil is False:
        found.append("GIL off")
    was_s, now_s = outcome.baseline.startup_s(), outcome.startup_s
    if was_s and now_s and now_s > was_s + 0.25 and outcome.ratio.value > 1.05:
        found.append(f"start-up paid off after {payback_steps(now_s - was_s, outcome):,} steps")
    return found


def _prose(text: str) -> Markup:
    """Escapes the text, and then sets `this` as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def _section(at: int, advice: Advice, several_machines: bool) -> Section:
    study = advice.study
    charts = Charts(study)
    rows = sorted(
        study.cells,
        key=lambda o: (o.status != "failed", not o.ok, -o.ratio.value if o.ok else 0),
    )
    shown = [row for place, row in enumerate(rows) if place < MOST_ROWS or row is study.default]
    title = words.title(study.work) + f" on {study.machine.label}" * several_machines
    drawn = list(charts.all()) if at < MOST_CHARTED else []
    return Section(f"w{at + 1}", title, advice, drawn, charts.fits, shown, len(rows) - len(shown))


def render(advice: Sequence[Advice]) -> str:
    machines = {each.study.machine.label: each.study.machine for each in advice}
    sections = [_section(at, each, len(machines) > 1) for at, each in enumerate(advice)]
    ran = [outcome for each in advice for outcome in each.study.outcomes if outcome.ok]
    seen = [outcome.own.read_back for outcome in ran]
    versions = {
        f"Python {back.python_version}"
        + " (free-threaded)" * back.free_threaded
        + (f" with torch {back.torch_version}" if back.torch_version else "")
        for back in seen
        if back.python_version
    }
    times = [record.turns[0].started_at for outcome in ran for record in outcome.own.records]
    days = sorted({datetime.fromtimestamp(at, UTC).date().isoformat() for at in times})
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"prose": _prose, "rate": words.rate, "duration": words.duration}
    return templates.get_template("report.html").render(
        sections=sections,
        as_cards=len(sections) <= MOST_CARDS,
        most_charted=MOST_CHARTED,
        machines=list(machines.values()),
        versions=sorted(versions),
        days=days,
        failed=sum(o.status == "failed" for each in advice for o in each.study.outcomes),
        sweeps=sentences.best_of_sweeps(advice),
        corewise_version=corewise.__version__,
        modes=MODES,
        notes=notes,
        sentences=sentences,
        words=words,
    )
