"""Which of the user's variables are recorded, and each side's values for them."""

from collections.abc import Collection, Mapping

from corewise.changes import SETTINGS, each_of
from corewise.changes.base import Start
from corewise.records.cells import Layout
from corewise.records.changes import THREADS
from corewise.records.variables import BINDING, COUNTS, LIMITS, POOL_COUNTS, WAITING

SET_COUNTS = (*POOL_COUNTS, "NUMEXPR_NUM_THREADS")
CLEARED = (*COUNTS, *LIMITS, *BINDING, *WAITING, "OMP_DYNAMIC", "MKL_DYNAMIC", "OMP_SCHEDULE")
# Names, not prefixes: MKL_LICENSE_KEY is nobody's business.
RECORDED = (
    *CLEARED,
    *(name for setting in SETTINGS.values() for name in setting.own_variables),
    "MALLOC_MMAP_THRESHOLD_",
    "MALLOC_TOP_PAD_",
    "MALLOC_ARENA_MAX",
    "MALLOC_CONF",
    "GLIBC_TUNABLES",
    "PYTHONMALLOC",
    "PYTHON_GIL",
    "PYTHON_JIT",
    "ATEN_CPU_CAPABILITY",
    "ONEDNN_MAX_CPU_ISA",
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE",
    "MKL_ENABLE_INSTRUCTIONS",
    "MKL_THREADING_LAYER",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_THREAD_TIMEOUT",
    "TOKENIZERS_PARALLELISM",
)
# numexpr refuses more threads than this, unless NUMEXPR_MAX_THREADS allows them.
NUMEXPR_LIMIT = 64


def recorded(environment: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name in RECORDED if (value := environment.get(name)) is not None}


def changes(start: Start, written: Collection[str] = ()) -> dict[str, str | None]:
    """What to set, or with None to unset, on top of the user's variables.

    Both the measured side and the advice come from here, so that they cannot differ. Those
    changes need none that are `written` into a script.
    """
    layout = start.layout
    changed: dict[str, str | None] = {}
    if not layout.as_today:
        changed |= dict.fromkeys(CLEARED)
    if layout.native_threads is not None:
        changed |= dict.fromkeys(SET_COUNTS, str(layout.native_threads))
        if layout.native_threads > NUMEXPR_LIMIT:
            changed["NUMEXPR_MAX_THREADS"] = str(layout.native_threads)
    if THREADS in written:
        changed = {name: None for name in changed if name not in (*COUNTS, "NUMEXPR_MAX_THREADS")}
    for setting, value in each_of(layout.settings):
        if setting.name not in written:
            changed |= setting.variables(value, start)
    return {
        name: value
        for name, value in changed.items()
        if value != start.variables.get(name) or name not in RECORDED
    }


def lifts_binding(layout: Layout, environment: Mapping[str, str | None]) -> bool:
    """Whether a side gets all its CPUs back if the workload narrows its own mask."""
    return not layout.as_today and not any(environment.get(name) is not None for name in BINDING)
