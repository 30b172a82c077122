"""The paces of a round whose sides are two pieces of work. They take the same number of turns."""

from dataclasses import replace

from corewise.measure.course import Course
from corewise.measure.pace import Pace
from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.records.steps import Steps
from corewise.records.work import Work


def paces(other: Work, work: Work, order: Order, under_quota: bool = False) -> tuple[Pace, Pace]:
    theirs, own = (Pace.of(one, order, under_quota) for one in (other, work))
    their_steps, own_steps = other.profile.steps, work.profile.steps
    if not (theirs.course and own.course and their_steps and own_steps):
        return own, own
    if common := _common_course([(their_steps, theirs.course), (own_steps, own.course)]):
        return replace(theirs, course=common), replace(own, course=common)
    turns = min(theirs.course.turns, own.course.turns)
    return (
        replace(theirs, course=replace(theirs.course, turns=turns)),
        replace(own, course=replace(own.course, turns=turns)),
    )


def briefest(pace: Pace) -> Pace:
    """For a launch that is only there to have its first step checked."""
    assert pace.course
    return replace(pace, course=replace(pace.course, steps=pace.course.multiple, turns=1))


def with_check(timed: Round, checked: Round) -> Round:
    """The timings of the one, and what the other says of the results."""
    if checked.status != "ok":
        return checked
    return replace(
        checked,
        baseline=timed.baseline,
        cell=timed.cell,
        paired=timed.paired,
        clashed=timed.clashed,
        elapsed_s=timed.elapsed_s + checked.elapsed_s,
    )


def _common_course(sides: list[tuple[Steps, Course]]) -> Course | None:
    """Steps differ in their cost, so where both take the same ones, both are timed over the same.

    A pause that only one survey saw is then in both windows, or is really gone from one.
    """
    if len({(steps.kind, steps.items, steps.stride) for steps, _ in sides}) > 1:
        return None
    with_cycle = [
        (steps.cycle.steps, one) for steps, one in sides if steps.cycle and steps.cycle.steps
    ]
    if len({length for length, _ in with_cycle}) > 1:
        return None
    courses = [course for _, course in with_cycle or sides]
    shortest = min(courses, key=lambda course: course.steps)
    warm_up = max(course.warm_up for _, course in sides)
    multiple = max(course.multiple for _, course in sides)
    if any(steps.has_ended and steps.seen < warm_up + shortest.steps for steps, _ in sides):
        return None
    # The quicker side's turns must not shrink to the slow moments after a rest.
    steps_per_turn = max(course.steps / course.turns for _, course in sides)
    return Course.in_pairs(shortest.steps, shortest.steps / steps_per_turn, multiple, warm_up)
