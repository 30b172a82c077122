"""A recommended change as the user gets it: its name, what to paste, and what it costs."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from corewise.advise.recommendation import Choice
from corewise.analyse.intervals import Estimate
from corewise.analyse.losses import losses_in_equal_time
from corewise.analyse.objections import lossy_parts, splits_state
from corewise.analyse.study import Outcome, Study
from corewise.analyse.whole_job import WholeJob
from corewise.changes import is_costly
from corewise.config.cells import make_cell
from corewise.config.command_line import CommandLine
from corewise.records.edits import NO_FILE, Helper
from corewise.records.fix import InForce
from corewise.records.modes import MODES
from corewise.records.rehearsal import UNCHECKED
from corewise.rehearse import quality
from corewise.rehearse.same_results import AGREEING, Agreement
from corewise.report import exports, job, script_fix, words
from corewise.report.exports import HandedExport, handed


@dataclass(frozen=True)
class Recipe:
    outcome: Outcome
    name: str
    variables: dict[str, str | None]
    paste: str
    script: str | None
    needs_script: bool
    costs: list[str]
    job_gain: Estimate | None = None
    """Of a script whose rehearsals have timed more than its steps."""
    checked: Agreement | None = None
    quality: str = ""
    """How far its results are from the original's."""
    patch: bytes = b""
    patch_path: str = "fix.patch"
    in_force: InForce | None = None
    parts: list[script_fix.ChangeInWords] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    helpers: tuple[Helper, ...] = ()
    """The files that its lines need, and that no patch brings."""

    @classmethod
    def of(cls, choice: Choice, study: Study) -> "Recipe":
        outcome, delivery = choice.outcome, choice.delivery
        patch, is_script = choice.fix.patch, delivery.in_force is not None
        checked = job.results_of(study, outcome)
        return cls(
            outcome=outcome,
            name=words.describe(outcome.cell, study.target),
            variables=choice.fix.variables,
            paste=delivery.paste,
            script=delivery.script,
            needs_script=delivery.needs_script,
            costs=list(_costs(study, outcome, checked)),
            job_gain=WholeJob(study).gain(outcome) if outcome.rehearsals else None,
            quality=quality.in_words(*outcome.rehearsals[0], study.rehearsal)
            if outcome.rehearsals
            else "",
            checked=checked,
            patch=patch.diff.encode("latin-1") if patch else b"",
            in_force=delivery.in_force,
            parts=script_fix.parts(study, outcome) if is_script else [],
            notes=[
                *([job.results_sentence(checked)] if checked else []),
                *script_fix.notes(outcome),
                *exports.notes(outcome),
            ],
            helpers=choice.fix.lines.helpers,
        )

    @property
    def gain(self) -> Estimate:
        return self.job_gain or self.outcome.ratio

    @property
    def gain_in_words(self) -> str:
        is_of_steps = self.in_force and not self.job_gain and self.checked is None
        return f"{self.gain} for what was timed" if is_of_steps else str(self.gain)

    @property
    def summary(self) -> str:
        """Of a second answer, which alters the results."""
        cell = self.outcome.cell
        lossy = {name: value for name, value in cell.settings.items() if name in lossy_parts(cell)}
        name = words.describe(make_cell(cell.python, "default", **lossy))
        return f"{self.gain.value:.2f}× with {name} too; {self.quality}"

    @property
    def patch_text(self) -> str:
        return self.patch.decode(errors="replace")

    @property
    def own_changes(self) -> list[str]:
        """The lines of its patch that are about the user's files."""
        return self.patch_text.partition(f"\n--- {NO_FILE}\n")[0].splitlines()[1:]

    @property
    def added_files(self) -> list[str]:
        return re.findall(rf"(?m)^--- {NO_FILE}\n\+\+\+ b/(.*?)\t?$", self.patch_text)

    @property
    def exports(self) -> list[HandedExport]:
        return handed(self.outcome, os.path.dirname(self.patch_path))

    @property
    def steps(self) -> str:
        """What to type and to paste."""
        applying = f"# In the config's folder:\ngit apply {shlex.quote(self.patch_path)}"
        blocks = [applying] if self.patch else []
        for helper in self.helpers:
            path = os.path.join(os.path.dirname(self.exports[0].path), helper.file)
            blocks.append(f"# Beside your code:\ncp {shlex.quote(path)} .")
        return "\n\n".join(filter(None, [*blocks, self.paste]))

    @property
    def without_editing(self) -> str:
        """Empty for a function."""
        if self.in_force is None:
            return ""
        command = self.in_force.command
        quoted = command if CommandLine.of(command).is_plain else shlex.quote(command)
        folder = os.path.dirname(self.patch_path)
        results = "" if folder in ("", "results") else f" --results {shlex.quote(folder)}"
        return f"corewise exec{results} -- {quoted}"

    @property
    def apply(self) -> str:
        """With the script, if the lines are not enough."""
        if self.script and self.needs_script:
            return f"{self.steps}\n\n# The complete script:\n{self.script}"
        return self.steps

    @property
    def results(self) -> str:
        return _results(self.outcome)

    def to_json(self) -> dict[str, Any]:
        cell, gain = self.outcome.cell, self.gain
        checked = self.checked or Agreement(UNCHECKED, f"there was no rehearsal; {self.results}")
        return {
            "python": cell.python,
            "mode": cell.mode,
            "threads": cell.threads,
            "settings": cell.settings,
            "gain": gain.value,
            "gain_low": gain.low,
            "gain_high": gain.high,
            "step_gain": self.outcome.step_gain,
            "results": {"verdict": checked.verdict, "reason": checked.reason},
            "quality": self.quality if lossy_parts(cell) else None,
            "apply": self.apply,
            "items_per_s_before": self.outcome.baseline.rate.value,
            "items_per_s_after": self.outcome.own.rate.value,
            "output_error": self.outcome.output_error,
            "variables": self.variables,
            "script": self.script,
            "patch": self.patch_text or None,
            "changes": [part.to_json() for part in self.parts],
            "notes": self.notes if self.job_gain else [self.results, *self.notes],
            "exports": [export.to_json() for export in self.exports],
            "score_before": self.outcome.baseline.score,
            "score_after": self.outcome.own.score,
            "in_force": self.in_force and asdict(self.in_force),
        }


