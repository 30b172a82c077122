"""Causes outside the work: it is not given the cores."""

from corewise.analyse import words
from corewise.analyse.causes.suspicion import Suspicion, if_faster, took_effect, with_threads
from corewise.analyse.facts import Facts
from corewise.plan.variables import BINDING, COUNTS, LIMITS


def _set(facts: Facts, names: tuple[str, ...]) -> str:
    return ", ".join(f"{name}={facts.variables[name]}" for name in names if name in facts.variables)


def quota(facts: Facts) -> Suspicion | None:
    limit = facts.quota
    if limit is None or limit >= facts.cpus:
        return None
    if (facts.throttled or 0) < 0.1 and facts.busy < 0.85 * limit:
        return None
    ran_out = (
        "" if facts.throttled is None else f", and ran out in {facts.throttled:.0%} of the periods"
    )
    whole = max(1, int(limit))
    too_many = facts.shape is not None and max(facts.pool_sizes, default=0) > whole
    return Suspicion(
        1.6 - limit / facts.cpus,
        "A container or batch system limits how much CPU it may use.",
        f"Its quota is {words.count(limit, 'core')} of the {facts.cpus} that it can see; it used "
        f"{facts.busy:.2f}{ran_out}.",
        f"Raise the limit (docker --cpus, or Kubernetes' limits.cpu), or set "
        f"OMP_NUM_THREADS={whole} so that spare threads do not burn the allowance.",
        with_threads(facts, whole) if too_many else None,
        lambda probe: if_faster(probe) or None,
        seen_directly=True,
    )


def affinity(facts: Facts) -> Suspicion | None:
    machine = facts.machine
    if facts.cpus >= machine.online_cpus or (facts.runnable or facts.busy) < 0.7 * facts.cpus:
        return None
    binding, seen = _set(facts, BINDING), facts.read_back
    narrowed_inside = facts.cpus < machine.cpus
    origin, remedy = "", "Look for taskset, numactl, a cpuset, or a batch job with too few CPUs."
    if narrowed_inside and binding:
        origin, remedy = (
            f", under {binding}",
            "Unset that variable; child processes inherit its mask.",
        )
    elif seen.cpus_after_import < seen.cpus_at_start:
        origin = ", from the moment that torch was imported"
    elif narrowed_inside:
        origin = ", by its own doing"
        remedy = "Remove the sched_setaffinity call or the taskset that narrows it."
    can_lift = narrowed_inside and (facts.shape != "command" or bool(binding))
    each = max(1, facts.cores // facts.today.workers) if not facts.loader_workers else 1
    return Suspicion(
        1.3 - facts.cpus / machine.online_cpus,
        "It is confined to some of the CPUs.",
        f"Its threads may run on {facts.cpus} of the {machine.online_cpus} CPUs{origin}, and they "
        f"keep {facts.busy:.2f} busy.",
        remedy,
        with_threads(facts, each) if can_lift else None,
    )


def busy_machine(facts: Facts) -> Suspicion | None:
    if facts.foreign is None or facts.steal is None:
        return None
    taken = facts.foreign + facts.steal
    if taken < max(0.3, 0.15 * facts.machine.cpus):
        return None
    hurts = (facts.queued or 0) + facts.steal > 0.1
    waited = ""
    if facts.queued is not None:
        waited = f", while on average {facts.queued:.2f} of its own threads waited for one"
    stolen = f" and the hypervisor took {facts.steal:.2f}" if facts.steal > 0.02 else ""
    return Suspicion(
        (1.2 if hurts else 0.2) + taken / facts.machine.cpus,
        "Other programs are using the cores.",
        f"Other programs used {facts.foreign:.2f} of the {facts.machine.cpus} CPUs"
        f"{stolen}{waited}.",
        "Stop them (top shows which they are), or use only as many threads as cores are free.",
        seen_directly=True,
    )


def thread_cap(facts: Facts) -> Suspicion | None:
    # Nobody has told a pool to be small that is as large as its library allows.
    pools = facts.read_back.adjustable_pools
    sizes = list(pools.values()) if facts.read_back.pools else facts.pool_sizes
    if not sizes or facts.runnable is None:
        return None
    size, workers = min(sizes), facts.today.workers
    allowed = size * workers + facts.loader_workers
    variables = _set(facts, (*COUNTS, *LIMITS))
    is_at_cap = 0.7 * size <= facts.runnable < 0.8 * facts.cores
    # torch sizes its pool by the mask, so a narrow mask is the cause and the pool its symptom.
    if allowed > 0.7 * facts.cores or not is_at_cap or (facts.cpus <= size and not variables):
        return None
    library = min(pools, key=lambda name: (pools[name], name != "torch")) if pools else "its maths"
    each = max(2, facts.cores // workers)
    return Suspicion(
        1.1 - allowed / facts.cores,
        "It has been told to use fewer threads than there are cores.",
        f"{variables or 'A call or a variable in the program'} holds {library} to "
        f"{words.count(size, 'thread')}, so {facts.busy:.2f} of {facts.cores} cores are busy.",
        f"Unset the variable, or set it to {each}."
        if variables
        else f"Remove the set_num_threads call or the limit, or raise it to {each}.",
        with_threads(facts, each),
        lambda probe: if_faster(probe) if took_effect(probe) else None,
    )
