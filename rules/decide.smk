# Reads all the rounds so far and orders the next: probes, the tuner's steps, then confirmation.
checkpoint decide:
    input:
        lambda wildcards: RUN.measured_before(int(wildcards.stage), checkpoints.decide),
    output:
        f"{RUN.plan_folder}/stage-{{stage}}.json",
    wildcard_constraints:
        stage="[1-9][0-9]*",
    localrule: True
    resources:
        corewise_machine=1,
    params:
        job=RUN.job,
        plan=str(RUN.plan_folder),
    message:
        "corewise: choosing what to measure in stage {wildcards.stage}"
    shell:
        "{params.job} decide {params.plan} {wildcards.stage}"
