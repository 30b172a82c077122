# The tables, the advice and the page. The conclusion has their checksums and the terminal's text.
rule report:
    input:
        lambda wildcards: RUN.everything(checkpoints.decide),
    output:
        RUN.outputs,
        conclusion=f"{RUN.plan_folder}/conclusion.json",
    localrule: True
    resources:
        corewise_machine=1,
    params:
        job=RUN.job,
    message:
        "corewise: writing the report"
    shell:
        "{params.job} report {input[0]:q}"
