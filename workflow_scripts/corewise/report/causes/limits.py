"""The words for when the work is not given the cores."""

from collections.abc import Mapping

from corewise.analyse.causes.affinity import Confined
from corewise.analyse.causes.busy_machine import Crowded
from corewise.analyse.causes.quota import Throttled
from corewise.analyse.causes.thread_cap import Capped
from corewise.report import words
from corewise.report.causes.base import Wording, wording

# Less than this many cores is the hypervisor's own housekeeping, and not worth a clause.
LEAST_STEAL = 0.02


def _assignments(variables: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in variables.items())


@wording.register
def _throttled(seen: Throttled) -> Wording:
    ran_out = "" if seen.periods is None else f", and ran out in {seen.periods:.0%} of the periods"
    return Wording(
        "A container or batch system limits how much CPU it may use.",
        f"Its quota is {words.count(seen.limit, 'core')} of the {seen.cpus} that it can see; "
        f"it used {seen.busy:.2f}{ran_out}.",
        "Raise the limit (docker --cpus, or Kubernetes' limits.cpu), or set "
        f"OMP_NUM_THREADS={seen.threads_that_fit} so that spare threads do not burn the allowance.",
    )


@wording.register
def _confined(seen: Confined) -> Wording:
    look_outside = "Look for taskset, numactl, a cpuset, or a batch job with too few CPUs."
    origin, remedy = {
        "variable": (
            f", under {_assignments(seen.variables)}",
            "Unset that variable; child processes inherit its mask.",
        ),
        "import": (", from the moment that torch was imported", look_outside),
        "itself": (
            ", by its own doing",
            "Remove the sched_setaffinity call or the taskset that narrows it.",
        ),
        "outside": ("", look_outside),
    }[seen.origin]
    return Wording(
        "It is confined to some of the CPUs.",
        f"Its threads may run on {seen.cpus} of the {seen.online_cpus} CPUs{origin}, and they "
        f"keep {seen.busy:.2f} busy.",
        remedy,
    )


@wording.register
def _crowded(seen: Crowded) -> Wording:
    evidence = f"Other programs used {seen.foreign:.2f} of the {seen.cpus} CPUs"
    if seen.steal > LEAST_STEAL:
        evidence += f" and the hypervisor took {seen.steal:.2f}"
    if seen.queued is not None:
        evidence += f", while on average {seen.queued:.2f} of its own threads waited for one"
    return Wording(
        "Other programs are using the cores.",
        f"{evidence}.",
        "Stop them (top shows which they are), or use only as many threads as cores are free.",
    )


@wording.register
def _capped(seen: Capped) -> Wording:
    culprit = "A call or a variable in the program"
    remedy = f"Remove the set_num_threads call or the limit, or raise it to {seen.better_size}."
    if seen.variables:
        culprit = _assignments(seen.variables)
        remedy = f"Unset the variable, or set it to {seen.better_size}."
    return Wording(
        "It has been told to use fewer threads than there are cores.",
        f"{culprit} holds {seen.library or 'its maths'} to {words.count(seen.size, 'thread')}, "
        f"so {seen.busy:.2f} of {seen.cores} cores are busy.",
        remedy,
    )
