"""Other builds of Python, glibc, torch and the maths libraries, and other systems."""

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from corewise.changes.allocator import RETAIN
from corewise.diagnose.diagnosis import suspicions
from corewise.measure.program import prepare
from corewise.measure.run import checked
from corewise.measure.target import Contender
from corewise.records.errors import SkipError
from corewise.records.rounds import ReadBack
from corewise.report.answer import answer_for
from corewise.system.machine import available_memory_mb, cpu_model, read_host
from corewise.system.maps import libraries
from corewise.targets import target_of
from corewise.tune.loop import search
from corewise.worker import native
from made_up import cell, machine, outcome, side, study, work
from project import ROOT
from test_causes import diagnose, facts, names

NUMPY = "import numpy\ndef build():\n    return lambda: numpy.ones(4) @ numpy.ones(4)"
LATE_NUMPY = "def build():\n    return lambda: __import__('numpy').ones(4).sum()"


@pytest.mark.parametrize("code", [NUMPY, LATE_NUMPY], ids=["at the top", "in a step"])
def test_96_threads_run_with_numpy_loaded(project, code):
    project.write("w.py", code)
    [(planned, _)] = project.plan({"use": "w.py:build"})
    found = project.measure(planned, cell("intra_op", 96))
    assert found.status == "ok", found.reason
    seen = found.cell.read_back
    assert seen.pools["openblas"] < 96 and seen.at_ceiling == ["openblas"]


def test_a_pool_that_stops_at_the_cores_refuses_but_one_that_was_set_smaller_does_not(monkeypatch):
    sizes = {"mkl_rt": 2, "gomp": 1}
    ceilings = {"mkl_rt": 2, "gomp": 99}

    def controls(name):
        return name, lambda: sizes[name], lambda n: sizes.update({name: min(n, ceilings[name])})

    monkeypatch.setattr(native, "pool_controls", lambda: map(controls, sizes))
    assert native.refusing(4, list(sizes)) == ["mkl_rt"]


@pytest.mark.slow
def test_a_count_that_the_steps_change_still_fails(project):
    project.write("w.py", "import torch\ndef build():\n    return lambda: torch.set_num_threads(1)")
    [(planned, _)] = project.plan({"use": "w.py:build"})
    assert "sets its own count" in project.measure(planned, cell("intra_op", 2)).reason


def test_a_librarys_ceiling_is_not_blamed_on_the_user():
    seen = ReadBack(pools={"openblas": 64}, at_ceiling=["openblas"])
    large = facts(63.0, 55.0, on=machine(128), read_back=seen)
    assert "thread_cap" not in names(diagnose(large))
    assert "thread_cap" in names(diagnose(replace(large, read_back=replace(seen, at_ceiling=[]))))


