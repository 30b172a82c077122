"""The environment variables that bear on threads, and each side's values for them."""

from collections.abc import Mapping

from corewise.plan.cells import Layout

# Snakemake overwrites these in every job, so the user's own are captured when the plan is made.
COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
SET_COUNTS = (*COUNTS[:3], "NUMEXPR_NUM_THREADS")
LIMITS = ("OMP_THREAD_LIMIT", "MKL_DOMAIN_NUM_THREADS", "NUMEXPR_MAX_THREADS", "BLIS_NUM_THREADS")
BINDING = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET")
WAITING = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME", "KMP_LIBRARY")
CLEARED = (*COUNTS, *LIMITS, *BINDING, *WAITING, "OMP_DYNAMIC", "MKL_DYNAMIC", "OMP_SCHEDULE")
# Names, not prefixes: MKL_LICENSE_KEY is nobody's business.
RECORDED = (
    *CLEARED,
    "MALLOC_TRIM_THRESHOLD_",
    "MALLOC_MMAP_THRESHOLD_",
    "MALLOC_TOP_PAD_",
    "MALLOC_MMAP_MAX_",
    "MALLOC_ARENA_MAX",
    "MALLOC_CONF",
    "GLIBC_TUNABLES",
    "LD_PRELOAD",
    "PYTHONMALLOC",
    "PYTHON_GIL",
    "PYTHON_JIT",
    "THP_MEM_ALLOC_ENABLE",
    "ATEN_CPU_CAPABILITY",
    "ONEDNN_MAX_CPU_ISA",
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE",
    "MKL_ENABLE_INSTRUCTIONS",
    "MKL_THREADING_LAYER",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_THREAD_TIMEOUT",
    "TOKENIZERS_PARALLELISM",
    "TORCHINDUCTOR_FREEZING",
)
# Both are needed, or large tensors are still mapped afresh at every step. A high
# MALLOC_MMAP_THRESHOLD_ would not do: before 2.35, glibc ignores one above 32 MiB.
RETAIN = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_MAX_": "0"}
# numexpr refuses more threads than this, unless NUMEXPR_MAX_THREADS allows them.
NUMEXPR_LIMIT = 64


def recorded(environment: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name in RECORDED if (value := environment.get(name)) is not None}


def changes(
    layout: Layout, users: Mapping[str, str], allocators: Mapping[str, str], training: bool
) -> dict[str, str | None]:
    """What to set, or with None to unset, on top of the user's variables.

    Both the measured side and the advice come from here, so that they cannot differ.
    """
    changed: dict[str, str | None] = {}
    settings = layout.settings
    if not layout.as_today:
        changed |= dict.fromkeys(CLEARED)
    if layout.native_threads is not None:
        changed |= dict.fromkeys(SET_COUNTS, str(layout.native_threads))
        if layout.native_threads > NUMEXPR_LIMIT:
            changed["NUMEXPR_MAX_THREADS"] = str(layout.native_threads)
    if "wait_policy" in settings:
        changed |= dict.fromkeys(WAITING)
        changed["OMP_WAIT_POLICY"] = settings["wait_policy"].upper()
    if allocator := settings.get("allocator"):
        preloaded = users.get("LD_PRELOAD", "").replace(":", " ").split()
        kept = [library for library in preloaded if "malloc" not in library.rpartition("/")[2]]
        if allocator == "retain":
            changed |= RETAIN
        else:
            kept.insert(0, allocators[allocator])
        changed["LD_PRELOAD"] = ":".join(kept) or None
    if settings.get("compile") and not training:
        changed["TORCHINDUCTOR_FREEZING"] = "1"
    changed |= settings.get("env", {})
    return {
        name: value
        for name, value in changed.items()
        if value != users.get(name) or name not in RECORDED
    }


def lifts_binding(layout: Layout, environment: Mapping[str, str | None]) -> bool:
    """Whether a side gets all its CPUs back if the workload narrows its own mask."""
    return not layout.as_today and not any(environment.get(name) is not None for name in BINDING)
