"""What collecting counters does to a timing, in paired turns of one and the same worker.

A function's counters are read while it is suspended. A command's are sampled as it runs, which
is imitated here with the command's own sampler and pace. The work fills every core, so that
whatever the sampler uses is taken from it.
"""

import os
import time

from corewise.analyse.intervals import Estimate
from corewise.config.cells import make_cell
from corewise.measure.command_run import MEMORY_EVERY, SAMPLE_GAP_S, SAMPLING_SHARE
from corewise.measure.function_side import FunctionSide
from corewise.measure.launch import prepare
from corewise.measure.link import replies
from corewise.measure.pace import Pace
from corewise.measure.target import Contender
from corewise.processes.log import Log
from corewise.system import memory
from corewise.system.machine import read_host
from corewise.targets import target_of
from harness import header, options, planned, row


class Collector:
    def __init__(self, side):
        self.side, self.watcher, self.due = side, side.watcher, 0.0

    def turn(self, way):
        """Steps per second. The sampler's clock runs only during its own turns."""
        link = self.side.link
        link.send("turn", steps=self.side.multiple * 3, lead_in=1)
        if way != "none":
            self.watcher.open()
        link.tree.resume()
        if way == "sampled":
            self._sample_if_due()
        [done] = replies([link], 60, "a turn")
        link.tree.suspend()
        if way != "none":
            self.watcher.close()
        self.due -= done["wall_s"] * (way == "sampled")
        return done["steps"] / done["wall_s"]

    def _sample_if_due(self):
        if self.due <= 0:
            time.sleep(0.004)  # past the lead-in, so that all of the cost lands in the timed part
            began = time.thread_time()
            self.watcher.sample()
            if self.watcher.samples % MEMORY_EVERY == 1:
                memory.peak_mb(self.side.link.tree.pids())
            self.due += max(SAMPLE_GAP_S, (time.thread_time() - began) / SAMPLING_SHARE)


def main():
    given = options(__doc__, blocks=1500)
    work = planned(given.folder, {"use": "cpu_loop"})
    cell = make_cell("", "multiprocessing", len(os.sched_getaffinity(0)))
    launch = prepare(Contender(target_of(work), cell), read_host())
    side = FunctionSide(launch, Pace(0.05, 0.01, 1), 60, Log())
    try:
        FunctionSide.await_builds([side])
        side.warm_up()
        collector, ratios = Collector(side), {"between turns": [], "sampled": []}
        order = ["none", *ratios]
        for _ in range(given.blocks):
            order.append(order.pop(0))
            rates = dict.fromkeys(order, 0.0)
            for way in [*order, *order[::-1]]:
                rates[way] += collector.turn(way)
            for way, found in ratios.items():
                found.append(rates[way] / rates["none"])
    finally:
        side.close()
    header("counters", "change in speed (95%)")
    for way, found in ratios.items():
        change = Estimate.of(found)
        row(way, f"{change.value - 1:+.2%} ({change.low - 1:+.2%} to {change.high - 1:+.2%})")


if __name__ == "__main__":
    main()