MALLOC_LOOP = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
int main(void) {
    struct rusage usage;
    for (int step = 0; step < 20; step++) free(memset(malloc(48 << 20), 1, 48 << 20));
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld", usage.ru_minflt);
}
"""


@pytest.mark.slow
def test_retain_keeps_large_blocks_on_glibc_2_28(project):
    [sysroot] = ROOT.glob(".pythons/glibc-2.28/*/sysroot")
    [loader] = sysroot.glob("lib64/ld-2.28.so")
    source = project.write("loop.c", MALLOC_LOOP)
    folders = [f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64", f"--sysroot={sysroot}"]
    subprocess.run(
        ["gcc", "-fno-builtin", *folders, source, "-o", "loop"], cwd=project.folder, check=True
    )

    def faults(env):
        command = [loader, "--library-path", loader.parent, project.folder / "loop"]
        return int(subprocess.check_output(command, env=env))

    assert faults(RETAIN) < faults({}) / 5


@pytest.mark.slow
def test_int8_that_torch_cannot_run_is_skipped(project):
    [(planned, _)] = project.plan({"use": "torch_inference", "params": {"model": "transformer"}})
    found = project.measure(planned, cell("serial", precision="int8"))
    assert found.status == "skipped" and "precision=int8 does not work" in found.reason


@pytest.mark.slow
def test_so_is_compile_on_a_python_that_it_does_not_support(project):
    project.write(
        "w.py",
        """
        import torch
        def refuse(*_):
            raise RuntimeError("torch.compile is not supported on this Python")
        torch.compile = refuse
        def build():
            return {"model": torch.nn.Linear(2, 2), "inputs": torch.ones(2)}
        """,
    )
    [(planned, _)] = project.plan({"use": "w.py:build"})
    found = project.measure(planned, cell("serial", compile=True))
    assert found.status == "skipped" and "not supported on this Python" in found.reason


def test_on_musl_retain_is_skipped(project):
    musl = "import os\ndef refuse(name):\n    raise OSError(22, name)\nos.confstr = refuse\n"
    project.write("w.py", f"{musl}def build():\n    return int")
    [(planned, _)] = project.plan({"use": "w.py:build"})
    found = project.measure(planned, cell("serial", allocator="retain"))
    assert found.status == "skipped" and "does not use glibc" in found.reason


def test_a_torch_with_its_own_mimalloc_gets_that_allocators_knob(project, monkeypatch):
    library = project.write("libc10.so", "\x7fELF mimalloc: warning: ")
    monkeypatch.setattr(native, "loaded_libraries", lambda: [str(library)])
    assert native._has_mimalloc.__wrapped__()
    seen = ReadBack(pools={"torch": 4}, torch_has_mimalloc=True)
    with pytest.raises(SkipError, match="MIMALLOC_PURGE_DELAY"):
        checked(
            prepare(Contender(target_of(work()), cell("serial", allocator="retain")), read_host()),
            side(1, read_back=seen),
        )
    faulting = facts(3.9, 3.0, system=1.5, faults_per_s=400_000, read_back=seen)
    assert suspicions(faulting)["allocator"].probe.settings == {
        "env": {"MIMALLOC_PURGE_DELAY": "-1"}
    }


def test_unlike_arm_servers_get_unlike_names():
    def arm(*parts):
        return "".join(f"CPU implementer\t: 0x41\nCPU part\t: {part}\n\n" for part in parts)

    assert cpu_model(arm("0xd0c", "0xd0c")) == "Arm Neoverse N1"
    assert cpu_model("model name\t: ARMv8 Processor\n" + arm("0xd40")) == "Arm Neoverse V1"
    assert cpu_model(arm("0xd05", "0xd0b")) == "Arm 0x41 0xd05 + Arm 0x41 0xd0b"
    assert cpu_model("cpu family\t: 6\nmodel name\t: Big  Iron\ncpu MHz\t: 1") == "Big Iron"


def test_a_containers_memory_is_its_limit_and_unknown_memory_is_no_limit(project):
    assert available_memory_mb(project.folder) == float("inf")
    project.write("proc/meminfo", "MemTotal: 800000000 kB")
    project.write("proc/self/cgroup", "0::/")
    project.write("proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw")
    project.write("sys/fs/cgroup/memory.max", str(2000 * 2**20))
    assert read_host(root=project.folder).machine.memory_mb == 2000


@pytest.mark.parametrize(("platform", "name"), [("darwin", "macOS"), ("win32", "Windows")])
@pytest.mark.parametrize("words", [["run"], ["why", "1"], ["tune", "cpu_loop"]], ids=" ".join)
def test_another_system_gets_one_sentence(project, platform, name, words):
    script = (
        "import os, sys\n"
        "del os.sched_getaffinity\n"
        "import corewise.cli\n"
        f"sys.platform = {platform!r}\n"
        "sys.exit(corewise.cli.main())"
    )
    output = project.run(*words, command=[sys.executable, "-c", script], status=2)
    assert f"cannot run on {name}" in output and output.count("\n") == 1
    assert list(project.folder.iterdir()) == []


def test_so_does_plain_snakemake_there_and_the_command_imports_nothing_of_linux(project):
    project.write(
        "Snakefile", f"import sys\nsys.platform = 'darwin'\ninclude: {str(ROOT / 'Snakefile')!r}"
    )
    output = project.run(command=[sys.executable, "-m", "snakemake", "-c1"], status=2)
    assert "cannot run on macOS" in output and output.count("\n") == 1
    script = "import os, sys; sys.modules['fcntl'] = None; del os.sysconf; import corewise.cli"
    project.run(command=[sys.executable, "-c", script])


@pytest.mark.parametrize("workload", [{"use": "w.py:build"}, {"command": "python w.py"}], ids=str)
@pytest.mark.slow
def test_work_on_a_gpu_is_noticed(project, workload):
    stand_in = "import torch\ntorch.cuda._initialized = True\ndef build():\n    return int"
    project.write("w.py", stand_in)
    [(planned, _)] = project.plan(workload)
    assert project.measure(planned, planned.default).cell.read_back.uses_gpu


def test_and_gets_one_sentence_in_place_of_a_diagnosis():
    on_gpu = outcome(cell("default"), 1.0, read_back=ReadBack(uses_gpu=True))
    found = study(on_gpu, outcome(cell("intra_op", 2), 2.0))
    advice = answer_for(found)
    assert names(advice.causes) == ["unknown"] and "It uses a GPU" in advice.causes[0].evidence
    asked = []
    search(SimpleNamespace(work=found.work, study=found, measure=asked.extend))
    assert advice.best is None and asked == []
    assert "gpu" in libraries("1000-2000 rw-s 0 0:5 9 /dev/nvidia-uvm")
    assert "gpu" not in libraries("1000-2000 r-xp 0 0:5 9 /usr/lib/libcuda.so.1")


@pytest.mark.parametrize(
    ("version", "path", "refusal"),
    [
        ((3, 10), os.environ["PATH"], "needs Python 3.11 to 3.14"),
        ((3, 15), os.environ["PATH"], "needs Python 3.11 to 3.14"),
        ((3, 14), "", "needs a C compiler"),
        ((3, 14), os.environ["PATH"], ""),
        ((3, 13), "", ""),
    ],
    ids=["3.10", "3.15", "3.14 without cc", "3.14", "3.13"],
)
def test_make_refuses_a_python_that_the_pins_do_not_fit(project, version, path, refusal):
    project.write("sitecustomize.py", f"import sys\nsys.version_info = {version}")
    python = f"PYTHON=PATH={path} PYTHONPATH={project.folder} {sys.executable}"
    done = subprocess.run(
        ["make", "-sC", ROOT, "check-python", python], capture_output=True, text=True
    )
    assert refusal in done.stderr and bool(done.returncode) == bool(refusal)


@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_default_starts_loader_workers_as_the_users_python_would(project):
    project.write(
        "w.py",
        """
        import multiprocessing, torch

        class Data(torch.utils.data.Dataset):
            def __len__(self):
                return 8
            def __getitem__(self, index):
                if torch.utils.data.get_worker_info():
                    print("forkserver" in open("/proc/self/cmdline").read(), file=open("seen", "a"))
                return torch.ones(2)

        def build():
            multiprocessing.set_start_method("forkserver")  # the default from Python 3.14
            workload = {"model": torch.nn.Linear(2, 2), "dataset": Data(), "batch_size": 2}
            return {**workload, "loader": {"num_workers": 1}}
        """,
    )
    [(planned, _)] = project.plan({"use": "w.py:build"})
    for of, expected in ((planned.default, "True"), (cell("dataloader", 1), "False")):
        found = project.measure(planned, of)
        assert found.status == "ok", found.reason
        assert set((project.folder / "seen").read_text().split()) == {expected}
        (project.folder / "seen").unlink()
