# A first look, in about a minute: snakemake --cores 4 --configfile examples/quick.yaml
rounds: 4
seconds: 0.2
threads: [2]

workloads:
  - name: counting
    use: cpu_loop
    modes: [threading, multiprocessing]
