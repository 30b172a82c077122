"""The names of the environment variables that bear on threads and on malloc."""

POOL_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Snakemake overwrites these in every job, so the user's own are captured when the plan is made.
COUNTS = (*POOL_COUNTS, "GOTO_NUM_THREADS", "NUMEXPR_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
LIMITS = ("OMP_THREAD_LIMIT", "MKL_DOMAIN_NUM_THREADS", "NUMEXPR_MAX_THREADS", "BLIS_NUM_THREADS")
BINDING = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET")
WAITING = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME", "KMP_LIBRARY")
# glibc reads these as a program starts. A running one can pass them to mallopt, by these numbers.
MALLOC_OPTIONS = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_MAX_": -4}
