"""Plants causes, and counts how often corewise names them among its first two."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace

from corewise.analyse.study import Study
from corewise.diagnose.diagnosis import diagnose_study
from corewise.records.orders import Order
from corewise.report.causes import in_words
from corewise.targets import target_of
from corewise.tune.probes import probe_cells
from harness import ROOT, WORKLOADS, header, measure, options, planned, row

CORES = len(os.sched_getaffinity(0))


def planted(function, **params):
    return {"use": f"{WORKLOADS}/planted.py:{function}", "params": params}


def today(mode):
    return {"today": {"mode": mode, "threads": CORES}}


BLAS = planted("blas_between_python", size=400, python=0)
SCRIPT = shlex.join([sys.executable, str(WORKLOADS / "planted.py")])
CASES = {
    "gil: counting in threads": {"use": "cpu_loop", **today("threading")},
    "gil: a pool that parses JSON": planted("parse_in_a_pool"),
    "waiting: sleeps": {"use": "sleep_loop"},
    "waiting: a slow server": planted("slow_server"),
    "small_ops: a tiny GRU": planted("tiny_cell"),
    "small_ops: Python between BLAS calls": planted("blas_between_python", size=200, python=60_000),
    "data_loading: items that sleep": {"use": f"{ROOT}/examples/slow_dataset/samples.py:build"},
    "data_loading: decoding in Python": planted("decoded_dataset"),
    "thread_cap: a variable, NumPy": {**BLAS, "env": {"OMP_NUM_THREADS": 1}},
    "thread_cap: a call, torch": planted("torch_matmul", threads=1),
    "affinity: a call, torch": planted("torch_matmul", cpus=1),
    "affinity: taskset, a command": {
        "command": f"taskset -c {min(os.sched_getaffinity(0))} {SCRIPT}"
    },
    "oversubscribed: processes with a BLAS pool each": {**BLAS, **today("multiprocessing")},
    "oversubscribed: four torch threads a core": planted("torch_matmul", threads=4, size=256),
    "spin_wait: a small op, then a sleep": planted("torch_matmul", size=128, nap=0.001),
    "spin_wait: OpenBLAS beside Python": planted("blas_between_python", size=128, python=20_000),
    "allocator: a CNN": {"use": "torch_inference", "params": {"batch_size": 16}},
    "allocator: NumPy temporaries": planted("large_temporaries"),
    "healthy: a large matmul": planted("torch_matmul", size=768),
    "healthy: counting in processes": {"use": "cpu_loop", **today("multiprocessing")},
    "healthy: hashing in threads": {**planted("hashing"), **today("threading")},
}
BESIDE_A_HOG = {
    "busy_machine: BLAS": BLAS,
    "busy_machine: processes": {"use": "cpu_loop", **today("multiprocessing")},
}


def causes_of(works, rounds):
    """The workflow's own rounds, probes and rules; confirming a gain would only add time."""
    found = {}
    for name, work in works.items():
        default = measure(work, Order(work.default, "matrix", rounds))
        inspection = measure(work, Order(work.default, "inspect", 1))
        study = Study(target_of(work), default.rounds[0].machine, [default], [inspection])
        tests = [measure(work, Order(cell, "probe", rounds)) for cell in probe_cells(study)]
        causes = diagnose_study(replace(study, outcomes=[default, *tests]))
        found[name] = [in_words(cause).to_json() for cause in causes]
        print(name, *(cause.cause for cause in causes), file=sys.stderr, flush=True)
    return found


def main():
    given = options(__doc__, runs=3, rounds=3, only="")
    idle, busy = (
        {
            name: planned(given.folder, case, seconds=0.15)
            for name, case in cases.items()
            if name.startswith(tuple(given.only.split(",")))
        }
        for cases in (CASES, BESIDE_A_HOG)
    )
    found = {}
    for _ in range(given.runs):
        causes = causes_of(idle, given.rounds)
        hogs = [
            subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(CORES // 2)
        ]
        try:
            causes |= causes_of(busy, given.rounds)
        finally:
            for hog in hogs:
                hog.kill()
                hog.wait()
        for name, listed in causes.items():
            found.setdefault(name, []).append(listed)
    header("planted", *(f"run {number + 1} (* confirmed)" for number in range(given.runs)))
    hits, false_faults = [], []
    for name, runs in found.items():
        row(name, *(", ".join(c["cause"] + "*" * c["confirmed"] for c in run[:2]) for run in runs))
        truth = name.partition(":")[0]
        if truth == "healthy":
            false_faults += [any(cause["confirmed"] for cause in run) for run in runs]
        else:
            hits += [truth in [cause["cause"] for cause in run[:2]] for run in runs]
    print(f"\nAmong the first two: {sum(hits)} of {len(hits)}.")
    print(f"Healthy runs with a confirmed fault: {sum(false_faults)} of {len(false_faults)}.")


if __name__ == "__main__":
    main()
