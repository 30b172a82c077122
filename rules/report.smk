# The tables, the advice and the page. The conclusion has their checksums and the terminal's text.
rule report:
    input:
        RUN.everything,
    output:
        RUN.outputs,
        conclusion=f"{RUN.plan_folder}/conclusion.json",
    localrule: True
    resources:
        corewise_machine=1,
    params:
        job=RUN.job,
        plan=str(RUN.plan_folder),
    message:
        "corewise: writing the report"
    shell:
        "{params.job} report {params.plan:q}"
