"""What a process's memory map tells: its libraries, and where its GIL is."""

import re

LIBRARIES = re.compile(
    r"lib(?:scipy_)?(gomp|iomp|omp|openblas|mkl|tbb|torch_cpu|jemalloc|tcmalloc)|(python)\d"
)
# CUDA and ROCm map these once they have a context on a GPU; loading their libraries does not.
GPU_DEVICES = ("/dev/nvidia-uvm", "/dev/kfd")
# The kernel adds it when the file has been replaced, as an upgrade of Python does.
DELETED = " (deleted)"


def libraries(maps: str) -> set[str]:
    """The thread pools, allocators and runtimes that are loaded, and "gpu" if one is in use."""
    lines = maps.splitlines()
    names = {line.rpartition("/")[2] for line in lines if " r-xp " in line}
    found = (LIBRARIES.match(name.replace("libpython", "python")) for name in names)
    gpu = {"gpu"} if any(line.endswith(GPU_DEVICES) for line in lines) else set()
    return {match[1] or match[2] for match in found if match} | gpu


def interpreter_data(maps: str) -> list[range]:
    """Where Python keeps its static data, and in it the GIL.

    A thread asleep on a futex in there waits for the GIL: the locks of Python code and of
    libraries live on the heap, on a stack or in other libraries.
    """
    ranges: list[range] = []
    for line in maps.splitlines():
        fields = line.removesuffix(DELETED).split(None, 5)
        start, end = (int(address, 16) for address in fields[0].split("-"))
        name = fields[5].rpartition("/")[2] if len(fields) > 5 else ""
        is_python = re.match(r"(lib)?python[\d.]*[a-z]?(\.so[\d.]*)?$", name)
        follows = not name and len(ranges) > 0 and ranges[-1].stop == start and end - start < 2**21
        if fields[1].startswith("rw") and (is_python or follows):
            ranges.append(range(start, end))
    return ranges
