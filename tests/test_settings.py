"""Each setting holds inside a real worker, or the cell says why not."""

import os
from dataclasses import replace

import pytest

from corewise.measure.program import prepare
from corewise.measure.target import Contender
from corewise.records.errors import SkipError
from corewise.system.machine import read_host
from corewise.targets import target_of
from made_up import cell, work
from project import ROOT

LOOKS = """
import json, os, sys

def build(n_jobs=1):
    def step():
        seen = {
            "maps": [n for n in ("jemalloc", "tcmalloc") if n in open("/proc/self/maps").read()],
            "trim": os.environ.get("MALLOC_TRIM_THRESHOLD_"),
            "cpus": len(os.sched_getaffinity(0)),
            "interval": round(sys.getswitchinterval(), 4),
            "flag": os.environ.get("FLAG"),
            "n_jobs": n_jobs,
            "spawned": "spawn_main" in open("/proc/self/cmdline").read(),
        }
        with open("seen", "a") as file:
            file.write("".join(f"{key}={value}\\n" for key, value in seen.items()))
    return step
"""


@pytest.mark.parametrize(
    ("of", "expected"),
    [
        (cell("serial", allocator="retain"), "trim=1073741824"),
        (cell("serial", allocator="jemalloc"), "maps=['jemalloc']"),
        (cell("serial", allocator="tcmalloc"), "maps=['tcmalloc']"),
        (cell("threading", 2, switch_interval=0.02), "interval=0.02"),
        (cell("multiprocessing", 2, start_method="spawn"), "spawned=True"),
        (cell("multiprocessing", 1, pin=True), f"cpus={len(read_host().cores[0].cpus)}"),
        (cell("serial", env={"FLAG": "a b"}), "flag=a b"),
        (cell("serial", params={"n_jobs": 4}), "n_jobs=4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.usefixtures("real_writes")
def test_the_workload_sees_the_setting(project, of, expected):
    project.write("w.py", LOOKS)
    [(planned, _)] = project.plan({"use": "w.py:build"})
    assert expected not in (project.folder / "seen").read_text().splitlines()
    found = project.measure(planned, of)
    if "is not installed" in found.reason:
        pytest.skip(found.reason)
    assert found.status == "ok", found.reason
    assert expected in (project.folder / "seen").read_text().splitlines()


@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_torch_settings_hold_and_lower_precision_shows_in_the_output(project):
    project.write(
        "w.py",
        """
        import torch

        def build():
            layers = torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten(), torch.nn.Linear(144, 9)
            model = torch.nn.Sequential(*layers)
            def look(layer, inputs, output):
                order = output.is_contiguous(memory_format=torch.channels_last)
                print(order, output.dtype, torch.get_num_interop_threads(), file=open("seen", "a"))
            model[0].register_forward_hook(look)
            return {"model": model, "inputs": torch.randn(2, 3, 8, 8)}
        """,
    )
    [(planned, _)] = project.plan({"use": "w.py:build"})
    several = {"channels_last": True, "flush_denormal": True, "wait_policy": "passive"}
    for precision in ("bfloat16", "int8"):
        found = project.measure(
            planned, cell("intra_op", 2, precision=precision, inter_op_threads=3, **several)
        )
        assert found.status == "ok", found.reason
        assert 1e-4 < found.output_error < 0.2
    seen = (project.folder / "seen").read_text().splitlines()
    assert {"True torch.bfloat16 3", "True torch.float32 3"} <= set(seen)


@pytest.mark.parametrize(
    "setting", [{"precision": "int8"}, {"compile": True}, {"wait_policy": "passive"}]
)
def test_a_setting_with_nothing_to_act_on_is_skipped(project, setting):
    [(planned, _)] = project.plan({"use": "cpu_loop"})
    found = project.measure(planned, cell("serial", **setting))
    assert found.status == "skipped"
    assert next(iter(setting)) in found.reason


@pytest.mark.parametrize(
    ("of", "command", "reason"),
    [
        (cell("serial", allocator="tcmalloc"), None, "apt install libtcmalloc-minimal4"),
        (cell("multiprocessing", 4096, pin=True), None, "pinning needs 4096 physical cores"),
        (cell("serial", params={"n": 1}), "true", "cannot reach into a command"),
        (cell("serial", env={"OMP_NUM_THREADS": "2"}), None, "the mode sets OMP_NUM_THREADS"),
    ],
)
def test_what_cannot_run_here_says_how_to_get_it(of, command, reason):
    host = read_host()
    with pytest.raises(SkipError, match=reason):
        bare = replace(host, machine=replace(host.machine, allocators={}))
        prepare(Contender(target_of(work(command=command)), of), bare)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs a mask that can narrow")
def test_a_cell_that_did_not_run_as_asked_fails(project):
    project.write(
        "w.py",
        "import os\ndef build():\n"
        "    return lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
    )
    [(planned, _)] = project.plan({"use": "w.py:build"})
    found = project.measure(planned, cell("intra_op", 2))
    assert found.status == "failed"
    assert "changes its affinity" in found.reason


@pytest.mark.slow
def test_a_compiled_model_is_compiled_once(project):
    [(planned, _)] = project.plan({"use": "torch_inference", "params": {"model": "cnn"}})
    libraries = []
    for _ in range(2):
        found = project.measure(planned, cell("serial", compile=True))
        assert found.status == "ok", found.reason
        assert found.output_error < 1e-4
        libraries.append({path: path.stat().st_mtime_ns for path in project.folder.rglob("*.so")})
    assert libraries[0] and libraries[0] == libraries[1]


@pytest.mark.slow
def test_other_interpreters_need_nothing_installed_and_report_their_gil(project):
    project.write(
        "w.py",
        """
        import importlib.util

        def build():
            assert importlib.util.find_spec("psutil") is None
            return lambda: 1
        """,
    )
    pythons = [str(ROOT / f".pythons/{name}/bin/python") for name in ("3.9", "3.14t")]
    project.config(
        {"use": "w.py:build", "python": pythons},
        {
            "name": "locked",
            "use": "w.py:build",
            "python": pythons[1],
            "modes": [],
            "env": {"PYTHON_GIL": 1},
        },
        {
            "command": "python -c 'import sys; assert sys.version_info < (3, 10)'",
            "python": pythons[0],
            "modes": [],
        },
    )
    assert "the GIL was on" in " ".join(project.run().split())
    seen = {
        (row["workload"][:6], row["python_version"][:4], row["gil"]) for row in project.summary()
    }
    assert seen == {
        ("w.py:b", "3.9.", True),
        ("w.py:b", "3.14", False),
        ("locked", "3.14", True),
        ("python", "3.9.", True),
    }
