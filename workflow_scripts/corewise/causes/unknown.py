"""We cannot tell."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.intervals import Estimate
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, either
from corewise.records import phrases

GPU = "It uses a GPU, and corewise can explain and tune only work that runs on the CPU."


@dataclass(frozen=True)
class Unexplained(Evidence):
    busy: float
    usable: float
    speedup: Estimate | None
    hidden: tuple[str, ...]
    """The fields of `Facts` that could not be read."""
    has_stacks: bool

    def wording(self) -> Wording:
        headline = "We cannot tell what holds it back."
        evidence = f"{self.busy:.2f} of {phrases.count(self.usable, 'core')} are busy"
        if self.speedup is not None:
            evidence += f" and it runs {self.speedup} as fast as on one thread"
        if self.hidden:
            return Wording(
                headline,
                f"{evidence}, but we cannot read {either(self.hidden)} here.",
                "Run corewise as the job's own user, and outside a sandbox such as gVisor.",
            )
        if self.has_stacks:
            return Wording(
                "No single cause stands out.",
                f"{evidence}, and none of the known causes takes much of the time.",
                "The hot lines and the operators show how it is spread; any gain lies in several.",
            )
        return Wording(
            headline,
            f"{evidence}, but the counters fit none of the known causes.",
            "Memory bandwidth, or a mix of small losses, would look like this; a profiler such as "
            "torch.profiler or py-spy is the next step.",
        )


@dataclass(frozen=True)
class OnGpu(Evidence):
    def wording(self) -> Wording:
        remedy = "torch.profiler shows where a GPU's time goes."
        return Wording("The CPU's counters cannot explain it.", GPU, remedy)


@dataclass(frozen=True)
class NotMeasured(Evidence):
    def wording(self) -> Wording:
        return Wording(
            "There is nothing to explain yet.",
            "The unchanged work was not measured on this machine, or did not run.",
            "Mend what failed.",
        )


@dataclass(frozen=True)
class NotTheWork(Evidence):
    """The runs that were watched did less than the first one."""

    def wording(self) -> Wording:
        return Wording(
            "We cannot tell what holds it back.",
            "Most of the runs that were watched did not do its work.",
            "Have each run start from the same files.",
        )


@dataclass(frozen=True)
class TooShort(Evidence):
    """It was over before enough of it had been seen."""

    def wording(self) -> Wording:
        return Wording(
            "We cannot tell what holds it back.",
            "It ended too soon after its start to be watched.",
            "Give it a few seconds of work.",
        )


def suspect(facts: Facts) -> Suspicion:
    if facts.uses_gpu:
        return Suspicion(OnGpu(), lost=0.0)
    hidden = list(facts.unread)
    if facts.gil_waiters is None and "python" in facts.libraries:
        hidden.append("gil_waiters")
    speedup = None if facts.speedup is None or facts.speedup.is_useless else facts.speedup
    has_stacks = bool(facts.time.whole.moments)
    evidence = Unexplained(facts.busy, facts.machine.usable, speedup, tuple(hidden), has_stacks)
    return Suspicion(evidence, lost=0.0)
