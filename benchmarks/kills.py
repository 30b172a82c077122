"""Kills a run at random moments, and looks for lost rounds and for anything left behind."""

import glob
import os
import random
import signal
import sys
import tempfile
import time
import uuid

import psutil

from corewise.workflow.folders import Folders
from corewise.workflow.ownership import round_files
from corewise.workflow.store import inspect_rounds
from harness import Run, options

WAYS = [
    (os.killpg, signal.SIGINT),
    (os.kill, signal.SIGTERM),
    (os.kill, signal.SIGKILL),
    (os.killpg, signal.SIGKILL),
]
WORKLOADS = [
    {"use": "cpu_loop", "modes": ["threading", "multiprocessing"], "threads": [2, 3, 4]},
    {"use": "sleep_loop", "modes": ["asyncio", "multiprocessing"], "threads": [2, 4]},
    {"use": "torch_training", "modes": ["dataloader", "hogwild"], "threads": [2], "rounds": 1},
    {"command": "setsid sleep 600 & sleep 0.2", "modes": []},
]


def survivors(mark):
    deadline = time.monotonic() + 5
    while True:
        found = [
            p
            for p in psutil.process_iter(["environ"])
            if (p.info["environ"] or {}).get("KILLS_MARK") == mark
        ]
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.05)


def litter():
    return {*glob.glob("/dev/shm/*"), *glob.glob(f"{tempfile.gettempdir()}/corewise-*")}


def main():
    given = options(__doc__, kills=50, seed=0)
    chance, mark, before = random.Random(given.seed), uuid.uuid4().hex, litter()
    run = Run(given.folder, WORKLOADS, rounds=3, seconds=0.1)
    folders, kept = Folders(run.results), {}
    lost = left = damaged = kills = 0
    while kills < given.kills:
        process = run.start(env={**os.environ, "KILLS_MARK": mark}, start_new_session=True)
        while not any(folders.rounds.glob("*/*.json")):  # let the first run make its plan
            time.sleep(0.05)
        # Mostly early, so that the run lasts for many kills; sometimes late, so that it moves on.
        time.sleep(chance.uniform(0.3, chance.choice([3, 3, 5, 9])))
        if process.poll() is not None:
            if process.returncode:
                sys.exit((run.folder / "output.txt").read_text())
            run = Run(given.folder, WORKLOADS, rounds=3, seconds=0.1 + 0.001 * kills)  # start anew
            continue
        kept |= {path: path.read_bytes() for path in inspect_rounds(round_files(folders))[0]}
        send, number = WAYS[kills % len(WAYS)]
        send(process.pid, number)
        process.wait(30)
        kills += 1
        left += len(survivors(mark))
        damaged += len(inspect_rounds(round_files(folders))[2])
        gone = [
            path for path, text in kept.items() if not path.exists() or path.read_bytes() != text
        ]
        lost += len(gone)
        kept = {path: text for path, text in kept.items() if path not in gone}
    leaked = litter() - before
    statuses = run.finish().summary().status.value_counts().to_dict()
    leaked &= litter()
    lost += sum(path.read_bytes() != text for path, text in kept.items())
    print(f"{kills} kills over {len(kept)} finished rounds: {lost} lost, {damaged} damaged,")
    print(f"{left} processes left, {len(leaked)} files leaked {sorted(leaked)}; then {statuses}.")
    sys.exit(bool(lost or damaged or left or leaked))


if __name__ == "__main__":
    main()
