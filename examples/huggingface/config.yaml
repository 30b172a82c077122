# Pretrained models from the Hugging Face hub, by name. Needs the extra: pip install ".[huggingface]"
rounds: 3
threads: [2]
writes: real  # so that the first build can download the weights and keep them

workloads:
  - name: distilbert
    use: pretrained.py:text
    params: {name: distilbert/distilbert-base-uncased, batch_size: 1, tokens: 64}
    modes: [intra_op, threading, multiprocessing]

  - name: resnet-50
    use: pretrained.py:image
    params: {name: microsoft/resnet-50, batch_size: 1}
    modes: [intra_op, threading, multiprocessing]
