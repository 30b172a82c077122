# All that follows the matrix of one piece of work: probes, the tuner's trials, final rounds and
# their checks. It is one plain loop, in tune/loop.py, and it resumes from the stored rounds.
rule search:
    input:
        RUN.matrix_rounds,
    output:
        RUN.search_output,
    wildcard_constraints:
        plan="[0-9a-f]+",
        index="[0-9]+",
    priority: RUN.search_priority
    resources:
        corewise_machine=1,
        mem_mb=RUN.search_memory_mb,
        runtime=RUN.search_minutes,
    params:
        job=RUN.job,
        asked=RUN.search_path,
    message:
        "corewise: searching on from the matrix of work {wildcards.index}"
    shell:
        "{params.job} search {params.asked:q} {output:q}"
