# Batch embedding with all-MiniLM-L6-v2; it needs `pip install sentence-transformers`.
# `corewise tune -- python embed.py` in this folder needs no config at all.
rounds: 3
threads: [2]
writes: auto

workloads:
  - command: python embed.py
    stop_after: auto
    modes: [intra_op]
    settings: {allocator: retain}
