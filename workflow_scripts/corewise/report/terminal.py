"""The answer and a short table, for the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from corewise.analyse.study import Outcome, Study
from corewise.analyse.whole_job import WholeJob
from corewise.report import script_answer, sentences, words
from corewise.report.answer import Answer
from corewise.report.comparison import Verdict
from corewise.report.recipe import Recipe
from corewise.report.screen import Screen
from corewise.report.why_no_faster import why_no_faster
from corewise.report.words import printable

MOST_WORKS = 10
MOST_FAILURES = 10
VERDICT_COLOURS = {"faster": "green", "slower": "red"}


class Length(NamedTuple):
    """How much is shown of what the report has too. The fix, its cost and warnings always are."""

    causes: int
    rows: int
    tuned_rows: int
    """A tuner's other trials are of little use to the reader, and their labels are long."""
    patch_lines: int
    has_asides: bool


FULL = Length(causes=2, rows=10, tuned_rows=3, patch_lines=20, has_asides=True)
SHORTER = Length(causes=1, rows=4, tuned_rows=0, patch_lines=10, has_asides=False)
SHORTEST = Length(causes=1, rows=0, tuned_rows=0, patch_lines=0, has_asides=False)


def _table(study: Study, most_rows: int) -> Table:
    """It has no rates: the machine's speed drifts, so they would contradict the answer's."""
    table = Table("", box=None, header_style="dim", pad_edge=False)
    for name in ("speed (1 thread = 1×)", "cores busy"):
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column("why no faster")
    for place, outcome in enumerate(study.comparable):
        if place < most_rows or outcome is study.default:
            figures = (
                str(outcome.ratio),
                f"{outcome.own.cores_busy:.2f}",
                why_no_faster(outcome, study),
            )
            table.add_row(Text(printable(words.brief(outcome.cell, study.work))), *figures)
    return table


def _first_answer(screen: Screen, answer: Answer, length: Length = FULL) -> None:
    screen.verbatim("")
    screen.line(f"{words.title(answer.study.work)}: {answer.detail}", "bold", 0)
    if answer.breakdown.job:
        screen.line(answer.breakdown.job.sentence)
    screen.breakdown(answer.breakdown)
    screen.causes(answer.causes[: length.causes + 1], "Why", answer.remedy)
    for warning in answer.warnings:
        screen.line(f"Warning: {warning}", "yellow")


def _script_fix(screen: Screen, answer: Answer, best: Recipe, length: Length) -> None:
    places = [", ".join(part.places) for part in best.parts]
    width = max(map(len, places), default=0)
    for place, part in zip(places, best.parts, strict=True):
        screen.line(f"{place:<{width}}  {part.what}".lstrip(), "magenta", 4)
    screen.line(f"Cost: {'; '.join(best.costs)}.")
    for note in best.notes:
        screen.line(note)
    changed = [line for line in best.own_changes[2:] if line.startswith(("+", "-"))]
    for line in changed if len(changed) <= length.patch_lines else ():
        screen.verbatim(line, "green" if line.startswith("+") else "red", 4)
    for name in best.added_files:
        screen.line(f"The patch also adds {name}.", indent=4)
    screen.verbatim(f"\n{best.steps}\n# Or, with no edit:\n{best.without_editing}\n", "cyan", 4)
    if answer.study.work.goal.tune:
        screen.causes(answer.left[: length.causes], "Left for you", answer.remedy)


def _verdict(screen: Screen, verdict: Verdict) -> None:
    screen.verbatim("")
    screen.line(verdict.title, indent=0)
    screen.line(verdict.headline, f"bold {VERDICT_COLOURS.get(verdict.word, '')}", 0)
    screen.line(f"{verdict.detail} {verdict.results}")
    for change in verdict.changes:
        screen.cut(change, "magenta", 4)
    for warning in verdict.warnings:
        screen.line(f"Warning: {warning}", "yellow")
    if verdict.timing:
        screen.line(verdict.timing, "dim")


