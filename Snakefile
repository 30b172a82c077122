# corewise expands config.yaml into timing jobs, and turns their rounds into a report.
#
#   results/rounds/<hash>/<n>.json   round n of one cell; the hash covers all that could change it
#   results/report.html              the answer, beside the Parquet tables and advice.json
#   .snakemake/corewise/             the plan, each search's orders, and caches

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# In a checkout, use the package beside this file, whether or not it is installed.
SOURCE = Path(str(workflow.current_basedir)) / "workflow_scripts"
if SOURCE.is_dir():
    sys.path.insert(0, str(SOURCE))

from corewise import start

start.require_linux()
with start.stopping_quietly(for_good=workflow.modifier.is_main_snakefile()):
    from corewise.workflow.run import WorkflowRun

    RUN = WorkflowRun(workflow, config)


include: "rules/machine.smk"
include: "rules/measure.smk"
include: "rules/search.smk"
include: "rules/report.smk"


# It has no output, so it runs every time: it prints the answer, and fails if a cell did.
rule all:
    default_target: True
    input:
        rules.report.output,
        conclusion=rules.report.output.conclusion,
    localrule: True
    params:
        job=RUN.job,
    shell:
        "{params.job} conclude {input.conclusion:q}"
