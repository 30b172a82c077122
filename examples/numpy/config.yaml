# Preprocessing with NumPy and no torch. Threads help once each call is long enough to be worth
# letting go of the GIL; the sweep shows from which size.
rounds: 3
threads: [2]

workloads:
  - name: spectrogram
    use: preprocess.py:spectrogram
    sweep: {frames: [2, 256]}
    modes: [intra_op, threading, multiprocessing]
