"""One piece of work against another, in words: the verdict, the results, and what moved."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from corewise.analyse.study import Outcome, Study
from corewise.analyse.verdicts import UNDECIDED, margin_of, verdict
from corewise.measure.pace import paces
from corewise.profile.movements import Movement, movements
from corewise.records.rehearsal import UNCHECKED
from corewise.records.rounds import UNLIKE
from corewise.rehearse.same_results import Agreement
from corewise.report import job, timing, words

# Two launches of one program differ by less.
MEMORY_SHARE = 0.1
STARTUP_SHARE = 0.25
STARTUP_S = 0.5
MOST_PACKAGES = 6
WEIGHTY_PACKAGES = ("torch", "numpy", "transformers")
PLACES = {"phase": "in the {} phase", "line": "at: {}", "operator": "in the operator {}"}


@dataclass(frozen=True)
class Verdict:
    study: Study
    outcome: Outcome
    moved: list[Movement]

    @classmethod
    def of(cls, study: Study, studies: Sequence[Study]) -> "Verdict | None":
        """None if nothing was compared, or if that failed."""
        outcome, against = study.compared, study.work.against
        if outcome is None or against is None or not outcome.ok or study.work.proves:
            return None
        alike = (s for s in studies if s.work.key == against.key and s.machine == study.machine)
        other = next(alike, None)
        after_s = outcome.own.items_per_step / outcome.own.rate.value
        times_s = after_s * outcome.ratio.value, after_s
        # An inspection sees some steps, whose shares are not those of a whole run.
        if other is None or study.work.unlike_steps or outcome.rehearsals:
            return cls(study, outcome, [])
        return cls(study, outcome, movements(other.time_use, study.time_use, *times_s))

    @property
    def word(self) -> str:
        return verdict(self.outcome.ratio, margin_of(self.study.work))

    @property
    def against(self) -> str:
        assert self.study.work.against
        return words.title(self.study.work.against)

    @property
    def title(self) -> str:
        return f"{words.title(self.study.work)} against {self.against}"

    @property
    def headline(self) -> str:
        word = self.word.capitalize()
        if self.word == "same":
            word = f"The same, within {100 * margin_of(self.study.work):g}%"
        if self.checked.verdict == "different":
            word += ", but it computes something else"
        return f"{word}: {self.outcome.ratio}."

    @property
    def checked(self) -> Agreement:
        """By the rehearsal; or by the first steps, which can show only a difference."""
        found = self.study.proof and job.results_of(self.study, self.study.proof)
        if found and (found.verdict != UNCHECKED or not self.outcome.differs):
            return found
        if self.outcome.differs:
            return Agreement("different", self._first_steps)
        return Agreement(UNCHECKED, self._first_steps)

    @property
    def rates(self) -> tuple[float, float]:
        """Before and after. They agree with the ratio, which leaves out the outlying rounds."""
        after = self.outcome.own.rate.value
        return after / self.outcome.ratio.value, after

    @property
    def detail(self) -> str:
        outcome = self.outcome
        before, after = map(words.rate, self.rates)
        rounds = words.count(len(outcome.rounds), "round")
        said = f"From {before} to {after} {self.study.target.unit} a second, in {rounds}."
        if outcome.rehearsals:
            said = f"That is for the whole job, in {rounds}."
        if self.word == UNDECIDED:
            said += " To settle it, give `rounds` a larger number, or use a quieter machine."
        return said

    @property
    def results(self) -> str:
        if self.checked.reason == self._first_steps:
            return self._first_steps
        return job.results_sentence(self.checked)

    @property
    def _first_steps(self) -> str:
        outcome, first = self.outcome, self.outcome.rounds[0]
        error = outcome.output_error
        if error is None:
            return "Results were not compared."
        if error >= UNLIKE:
            return "The results changed: they have another shape, or hold NaN."
        if outcome.differs:
            return f"The results changed, by up to {error:.2%}."
        checked = f"{first.checked_steps} steps" if first.checked_steps > 1 else "step"
        return f"The results of the first {checked} are the same."

    @property
    def changes(self) -> list[str]:
        return [*map(_in_words, self.moved), *self._costs(), *self._versions()]

    @property
    def timing(self) -> str:
        work, steps = self.study.work, self.study.work.profile.steps
        if self.outcome.rehearsals:
            return f"The two differ between their steps, as in validation. {timing.REHEARSED}"
        if self.study.target.unit == "runs":
            why = f", because {work.unlike_steps}" if work.unlike_steps else ""
            return f"Each run was timed whole, with its start-up{why}."
        assert work.against
        window = paces(work.against, work, self.outcome.order)[1].window
        if steps is None or window is None:
            return ""
        timed = f"steps {window.first + 1:,} to {window.last:,} were timed"
        said = f"{timing.step_in_words(steps)} Start-up is not counted; {timed}."
        if steps.unseen_epoch or (steps.cycle and not steps.cycle.steps):
            said += " That leaves out the end of an epoch, validation and checkpoints."
        return said

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.outcome.is_disturbed:
            found.append("Other programs took some of the cores while this was measured.")
        if not all(one.paired for one in self.outcome.rounds):
            found.append("The two ran one after the other, so the machine's drift does not cancel.")
        return found

    @property
    def markdown(self) -> str:
        blocks = [
            f"### {self.headline}",
            f"{_escaped(self.title)}. {self.detail} {self.results}",
            "\n".join(f"- {_escaped(change)}" for change in self.changes),
            *(f"**Warning:** {warning}" for warning in self.warnings),
            _escaped(f"{self.timing} Measured by corewise on {self.study.machine.label}.".strip()),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def to_json(self) -> dict[str, Any]:
        outcome, ratio = self.outcome, self.outcome.ratio
        return {
            "against": self.against,
            "verdict": self.word,
            "ratio": ratio.value,
            "ratio_low": ratio.low,
            "ratio_high": ratio.high,
            "rounds": len(outcome.rounds),
            "items_per_s_before": self.rates[0],
            "items_per_s_after": self.rates[1],
            "memory_mb_before": outcome.baseline.memory_mb,
            "memory_mb_after": outcome.own.memory_mb,
            "output_error": outcome.output_error,
            "results": {"verdict": self.checked.verdict, "reason": self.checked.reason},
            "results_changed": self._has_changed,
            "moved": list(map(asdict, self.moved)),
            "packages": self.study.work.package_changes,
            "warnings": self.warnings,
            "markdown": self.markdown,
        }

    @property
    def _has_changed(self) -> bool | None:
        if self.checked.verdict != UNCHECKED:
            return self.checked.verdict == "different"
        return None if self.outcome.output_error is None else self.outcome.differs

    def _costs(self) -> Iterator[str]:
        before, after = self.outcome.baseline, self.outcome.own
        was, now = before.items_per_step, after.items_per_step
        if round(was, 2) != round(now, 2) and not self.outcome.rehearsals:
            yield f"a step: {was:,.4g} → {now:,.4g} {self.study.target.unit}"
        was, now = before.memory_mb or 0, after.memory_mb or 0
        if was and now and abs(now - was) > MEMORY_SHARE * was:
            yield f"memory: {was:,.0f} → {now:,.0f} MiB"
        was, now = before.startup_s() or 0, after.startup_s() or 0
        if was and now and abs(now - was) > max(STARTUP_S, STARTUP_SHARE * was):
            left_out = "" if self.outcome.rehearsals else ", which the verdict leaves out"
            yield f"start-up{left_out}: {was:.1f} → {now:.1f} s"

    def _versions(self) -> Iterator[str]:
        was, now = (
            side.read_back.python_version for side in (self.outcome.baseline, self.outcome.own)
        )
        if was and now and was != now:
            yield f"Python: {was} → {now}"
        changes = self.study.work.package_changes
        names = sorted(
            changes, key=lambda name: (name not in WEIGHTY_PACKAGES, "" in changes[name])
        )
        listed = [f"{name} {' → '.join(one or 'none' for one in changes[name])}" for name in names]
        if len(listed) > MOST_PACKAGES:
            listed[MOST_PACKAGES:] = [f"and {len(listed) - MOST_PACKAGES} more"]
        if listed:
            yield f"packages: {', '.join(listed)}"


def markdown(headline: str, lines: Sequence[str]) -> str:
    return "\n\n".join([f"### {headline}", *map(_escaped, lines)]) + "\n"


def _in_words(moved: Movement) -> str:
    was, now = (words.duration(one) if one else "0" for one in (moved.before_s, moved.after_s))
    shares = f"{moved.share_before:.0%} → {moved.share_after:.0%} of a step"
    return f"{was} → {now} ({shares}) {PLACES[moved.kind].format(moved.name)}"


def _escaped(text: str) -> str:
    """Users' text must not become a link, a tag or emphasis in a pull request."""
    return re.sub(r"[\\`*_\[\]<>|~&$#@!]", r"\\\g<0>", words.printable(" ".join(text.split())))
