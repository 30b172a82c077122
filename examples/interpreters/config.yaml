# The same loop with and without the GIL. `make pythons` installs the free-threaded interpreter
# into .pythons/. Every speedup is over one thread of the first interpreter, so the `serial` rows
# show what a single thread costs in each.
rounds: 5
threads: [2]

workloads:
  - name: with_and_without_the_gil
    use: cpu_loop
    python: [../../.venv/bin/python, ../../.pythons/3.14t/bin/python]
    modes: [serial, threading]

  # How long a thread may keep the GIL changes how often they swap, but not how many run at once.
  - name: switch_intervals
    use: cpu_loop
    modes: [threading]
    settings: {switch_interval: [0.0001, 0.005, 0.05]}
