# When do DataLoader workers help? They do when an item is slow to fetch, and they cost time when
# the data is already in memory.
rounds: 3
threads: [2]

workloads:
  - name: on_disk
    use: samples.py:build
    params: {delay: 0.002}
    modes: [dataloader]

  - name: in_memory
    use: samples.py:build
    params: {delay: 0}
    modes: [dataloader]
