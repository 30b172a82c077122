"""Facts about the machine, from /proc and /sys under a root that tests can make up."""

import glob
import math
import os
import re
import sys
from pathlib import Path

from corewise.records.machine import Core, Host, Machine
from corewise.system.cgroups import Cgroups, read_text

ROOT = Path("/")
ALLOCATOR_FILES = {
    "jemalloc": ("libjemalloc.so*",),
    "tcmalloc": ("libtcmalloc_minimal.so*", "libtcmalloc.so*"),
}
# The usual servers; any other design goes by its numbers.
ARM_DESIGNS = {
    ("0x41", "0xd0c"): "Arm Neoverse N1",
    ("0x41", "0xd49"): "Arm Neoverse N2",
    ("0x41", "0xd40"): "Arm Neoverse V1",
    ("0x41", "0xd4f"): "Arm Neoverse V2",
}


def parse_cpus(text: str) -> set[int]:
    """The kernel's list format, as in "0-3,8"."""
    cpus: set[int] = set()
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", text):
        cpus.update(range(int(first), int(last or first) + 1))
    return cpus


def read_cores(allowed: set[int], root: Path = ROOT) -> list[Core]:
    system = root / "sys/devices/system"
    nodes = {
        cpu: int(node.name[4:])
        for node in system.glob("node/node[0-9]*")
        for cpu in parse_cpus(read_text(node / "cpulist"))
    }
    # Intel's hybrids list their performance cores; Arm and AMD give each CPU a capacity.
    performance = parse_cpus(read_text(root / "sys/devices/cpu_core/cpus"))
    cores = {}
    for cpu in sorted(allowed):
        folder = system / f"cpu/cpu{cpu}"
        siblings = parse_cpus(read_text(folder / "topology/thread_siblings_list")) & allowed
        speed = int(read_text(folder / "cpu_capacity") or 0)
        if cpu in performance:
            speed += 1
        cores[min(siblings | {cpu})] = Core(sorted(siblings | {cpu}), nodes.get(cpu, 0), speed)
    return list(cores.values())


def find_allocators(prefixes: list[str]) -> dict[str, str]:
    folders = [
        *os.environ.get("LD_LIBRARY_PATH", "").split(":"),
        *(f"{prefix}/lib" for prefix in [*prefixes, os.environ.get("CONDA_PREFIX")] if prefix),
        *("/usr/local/lib", f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib"),
    ]
    found: dict[str, str] = {}
    for name, patterns in ALLOCATOR_FILES.items():
        for folder in filter(os.path.isabs, folders):
            for pattern in patterns:
                # LD_PRELOAD has no way to quote a space or a colon.
                paths = sorted(glob.glob(f"{glob.escape(folder)}/{pattern}"))
                if paths and not re.search(r"[\s:]", paths[0]):
                    found.setdefault(name, paths[0])
    return found


def cpu_model(cpuinfo: str) -> str:
    """Arm gives no name, or the same one for all, but it numbers the maker and the design."""
    makers = re.findall(r"(?m)^CPU implementer\s*:\s*(\S+)", cpuinfo)
    parts = re.findall(r"(?m)^CPU part\s*:\s*(\S+)", cpuinfo)
    if designs := sorted(set(zip(makers, parts, strict=False))):
        names = (ARM_DESIGNS.get(design) or "Arm {} {}".format(*design) for design in designs)
        return " + ".join(names)
    named = re.search(r"(?m)^(?:model name|Hardware|cpu model|cpu|uarch)\s*:\s*(.+)", cpuinfo)
    return " ".join(named[1].split()) if named else os.uname().machine


def read_host(
    pid: int | None = None,
    root: Path = ROOT,
    allowed: set[int] | None = None,
    executable: str = sys.executable,
) -> Host:
    allowed = allowed or os.sched_getaffinity(0)
    cores = read_cores(allowed, root)
    cpuinfo = read_text(root / "proc/cpuinfo")
    cgroups = Cgroups(pid, root)
    memory_mb = min(_meminfo_mb(root, "MemTotal"), cgroups.memory_limit_mb())
    online = parse_cpus(read_text(root / "sys/devices/system/cpu/online"))
    machine = Machine(
        model=cpu_model(cpuinfo),
        online_cpus=max(len(online), len(allowed)),
        cpus=len(allowed),
        physical_cores=len(cores),
        quota=cgroups.quota(),
        nodes=len({core.node for core in cores}),
        memory_mb=memory_mb if math.isfinite(memory_mb) else 0.0,
        kernel=os.uname().release,
        fast_bfloat16=bool(re.search(r"\b(avx512_bf16|amx_bf16|bf16)\b", cpuinfo)),
        allocators=find_allocators([os.path.dirname(os.path.dirname(executable))]),
    )
    return Host(machine, cores)


def available_memory_mb(root: Path = ROOT) -> float:
    return min(_meminfo_mb(root, "MemAvailable"), Cgroups(None, root).free_memory_mb())


def _meminfo_mb(root: Path, name: str) -> float:
    """Where it cannot be read it sets no limit."""
    found = re.search(rf"{name}:\s*(\d+)", read_text(root / "proc/meminfo"))
    return int(found[1]) / 1024 if found else math.inf
