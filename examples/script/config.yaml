# A training script that would run for hours, measured as it is. Its steps are found and timed, and
# then it is stopped.
rounds: 3
threads: [2]

workloads:
  - name: train
    command: python train.py --out "$COREWISE_SCRATCH/model.pt"
    stop_after: auto      # or a number of seconds for each run
    # progress: '^step'   # name a line of its output, if corewise counts the wrong thing
    modes: [intra_op]
    settings: {allocator: retain}
