# Batch embedding with all-MiniLM-L6-v2; it needs `pip install sentence-transformers`.
# Once the model is downloaded, `corewise tune -- python embed.py` needs no config at all.
rounds: 3
threads: [2]
network: true  # each run downloads the model, until you have run `python embed.py` once yourself

workloads:
  - command: python embed.py
    stop_after: auto
    modes: [intra_op]
    settings: {allocator: retain}
