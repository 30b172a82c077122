"""The verdict on a job that was watched from outside."""

from typing import Any

from corewise.analyse.facts import Facts, of_observation
from corewise.causes.unknown import GPU
from corewise.diagnose.diagnosis import diagnose
from corewise.profile.observe import Observation
from corewise.report.breakdown import Breakdown
from corewise.report.causes import in_words
from corewise.report.screen import Screen
from corewise.report.warnings import unread_counters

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
    screen.breakdown(Breakdown.of(facts.time))
    screen.causes(list(map(in_words, diagnose(facts))), "Most likely", lambda cause: cause.remedy)
    for warning in _warnings(seen, facts):
        screen.line(f"Warning: {warning}", "yellow")
    screen.line(
        "From outside, its operators, inputs and options are hidden. `corewise why -- python "
        "your_script.py` sees those too.",
        indent=0,
    )
    return screen.text()


def verdict_as_json(seen: Observation) -> dict[str, Any]:
    """With the keys of an entry in advice.json that apply."""
    facts = of_observation(seen)
    breakdown = Breakdown.of(facts.time)
    return {
        "workload": f"process {seen.pid}",
        "machine": facts.machine.label,
        "causes": [in_words(finding).to_json() for finding in diagnose(facts)],
        "best": None,
        **breakdown.to_json(),
        "warnings": [*_warnings(seen, facts), *breakdown.notes],
    }


def _warnings(seen: Observation, facts: Facts) -> list[str]:
    unread = [unread_counters(facts.unread)] if facts.unread else []
    return [*unread, OTHER_USER] if seen.is_another_users else unread
