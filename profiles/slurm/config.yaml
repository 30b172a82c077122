# snakemake --profile profiles/slurm
executor: slurm
jobs: 8                 # nodes in use at once
latency-wait: 60        # a shared file system may show a node's output late

# Rounds take seconds and a queue may take minutes, so each allocation runs a batch of them, one
# after another.
groups: [measure=rounds]
group-components: [rounds=20]

set-resources:
  measure:
    # The node to ourselves. Memory and time are asked for round by round, from the plan.
    # A command's memory is unknown: set mem_mb here. The search job gets these resources too.
    slurm_extra: "'--exclusive'"
    # No count: Slurm would confine the job to that many CPUs, even on an exclusive node.
    cpus_per_task: 0 - 1   # negative means none; Snakemake takes that only from an expression
    # If your site demands a count, give the node's.

# default-resources:
#   slurm_partition: compute   # one kind of node, or the rounds are split among the kinds
#   slurm_account: my_project
