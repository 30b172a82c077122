# One round of one cell of the matrix, beside its own baseline. The rule has no inputs: all that
# could change a timing is hashed into the path. A failure is recorded, and the job still succeeds.
rule measure:
    output:
        RUN.round_output,
    wildcard_constraints:
        id="[0-9a-f]+",
        round="[0-9]+",
    priority: RUN.priority
    resources:
        corewise_machine=1,
        mem_mb=RUN.memory_mb,
        runtime=RUN.minutes,
    params:
        # Snakemake ignores a param that depends on resources, so moving corewise reruns nothing.
        job=lambda wildcards, resources: RUN.job,
    message:
        "corewise: round {wildcards.round} of {wildcards.id}"
    shell:
        "{params.job} measure {wildcards.id} {wildcards.round}"
