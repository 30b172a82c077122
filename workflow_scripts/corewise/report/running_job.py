"""The verdict on a job that was watched from outside."""

from corewise.analyse.diagnosis import diagnose
from corewise.analyse.facts import of_observation
from corewise.measure.observe import Observation
from corewise.report.causes import in_words
from corewise.report.causes.no_fault import GPU
from corewise.report.cautions import unread_counters
from corewise.report.terminal import Screen

OTHER_USER = (
    "It is another user's process, so its variables, libraries and locks are hidden; "
    "ask as that user to rule out a thread limit."
)


def verdict(seen: Observation) -> str:
    facts = of_observation(seen)
    if facts.uses_gpu:
        return f"Process {seen.pid}: {GPU}\n"
    screen = Screen()
    screen.line(
        f"Process {seen.pid} and its children keep {facts.busy:.2f} of {facts.machine.usable:g} "
        f"usable cores busy ({facts.busy / facts.machine.online_cpus:.0%} of the machine).",
        indent=0,
    )
    for at, cause in enumerate(map(in_words, diagnose(facts))):
        screen.cause(cause, "Also" if at else "Most likely")
        screen.line(f"Try: {cause.remedy}", "cyan", 4)
    if facts.unread:
        screen.line(f"Warning: {unread_counters(facts.unread)}", "yellow")
    if seen.is_another_users:
        screen.line(f"Warning: {OTHER_USER}", "yellow")
    screen.line(
        "This is from counters alone. To test it and find the fastest setting, run "
        "`corewise tune --stop-after 20 -- python your_script.py`.",
        indent=0,
    )
    return screen.text()
