"""Times plain scripts against one another. None of them knows of corewise.

They run in slices, each while the others are suspended, because on a noisy machine two runs a few
seconds apart can differ by half. A counter is the only thing added to a script.
"""

import contextlib
import os
import sys
import time

from corewise.measure.tree import Tree

SLICE_S = 0.4
CYCLES = 4
COUNTER = """
def counted(make_step):
    def make(workload, rank):
        import mmap
        step = make_step(workload, rank)
        with open(f"{os.environ['TALLY']}/{os.getpid()}-{rank}", "w+b") as file:
            file.truncate(8)
            tally = memoryview(mmap.mmap(file.fileno(), 8)).cast("d")
        def counting():
            result = step()
            tally[0] += ITEMS_PER_STEP / sharers
            return result
        return counting
    return make

# DDP's ranks share each step.
sharers = WORKERS if "DistributedDataParallel" in make_step.__code__.co_names else 1
make_step = counted(make_step)

"""
MAIN = 'if __name__ == "__main__":'


class Contender:
    def __init__(self, folder, script, variables, workers, launcher=()):
        self.folder, self.workers, self.launcher = folder, workers, launcher
        self.env = {k: v for k, v in {**os.environ, **variables}.items() if v is not None}
        self.env.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder / "compiled"))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "script.py").write_text(script.replace(MAIN, COUNTER + MAIN))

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
