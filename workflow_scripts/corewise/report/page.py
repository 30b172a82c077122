"""Fills the page: one file, with nothing to fetch."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup, escape

import corewise
from corewise.analyse.objections import objection
from corewise.analyse.study import Outcome, Study
from corewise.config.cells import layout_of
from corewise.records.modes import MODES
from corewise.records.rounds import ReadBack
from corewise.report import exports, sentences, words
from corewise.report.announce import MOST_CHARTED
from corewise.report.answer import Answer
from corewise.report.why_no_faster import why_no_faster

if TYPE_CHECKING:
    from corewise.analyse.scaling import Scaling
    from corewise.report.canvas import Chart

TEMPLATES = Path(__file__).parent / "templates"
# Past these a page is neither quick to build nor to read; the tables beside it hold everything.
MOST_CARDS = 6
MOST_ROWS = 60


@dataclass(frozen=True)
class PageSection:
    anchor: str
    title: str
    answer: Answer
    charts: "list[Chart]"
    fits: "dict[str, Scaling]"
    rows: list[Outcome]
    rows_left_out: int

    @property
    def about_the_gil(self) -> str:
        return sentences.about_the_gil(self.answer.study)

    @property
    def refusals(self) -> list[str]:
        return exports.refusals(self.answer.study.outcomes)


def notes(outcome: Outcome, study: Study) -> list[str]:
    cell, found = outcome.cell, []
    layout = layout_of(cell, study.work.today)
    threads = (layout.loader_workers or layout.workers) * (layout.native_threads or 1)
    if threads > study.machine.usable and MODES[cell.mode].counts:
        found.append("more threads than cores")
    if limit := why_no_faster(outcome, study):
        found.append(f"why no faster: {limit}")
    if cell != study.work.default and (barred := objection(outcome, study.target)):
        found.append(f"not recommended: {barred.reason}")
    seen = outcome.own.read_back
    found += [
        f"{name} stops at {words.count(seen.pools[name], 'thread')}" for name in seen.at_ceiling
    ]
    found += exports.row_notes(outcome)
    if outcome.own.score is not None and outcome.baseline.score is not None:
        found.append(f"score {outcome.baseline.score:.4g} → {outcome.own.score:.4g}")
    if seen.gil is False:
        found.append("GIL off")
    return found


def _prose(text: str) -> Markup:
    """Escapes the text, and then sets `this` as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def _section(at: int, answer: Answer, several_machines: bool) -> PageSection:
    study = answer.study
    rows = sorted(
        study.cells,
        key=lambda o: (o.status != "failed", not o.ok, -o.ratio.value if o.ok else 0),
    )
    shown = [row for place, row in enumerate(rows) if place < MOST_ROWS or row is study.default]
    title = words.title(study.work)
    if several_machines:
        title += f" on {study.machine.label}"
    drawn, fits = [], {}
    if shown and not (study.work.goal.tune and study.stage("screen")):
        from corewise.report.charts import Charts  # seconds of imports, which `why` cannot spare

        charts = Charts(study)
        drawn, fits = list(charts.all()) if at < MOST_CHARTED else [], charts.fits
    if answer.best and (curves := answer.best.outcome.rehearsals[:1]) and curves[0][0].trains:
        from corewise.report.loss_curves import loss_curves

        drawn = [*loss_curves(*curves[0]), *drawn]
    return PageSection(f"w{at + 1}", title, answer, drawn, fits, shown, len(rows) - len(shown))


def _versions(seen: ReadBack) -> str:
    text = f"Python {seen.python_version}"
    if seen.free_threaded:
        text += " (free-threaded)"
    if seen.torch_version:
        text += f" with torch {seen.torch_version}"
    return text


def _template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"prose": _prose, "rate": words.rate, "duration": words.duration}
    return templates.get_template(name)


def render_answers(answers: Sequence[Answer]) -> str:
    """The page's opening alone, to stand inside another page."""
    return _template("answers.html").render(answers=answers, words=words)


def render(answers: Sequence[Answer]) -> str:
    machines = {each.study.machine.label: each.study.machine for each in answers}
    sections = [_section(at, each, len(machines) > 1) for at, each in enumerate(answers)]
    ran = [outcome for each in answers for outcome in each.study.outcomes if outcome.ok]
    seen = [outcome.own.read_back for outcome in ran]
    seen += [each.study.inspected.read_back for each in answers if each.study.inspected]
    versions = {_versions(back) for back in seen if back.python_version}
    times = [turn.started_at for one in ran for side in one.own.records for turn in side.turns[:1]]
    days = sorted({datetime.fromtimestamp(at, UTC).date().isoformat() for at in times})
    script = (TEMPLATES / "copy.js").read_text(encoding="utf-8")
    return _template("report.html").render(
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        compared=[each.study for each in answers if each.study.compared],
        verdicts=[each.comparison for each in answers if each.comparison],
        sections=sections,
        as_cards=len(sections) <= MOST_CARDS,
        most_charted=MOST_CHARTED,
        machines=list(machines.values()),
        versions=sorted(versions),
        days=days,
        has_rounds=bool(ran),
        failed=sum(len(each.study.failed) for each in answers),
        sweeps=sentences.best_of_sweeps(answers),
        corewise_version=corewise.__version__,
        modes=MODES,
        notes=notes,
        sentences=sentences,
        words=words,
    )
