"""The terminal's answer for a tuned script: what it takes, why, the gain, and what to run."""

import os
from collections.abc import Iterator

from corewise.analyse.facts import of_default
from corewise.analyse.study import Study
from corewise.analyse.whole_job import WholeJob
from corewise.causes import FALLBACKS
from corewise.report import job, script_fix, words
from corewise.report.answer import Answer
from corewise.report.causes import Cause
from corewise.report.recipe import Recipe
from corewise.report.screen import Screen

MOST_CHANGES = 4
FAILED, DIFFERENT, NO_BETTER = "failing", "altering the results", "no faster"


def show(screen: Screen, answer: Answer) -> None:
    study, best = answer.study, answer.best
    screen.verbatim("")
    screen.line(opening(study), "bold", 0)
    main = answer.causes[0]
    # With no waste to name, the general advice is what the trials have just been through.
    is_open = main in answer.left if best else main.cause not in FALLBACKS
    _cause(screen, main, answer.remedy(main) if is_open else "")
    screen.verbatim("")
    if best:
        _fix(screen, best, study)
    else:
        screen.line(f"{answer.verdict} {answer.detail}", "bold", 0)
    if second := answer.approximate:
        screen.line(f"{second.summary}: {second.patch_path}", indent=0)
    for cause in [one for one in answer.left if one is not answer.causes[0]][:1]:
        screen.cut(f"Left for you: {cause.place}: {cause.headline}", indent=0)
    if lost := list(_left_out(answer)):
        screen.cut(f"Left out, as {'; '.join(lost)}.", "dim", 0)
    for warning in answer.warnings[:1]:
        screen.cut(f"Warning: {warning}", "yellow", 0)  # the report has all of it


def opening(study: Study) -> str:
    mapped, facts = job.JobMap.of(study), of_default(study)
    sites, title = study.work.profile.sites, words.title(study.work)
    name = os.path.basename(sites.main) if sites and sites.main and " " in title else title
    cores = words.count(study.machine.usable, "core")
    busy = f", on {min(facts.busy, study.machine.usable):.1f} of {cores}" if facts else ""
    if mapped and mapped.seconds:
        return f"{name} takes about {words.duration(mapped.seconds)}{busy}."
    return f"{name} runs for as long as its loop goes on{busy}."


def _cause(screen: Screen, cause: Cause, remedy: str) -> None:
    place = f" ({cause.place})" if cause.place else ""
    lead = cause.opening("Why")
    screen.line(f"{lead}: {cause.headline.rstrip('.')}{place}. {cause.evidence}", indent=0)
    if remedy:
        screen.line(f"Try: {remedy}", "cyan", 0)


def _fix(screen: Screen, best: Recipe, study: Study) -> None:
    mapped, gain = job.JobMap.of(study), best.gain
    then = (
        f": about {words.duration(mapped.seconds / gain.value)}"
        if mapped and mapped.seconds
        else ""
    )
    screen.line(
        "{:.2f}× as fast ({}–{}){}.".format(gain.value, *gain.printed_bounds(), then),
        "bold green",
        0,
    )
    rows = [("".join(part.places[:1]), part.in_full) for part in best.parts]
    if len(rows) > MOST_CHANGES:
        rows[MOST_CHANGES - 1 :] = [
            ("and", "; ".join(what for _, what in rows[MOST_CHANGES - 1 :]))
        ]
    width = max((len(place) for place, _ in rows), default=0)
    for place, what in rows:
        screen.cut(f"{place:<{width}}   {what}" if width else what, "magenta")
    if best.checked:
        screen.line(job.results_sentence(best.checked), indent=0)
    commands = [line for line in best.steps.splitlines() if line and not line.startswith("#")]
    screen.verbatim("\n" + "\n".join(commands) + "\n", "cyan")


def _left_out(answer: Answer) -> Iterator[str]:
    """Each change that was in a trial and is in neither answer, with the worst that was seen."""
    study, whole = answer.study, WholeJob(answer.study)
    kept = {part.what for one in (answer.best, answer.approximate) if one for part in one.parts}
    for final in () if answer.best else study.stage("confirm")[:1]:
        kept |= set(script_fix.names(study, final.cell))  # the verdict has spoken of these
    fates: dict[str, list[str]] = {}
    for outcome in study.stage("screen", "confirm"):
        found = whole.results(outcome) if outcome.order.stage == "confirm" else None
        fate = "" if outcome.ok else FAILED
        fate = DIFFERENT if found and found.verdict == "different" else fate
        for name in script_fix.names(study, outcome.cell):
            fates.setdefault(name, []).append(fate)
    by_fate: dict[str, list[str]] = {FAILED: [], DIFFERENT: [], NO_BETTER: []}
    for name, seen in fates.items():
        is_at_fault = all(seen) or DIFFERENT in seen
        worst = DIFFERENT if DIFFERENT in seen else FAILED
        if name not in kept:
            by_fate[worst if is_at_fault else NO_BETTER].append(name)
    # Each fate stands before its names, since the line may be cut.
    yield from (f"{fate}: {', '.join(names)}" for fate, names in by_fate.items() if names)
