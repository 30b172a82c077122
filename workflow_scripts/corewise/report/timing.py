"""Says what was timed: which steps, in what unit, and what the window held and left out."""

from corewise.analyse.facts import Facts
from corewise.analyse.study import Study
from corewise.analyse.whole_job import WholeJob
from corewise.measure.pace import Pace
from corewise.records.orders import Order
from corewise.records.steps import Cycle, Steps
from corewise.report import words

STEP_IS = {
    "optimizer": "an update by its {label} optimizer",
    "backward": "a backward pass",
    "model": "a call of its {label}",
    "loader": "a batch from its loader",
    "bar": "a tick of its progress bar",
    "line": "a line that begins “{label}”",
    "progress": "a line that matches `progress`",
}
REHEARSED = (
    "The original and the changed script ran in turns to their last lines, with their long loops "
    "cut short. The whole job's time follows from each loop's true length, and counts start-up."
)
PAUSE_IS = {"epoch": "an epoch's start", "validation": "validation", "checkpoint": "a checkpoint"}


def timing(study: Study) -> str:
    """Empty for a function whose steps are all alike."""
    if study.work.only_inspects:
        return _inspected(study)
    if study.default is None:
        return ""
    if any(outcome.order.cuts for outcome in study.outcomes):
        return REHEARSED
    steps = study.steps
    if study.target.unit == "runs":
        why = ", since it has no steps that last long enough" if study.work.finds_steps else ""
        return f"Each run was timed whole, with its start-up{why}."
    said = [step_in_words(steps), _window(study, steps)] if steps else []
    if WholeJob(study).is_mapped:
        return " ".join(filter(None, said))
    if steps and (cycle := steps.cycle) and cycle.steps:
        whole = f"whole cycles of {cycle.steps:,} steps"
        said.append(f"The figures are for {whole}, with {pause_in_words(cycle)}.")
    if steps and steps.unseen_epoch:
        said.append(
            f"That leaves out the end of an epoch, after {steps.unseen_epoch:,} steps, and any "
            "validation or checkpoint there."
        )
    if count := max((one.order.cycle_steps for one in study.stage("confirm")), default=0):
        said.append(f"Its pace is not steady, so the gain is of {count:,} steps with no rest.")
    return " ".join(filter(None, said))


def pace(study: Study, facts: Facts) -> str:
    step_s = facts.time.inspection.step_s
    busy = f"{facts.busy:.1f} of {words.count(study.machine.usable, 'core')} busy"
    if step_s is None:
        return f"It keeps {busy}."
    if facts.time.inspection.has_cycle:
        return f"With its pauses, a step takes {words.duration(step_s)}. It keeps {busy}."
    return f"A step takes {words.duration(step_s)} and keeps {busy}."


def _inspected(study: Study) -> str:
    record, inspection = study.inspected, study.time_use.inspection
    if record is None:
        return ""
    watched = f"Its stacks were sampled for {words.duration(inspection.window_s)}."
    said = [watched if inspection.window_s else "It gave no stacks of Python to sample."]
    if inspection.step_s is None and inspection.has_ended:
        said.append("It ended with no steps seen, so there is no rate.")
    elif inspection.step_s is None:
        said.append("No steps were seen, so there is no rate, and this may be its start-up.")
    if steps := record.steps:
        said = [step_in_words(steps), *said]
        if record.startup_s:
            said.append(f"Start-up, {words.duration(record.startup_s)}, is not counted.")
        if steps.unseen_epoch and not WholeJob(study).is_mapped:
            said.append(f"The end of an epoch, after {steps.unseen_epoch:,} steps, was not seen.")
    return " ".join(said)


def pause_in_words(cycle: Cycle) -> str:
    causes = ", ".join(PAUSE_IS[cause] for cause in cycle.causes)
    details = f"{causes}; " if causes else ""
    return f"a pause of {words.duration(cycle.pause_s)} ({details}{cycle.share:.0%} of the time)"


def step_in_words(steps: Steps) -> str:
    what = STEP_IS[steps.kind].format(label=steps.label.replace("#", "").strip())
    if steps.counter is not None:
        what = f"one count of the counter in {what}"
    place = f" ({steps.place})" if steps.place else ""
    size = f", with {steps.items:,g} {steps.unit}" if steps.unit != "steps" else ""
    if steps.items == 1:
        size = size.removesuffix("s")
    return f"A step is {what}{place}{size}."


def _window(study: Study, steps: Steps) -> str:
    work = study.work
    startup_s = work.profile.startup_s or (study.default and study.default.startup_s)
    startup = f"Start-up, {words.duration(startup_s)}, is not counted" if startup_s else ""
    finals = study.stage("confirm")
    order = finals[0].order if finals else Order(work.default, "matrix", 1)
    window = Pace.of(work, order).window
    if window is None:
        return f"{startup}." if startup else ""
    apart = ", one side after the other" if study.target.runs_apart else ""
    return f"{startup}; steps {window.first + 1:,} to {window.last:,} were timed{apart}."
