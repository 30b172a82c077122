"""Times plain scripts against one another. None of them knows of corewise.

They run in slices, each while the others are suspended, because on a noisy machine two runs a few
seconds apart can differ by half. A counter is the only thing added to a script.
"""

import contextlib
import os
import re
import sys
import time

from corewise.processes.tree import Tree

SLICE_S = 0.4
CYCLES = 4
COUNTER = """
def open_tally(rank):
    import mmap
    with open(f"{os.environ['TALLY']}/{os.getpid()}-{rank}", "w+b") as file:
        file.truncate(8)
        return memoryview(mmap.mmap(file.fileno(), 8)).cast("d")
"""
# We count about every millisecond. DDP's ranks must all take the same steps.
BY_JOB = """
def count_forever(job, stepper):
    tally, steps = open_tally(stepper.seat.rank), stepper.tasks
    while True:
        began = time.perf_counter()
        stepper.run(steps)
        tally[0] += stepper.items()
        if not stepper.seat.lockstep and time.perf_counter() - began < 0.001:
            steps += stepper.tasks

Tuned.work = count_forever
"""
# The same for the scripts of 9193291, which speed.py meets.
BY_LOOP = """
def make_counted(workload, rank):
    repeat, tally = MAKE(workload, rank), open_tally(rank)
    def count_forever(_):
        steps = 1
        while True:
            began = time.perf_counter()
            repeat(steps)
            tally[0] += steps * ITEMS_PER_STEP / SHARERS
            if SHARERS == 1 and time.perf_counter() - began < 0.001:
                steps += 1
    return count_forever

if __name__ == "__main__":
    main(make_counted)
"""
MAIN = 'if __name__ == "__main__":'


def with_counter(script, workers):
    body, _, start = script.rpartition(MAIN)
    if maker := re.fullmatch(r"\s*main\((\w+)\)\s*", start):
        sharers = workers if "DistributedDataParallel" in body else 1
        return f"{body}{COUNTER}SHARERS, MAKE = {sharers}, {maker[1]}\n{BY_LOOP}"
    return body + COUNTER + BY_JOB + MAIN + start


class Contender:
    def __init__(self, folder, script, variables, workers, launcher=()):
        self.folder, self.workers, self.launcher = folder, workers, launcher
        self.env = {k: v for k, v in {**os.environ, **variables}.items() if v is not None}
        self.env.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder / "compiled"))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "script.py").write_text(with_counter(script, workers))

    def start(self, stack):
        self.tally = self.folder / f"tally-{time.monotonic_ns()}"
        self.tally.mkdir()
        self.tree = Tree()
        argv = [sys.executable, *self.launcher, str(self.folder / "script.py"), str(10**12)]
        with open(self.folder / "log", "w") as log:
            env = {**self.env, "TALLY": str(self.tally)}
            self.tree.start(argv, env, str(self.folder), (log.fileno(), log.fileno()))
        stack.callback(self.tree.close)

    def counts(self):
        contents = (path.read_bytes() for path in self.tally.iterdir())
        return [memoryview(content).cast("d")[0] for content in contents if content]

    def is_stepping(self):
        return sum(count > 0 for count in self.counts()) == self.workers

    def run_slice(self):
        self.tree.resume()
        time.sleep(0.05)
        # From the end of one step to the end of another, or slow steps would be counted coarsely.
        began, before = self._next_step()
        time.sleep(SLICE_S)
        ended, after = self._next_step()
        self.tree.suspend()
        return after - before, ended - began

    def _next_step(self):
        before = sum(self.counts())
        while (now := sum(self.counts())) == before:
            time.sleep(0.002)
        return time.monotonic(), now


def one_round(contenders):
    """Each contender's items per second, from fresh launches."""
    with contextlib.ExitStack() as stack:
        for contender in contenders.values():
            contender.start(stack)
        starting, deadline = list(contenders.values()), time.monotonic() + 300
        while starting:
            time.sleep(0.1)
            for contender in [each for each in starting if each.is_stepping()]:
                contender.tree.suspend()
                starting.remove(contender)
            if time.monotonic() > deadline:
                sys.exit((starting[0].folder / "log").read_text())
        slices = {name: [] for name in contenders}
        for cycle in range(CYCLES):
            for name in list(contenders)[:: -1 if cycle % 2 else 1]:
                slices[name].append(contenders[name].run_slice())
    return {
        name: sum(i for i, _ in done) / sum(s for _, s in done) for name, done in slices.items()
    }
