# corewise runs every workload in every mode at every thread count, and writes results/report.html.
# Edit this file and run `snakemake --cores 4` again: only what is new is measured.
# docs/reference.md lists every key, and docs/matrix.md shows how to add your own model or script.
# yaml-language-server: $schema=docs/config.schema.json

rounds: 3            # separate jobs for each cell; with `auto`, as many as `margin` needs
margin: 0.25         # a recommended change gets more rounds until its gain is known to ±25%
seconds: 0.1         # least timed seconds for each side in one job
threads: [1, 2, 4]   # counts to try; on a larger machine, go up to its core count

workloads:
  # A convolutional network, run on two images at a time.
  - name: cnn_inference
    use: torch_inference
    params: {model: cnn, batch_size: 2}   # model: mlp, cnn, lstm or transformer
    modes: [intra_op, multiprocessing]
    settings: {runtime: onnxruntime}      # lists work too: [torch, onnxruntime]
    # tune: true   # or let corewise search the modes and settings for you

  # A small network, trained on a synthetic task.
  - name: mlp_training
    use: torch_training
    params: {model: mlp, batch_size: 32, optimizer: adamw}
    modes: [intra_op, ddp, hogwild]
    threads: [1, 2]   # its steps are too small to share out further
    settings: {optimizer: fused}

  # Plain Python that counts: threads cannot speed it up, because of the GIL. Processes can.
  - name: counting
    use: cpu_loop
    modes: [threading, multiprocessing]
    threads: [2, 4]

  # Plain Python that sleeps, as if waiting for a disk or a network: here threads work well.
  - name: sleeping
    use: sleep_loop
    modes: [threading, asyncio]
    threads: [2, 4]
