# A Hugging Face Trainer; it needs `pip install transformers accelerate`.
# `corewise tune -- python finetune.py` in this folder needs no config at all.
rounds: 3
threads: [2]

workloads:
  - command: python finetune.py
    stop_after: auto
    modes: [intra_op]
    settings: {allocator: retain}
