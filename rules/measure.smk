# One round of one cell of the matrix, beside its own baseline. The rule has no inputs: all that
# could change a timing is hashed into the path. A failure is recorded, and the job still succeeds.
#
# Or one round of a batch of probes, trials or finalists, which share a baseline. The clock decides
# how many of them run, so that job's output is only a list. One rule serves both, so that whatever
# a cluster's profile gives to `measure` holds for all that is timed.
rule measure:
    output:
        RUN.timing_output,
    wildcard_constraints:
        kind=RUN.timing_kinds,
        id="[0-9a-f]+",
        round="[0-9]+",
    priority: RUN.priority
    resources:
        corewise_machine=1,
        mem_mb=RUN.memory_mb,
        runtime=RUN.minutes,
    params:
        # Snakemake ignores a param that depends on resources, so moving corewise reruns nothing.
        job=lambda wildcards, resources: RUN.timing_job(wildcards),
    message:
        "corewise: round {wildcards.round} of {wildcards.id}"
    shell:
        "{params.job} {wildcards.id} {wildcards.round}"
