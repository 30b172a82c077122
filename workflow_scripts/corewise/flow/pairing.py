"""Joins each work that has `against` to the other one, in a form in which both count alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from corewise.plan.source import ConfigError, Source
from corewise.records.work import Profile, Work
from corewise.targets import target_of

# With short batches among them, two surveys of the same steps find means that are this far apart.
SAME_ITEMS_WITHIN = 0.1
ANY_SAMPLES = {"images": "samples"}


class Pairing:
    def __init__(self, source: Source, index: int) -> None:
        self.source, self.index = source, index

    def joined(self, work: Work, others: Sequence[Work]) -> Work:
        """`others` are the other workload's, one for each value of its sweep."""
        other = self._match(work, others)
        if work.profile.shape and other.profile.shape:
            work, other = _timed_whole_if_need_be(work, other)
            self._check(work, other)
            other = _with_same_items(other, work)
        return replace(work, against=other)

    def _match(self, work: Work, others: Sequence[Work]) -> Work:
        alike = (other for other in others if other.sweep_value == work.sweep_value)
        if found := others[0] if len(others) == 1 else next(alike, None):
            return found
        raise self._error(f"{others[0].name} has another `sweep`; give both the same, or it none")

    def _check(self, work: Work, other: Work) -> None:
        own, theirs = _counted(work), _counted(other)
        if own != theirs or target_of(work).stays_alive != target_of(other).stays_alive:
            raise self._error(
                f"{other.name} is timed by {theirs} and {work.name} by {own}, which cannot be "
                "compared; give both a `progress` line that stands for the same work"
            )

    def _error(self, message: str) -> ConfigError:
        return self.source.error(("workloads", self.index, "against"), message)


def package_changes(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, list[str]]:
    versions = {name: [before.get(name, ""), after.get(name, "")] for name in {*before, *after}}
    return {name: pair for name, pair in sorted(versions.items()) if pair[0] != pair[1]}


def _counted(work: Work) -> str:
    target, steps = target_of(work), work.profile.steps
    unit = ANY_SAMPLES.get(target.unit, target.unit)
    if steps and unit == "steps":
        return f"{steps.kind} steps"
    return "whole runs" if unit == "runs" else unit


def _timed_whole_if_need_be(work: Work, other: Work) -> tuple[Work, Work]:
    """An edit may make a short script too quick to show steps."""
    pair = work, other
    with_steps = [one.profile.steps for one in pair if one.profile.steps]
    if len(with_steps) != 1 or not with_steps[0].has_ended:
        return pair

    def whole(one: Work) -> Work:
        profile = one.profile
        run_s = profile.survey_s if profile.steps else profile.step_s
        return _with_profile(one, replace(profile, steps=None, step_s=run_s))

    return whole(work), whole(other)


def _with_same_items(other: Work, work: Work) -> Work:
    """Whole numbers are batch sizes, and are taken at their word."""
    theirs, own = other.profile.steps, work.profile.steps
    if theirs is None or own is None or (theirs.items.is_integer() and own.items.is_integer()):
        return other
    if not math.isclose(theirs.items, own.items, rel_tol=SAME_ITEMS_WITHIN):
        return other
    return _with_profile(other, replace(other.profile, steps=replace(theirs, items=own.items)))


def _with_profile(work: Work, profile: Profile) -> Work:
    first = replace(work.interpreters[work.python], profile=profile)
    return replace(work, interpreters={**work.interpreters, work.python: first})
