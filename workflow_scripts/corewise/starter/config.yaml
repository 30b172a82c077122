# yaml-language-server: $schema=config.schema.json
#
# `corewise run` measures each workload in each mode at each thread count, and writes
# results/report.html. After an edit, it measures only what is new.

rounds: auto     # separate jobs for each cell, until its interval is within `margin`
margin: 0.1      # ±10%; a smaller one proves smaller gains, and takes longer
threads: [2]     # how many threads or processes to try; add your core count
writes: private  # throw away what the runs write
network: false   # with true, each run may really connect to other programs

workloads:
  - name: my_model
    use: workload.py:build           # a function in a file beside this one
    params: {batch_size: 1}          # its arguments
    modes: [intra_op, multiprocessing]   # torch's own threads, or separate processes
    # sweep: {batch_size: [1, 16]}   # other sizes of work, each with its own baseline
    # python: ~/envs/ml/bin/python   # your own environment; nothing is installed in it
    # tune: true                     # search modes and settings for the fastest

  # An unmodified script works too. It runs many times.
  # - command: python train.py
  #   stop_after: auto               # find its steps, and time only those
