"""The supervisor's end of `script.gate`: a copy of a script that waits at a step's end."""

import contextlib
import json
from typing import Any

from corewise.measure.command_copy import Copy
from corewise.measure.command_side import ended_early
from corewise.measure.doorway import Doorway
from corewise.measure.launch import Launch
from corewise.processes.log import Log
from corewise.records.steps import Steps


class Parked:
    """It can be waited for as a `Link` can."""

    def __init__(self, launch: Launch, steps: Steps, rank: int, log: Log) -> None:
        self.launch, self.side, self.deadline = launch, launch.side, launch.deadline
        self.door = Doorway()
        self.reply: dict[str, Any] | None = None
        self.count = 0
        source: dict[str, Any] = {"kinds": [steps.kind], "key": steps.key, "counter": steps.counter}
        if steps.kind == "bar" and launch.patched:
            source["key"] = launch.patched.moved.get(steps.key, steps.key)
        hook = {"gate": self.door.address, "warm_up": steps.warm_up, **source}
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.door.close)
            self.copy = Copy(launch, rank, log, heap_seed=launch.heap_seed, **hook)
            on_failure.pop_all()
        self.tree = self.copy.tree

    @property
    def pid(self) -> int | None:
        return self.door.pid

    @property
    def descriptors(self) -> list[int]:
        return [*self.door.descriptors, *self.copy.descriptors]

    def read(self, fd: int) -> None:
        if fd in self.copy.descriptors:
            self.copy.read(fd)
            if self.copy.ending:
                raise ended_early(self.launch, self.count)
        elif line := self.door.read(self.tree.pids):
            report, latencies = line.split(b"\t")
            reply = {**json.loads(report), "latencies_s": list(map(float, latencies.split()))}
            self.reply = {**reply, "steps": reply["count"] - self.count}
            self.count = reply["count"]

    def take_reply(self) -> dict[str, Any]:
        reply, self.reply = self.reply, None
        return reply or {}

    def go_until(self, count: int, core: int | None) -> None:
        self.door.send([count, core])

    def close(self) -> None:
        self.door.close()
        if not self.launch.view:
            self.tree.resume()  # it may have a file open, so it is stopped as a running one is
        self.copy.close()
