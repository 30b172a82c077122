# A training script that would run for hours, measured as it is. Each run is stopped after 8
# seconds, and its optimizer steps are timed from the first to the last.
rounds: 3
threads: [2]

workloads:
  - name: train
    command: python train.py --out "$COREWISE_SCRATCH/model.pt"
    writes: auto          # throw away whatever else it writes
    stop_after: 8
    # progress: '^step'   # count lines of output instead, for a script that does not use torch
    modes: [intra_op]
    settings: {allocator: retain}