def _answer(screen: Screen, answer: Answer, several_machines: bool, length: Length = FULL) -> None:
    study = answer.study
    if answer.comparison:
        _verdict(screen, answer.comparison)
    if proof := answer.proof:
        screen.line(f"\n{proof.summary}", "bold red" if proof.status else "bold green", 0)
        for line in proof.lines:
            screen.line(line, indent=0)
    if answer.is_only_compared:
        return
    if study.work.goal.tune and WholeJob(study).is_mapped and study.default:
        script_answer.show(screen, answer)
        return
    if study.work.only_inspects and answer.has_run:
        _first_answer(screen, answer, length)
        screen.line(answer.timing, "dim")
        return
    where = f" on {study.machine.label}" if several_machines else ""
    screen.verbatim("")
    screen.line(
        f"{words.title(study.work)}{where}: {answer.headline}",
        "bold green" if answer.best else "bold",
        0,
    )
    if study.default is None:
        return
    screen.line(answer.detail)
    if answer.breakdown.job and answer.breakdown.job.parts and not answer.best:
        screen.line(answer.breakdown.job.sentence)
    if answer.timing:
        screen.line(answer.timing, "dim")
    if length.has_asides and not study.work.goal.tune:  # a tuner has shown it already
        screen.breakdown(answer.breakdown)
    best = answer.best
    if not (best and study.work.goal.tune):
        screen.causes(answer.causes[: length.causes], "Why", answer.remedy)
    if best and best.in_force:
        _script_fix(screen, answer, best, length)
    elif best:
        screen.line(f"Cost: {'; '.join(best.costs)}.")
        for note in best.notes:
            screen.line(note)
        screen.verbatim(
            best.steps.replace("the complete script", "the complete script in the report"),
            "cyan",
            4,
        )
    if plain := answer.variables_only:
        screen.line(f"With no change to the code: {plain.gain_in_words}, with {plain.name}.")
        screen.verbatim(plain.paste, "cyan", 4)
    if study.work.goal.tune and not answer.is_in_doubt:
        for sentence in sentences.not_recommended(study)[:1]:
            screen.line(sentence)
    for warning in answer.warnings:
        screen.line(f"Warning: {warning}", "yellow")
    if rows := length.tuned_rows if study.work.goal.tune else length.rows:
        screen.console.print(Padding(_table(study, rows), (0, 0, 0, 2), expand=False))


def _failures(screen: Screen, answers: Sequence[Answer], status: str) -> int:
    by_reason: dict[tuple[str, str], list[tuple[Study, Outcome]]] = {}
    for study in (each.study for each in answers):
        for outcome in study.asked:
            if outcome.failure and outcome.status == status:
                key = (words.title(study.work), outcome.failure.reason)
                by_reason.setdefault(key, []).append((study, outcome))
    for (title, reason), hit in list(by_reason.items())[:MOST_FAILURES]:
        study, first = hit[0]
        more = f" and {len(hit) - 1} more" if len(hit) > 1 else ""
        screen.verbatim("")
        style = "red" if status == "failed" else "yellow"
        is_alone = len(study.cells) <= 1 and first.cell == study.work.default
        way = "" if is_alone else f", {words.label(first.cell, study.work)}{more}"
        screen.line(f"{status.capitalize()}: {title}{way}: {reason}", style, 0)
        if status == "failed" and first.failure and first.failure.log_tail:
            screen.verbatim("\n".join(first.failure.log_tail.splitlines()[-6:]), "dim", 4)
    return sum(map(len, by_reason.values()))


def summary(answers: Sequence[Answer], report: Path) -> str:
    """The answer for one piece of work is cut down until it fits the screen."""
    for length in (FULL, SHORTER, SHORTEST):
        screen = _summary(answers, report, length)
        if len(answers) > 1 or not screen.is_overfull:
            break
    return screen.text()


def _summary(answers: Sequence[Answer], report: Path, length: Length) -> Screen:
    screen = Screen()
    several_machines = len({each.study.machine.label for each in answers}) > 1
    for each in answers[:MOST_WORKS]:
        _answer(screen, each, several_machines, length)
    if len(answers) > MOST_WORKS:
        screen.line(f"\nThe report has the other {len(answers) - MOST_WORKS}.", indent=0)
    for sentence in sentences.best_of_sweeps(answers)[:MOST_WORKS]:
        screen.line(f"\n{sentence}", indent=0)
    _failures(screen, answers, "skipped")
    if failed := _failures(screen, answers, "failed"):
        screen.line(
            f"\n{words.count(failed, 'measurement')} failed. The next run repeats no other.",
            "bold red",
            0,
        )
    gap = "" if len(answers) == 1 and answers[0].study.stage("screen") else "\n"
    screen.verbatim(f"{gap}Report: {report}", "bold", 0)
    return screen


def before_tuning(answers: Sequence[Answer]) -> str:
    screen = Screen()
    for each in answers[:MOST_WORKS]:
        if WholeJob(each.study).is_mapped:  # its answer will have the rest
            screen.line(f"\nFirst look: {each.causes[0].headline}", indent=0)
        else:
            _first_answer(screen, each)
    screen.line("\nNow trying what could make it faster.", indent=0)
    return screen.text()


def so_far(answers: Sequence[Answer]) -> str:
    """For a run that was stopped."""
    screen = Screen()
    screen.line("\nWhat is known so far:", "bold", 0)
    for each in answers[:MOST_WORKS]:
        _answer(screen, each, several_machines=False)
    return screen.text()
