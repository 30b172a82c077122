# A Lightning Trainer; it needs `pip install lightning`.
# `corewise tune -- python fit.py` in this folder needs no config at all.
rounds: 3
threads: [2]

workloads:
  - command: python fit.py
    stop_after: auto
    modes: [intra_op]
    settings: {allocator: retain}
