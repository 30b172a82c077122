# Reads all the rounds so far and orders the next: probes, the tuner's steps, then confirmation.
checkpoint decide:
    input:
        lambda wildcards: RUN.measured_before(int(wildcards.stage), checkpoints.decide),
    output:
        f"{RUN.plan}/stage-{{stage}}.json",
    wildcard_constraints:
        stage="[1-9][0-9]*",
    localrule: True
    resources:
        corewise_machine=1,
    params:
        job=RUN.job,
        plan=str(RUN.plan),
    message:
        "corewise: choosing what to measure in stage {wildcards.stage}"
    shell:
        "{params.job} decide {params.plan} {wildcards.stage}"