def _costs(study: Study, outcome: Outcome, checked: Agreement | None) -> Iterator[str]:
    own, before = outcome.own, outcome.baseline
    # Rounds of the first release have no figure for their baseline.
    memory_before = before.memory_mb or (study.default.own.memory_mb if study.default else None)
    if own.memory_mb and memory_before:
        yield f"peak memory {memory_before:,.0f} → {own.memory_mb:,.0f} MiB"
    was, now = words.duration(before.latency_p50_s), words.duration(own.latency_p50_s)
    yield f"a step takes {was} → {now}"
    if startup := _startup(study, outcome):
        yield startup
    if exporting := exports.cost(outcome):
        yield exporting
    if outcome.rehearsals and lossy_parts(outcome.cell):
        yield quality.in_words(*outcome.rehearsals[0], study.rehearsal)
    elif checked is None or checked.verdict not in AGREEING:
        yield _results(outcome)
    if own.score is not None and before.score is not None:
        yield f"score {before.score:.4g} → {own.score:.4g}"
    if MODES[outcome.cell.mode].changes_results and (losses := losses_in_equal_time(outcome)):
        yield f"loss in equal time {losses.baseline:.3g} → {losses.own:.3g}"


def _startup(study: Study, outcome: Outcome) -> str | None:
    first_run = outcome
    if is_costly(outcome.cell.settings):  # it paid in full only before these rounds
        first_run = study.find(outcome.cell, "matrix", "tune") or outcome
    was_s, now_s = outcome.baseline.startup_s(), first_run.startup_s
    if was_s is None or now_s is None:
        return None
    return f"start-up {was_s:.1f} → {now_s:.1f} s"


def _results(outcome: Outcome) -> str:
    """No more than was checked."""
    error, first = outcome.output_error, outcome.rounds[0]
    if error is None:
        return "results not compared"
    if outcome.differs:
        return f"results differ by {error:.2%}"
    if splits_state(outcome):
        return "each process repeats the first steps on a state of its own, so share out the work"
    checked = f"first {first.checked_steps} steps" if first.checked_steps > 1 else "first step"
    if any(found.has_nan for found in outcome.rounds):
        return f"its output holds NaN, as before; the other numbers agree in the {checked}"
    return f"same results in the {checked}" if first.checked_steps else "same results"
