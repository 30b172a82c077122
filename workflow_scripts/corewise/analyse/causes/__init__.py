"""Why is the CPU idle? Each cause is one pure rule from facts to a suspicion."""

from collections.abc import Callable

from corewise.analyse.causes import limits, stalls, waste
from corewise.analyse.causes.suspicion import Suspicion
from corewise.analyse.facts import Facts

RULES: dict[str, Callable[[Facts], Suspicion | None]] = {
    "gil": stalls.gil,
    "waiting": stalls.waiting,
    "small_ops": stalls.small_ops,
    "data_loading": stalls.data_loading,
    "thread_cap": limits.thread_cap,
    "affinity": limits.affinity,
    "quota": limits.quota,
    "busy_machine": limits.busy_machine,
    "oversubscribed": waste.oversubscribed,
    "spin_wait": waste.spin_wait,
    "allocator": waste.allocator,
}
