# The classic GIL experiment at full size: four counts to 300,000,000, and four runs of 1,000
# sleeps of 10 ms, shared among the workers. One turn takes up to a minute, so allow half an hour;
# `--config rounds=1` gives the speedups, without intervals, in under ten minutes.
rounds: 2
threads: [2]

workloads:
  - name: counting
    use: cpu_loop
    params: {iterations: 300_000_000}
    steps: 4
    modes: [threading, multiprocessing]

  - name: sleeping
    use: sleep_loop
    params: {iterations: 1000, delay: 0.01}
    steps: 4
    modes: [threading]
