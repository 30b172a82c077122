"""Joins each work that has `against` to the other one, in a form in which both count alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from corewise.config.source import ConfigError, Source
from corewise.records.steps import Steps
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
            if why := _unlike_steps(work, other):
                work, other = self._timed_whole(work, why), self._timed_whole(other, why)
            self._check(work, other)
            other = _with_same_items(other, work)
        return replace(work, against=other)

    def _timed_whole(self, work: Work, why: str) -> Work:
        profile, steps = work.profile, work.profile.steps
        if steps is None:
            return replace(work, unlike_steps=why)
        left = 0 if steps.has_ended else max(0, steps.epoch - steps.seen, steps.total - steps.seen)
        run_s = profile.survey_s + left * profile.step_s
        if run_s > work.timeout:
            raise self._error(
                f"there is no verdict: {why}, so only whole runs can be compared, and one of "
                f"{work.name} would take about {run_s:,.0f} s. Give both less data, or raise "
                "`timeout`"
            )
        whole = _with_profile(work, replace(profile, steps=None, step_s=run_s))
        return replace(whole, unlike_steps=why)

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


def _unlike_steps(work: Work, other: Work) -> str:
    """Why some steps of the one may not stand for the same share of the job as the other's."""
    own, theirs = work.profile.steps, other.profile.steps
    is_users_word = work.progress and other.progress
    if is_users_word or not (own or theirs) or not (work.finds_steps and other.finds_steps):
        return ""
    if own is None or theirs is None:
        return "only one of them has steps"
    if _counted(work) != _counted(other) or own.can_park != theirs.can_park:
        return "their steps are of different kinds"
    if not _have_same_inputs(own, theirs):
        return "their models get inputs of different sizes"
    lengths = [_length(steps) for steps in (own, theirs)]
    if all(lengths) and not math.isclose(*lengths, rel_tol=SAME_ITEMS_WITHIN):
        return "they go through different amounts of work"
    return ""


def _have_same_inputs(own: Steps, theirs: Steps) -> bool:
    """Call for call; or with every sample of one size, where the samples are counted."""
    calls = min(len(own.shapes), len(theirs.shapes))
    if own.shapes[:calls] == theirs.shapes[:calls]:
        return True
    samples = {tuple(shape[1:]) for shape in (*own.shapes, *theirs.shapes)}
    return own.unit != "steps" and len(samples) == 1


def _length(steps: Steps) -> float:
    """In items: of the whole job if it ended, or else of its bar. 0 if that is not known."""
    return steps.items * (steps.seen if steps.has_ended else steps.total * (steps.kind == "bar"))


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
