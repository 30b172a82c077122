"""Deals out physical cores to workers."""

from collections.abc import Sequence

from corewise.records.machine import Core


def deal(cores: Sequence[Core], needs: Sequence[int]) -> list[list[int]] | None:
    """The CPUs for each worker, given how many cores each needs; None if there are too few.

    No two workers share a physical core. Faster cores go first. A worker stays within one NUMA
    node whenever some node has room for it, and workers spread over the nodes to use the memory
    bandwidth of all.
    """
    if sum(needs) > len(cores):
        return None
    free: dict[int, list[Core]] = {}
    for core in sorted(cores, key=lambda core: (-core.speed, core.cpus)):
        free.setdefault(core.node, []).append(core)
    masks = []
    for need in needs:
        nodes = sorted(
            free.values(),
            key=lambda node: (
                min(len(node), need),
                sum(core.speed for core in node[:need]),
                len(node),
            ),
            reverse=True,
        )
        taken: list[Core] = []
        for node in nodes:
            missing = need - len(taken)
            taken += node[:missing]
            del node[:missing]
        masks.append(sorted(cpu for core in taken for cpu in core.cpus))
    return masks
