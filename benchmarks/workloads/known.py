"""Work whose true difference is known: `extra` adds exactly that share to every step."""

import time

from corewise.worker.workloads.loops import cpu_loop


def loop():
    return cpu_loop()


def cnn(threads):
    import torch

    from corewise.worker.workloads.models import torch_inference

    torch.set_num_threads(threads)
    workload = torch_inference("cnn")
    model = workload["model"].eval()
    return torch.inference_mode()(lambda: model(workload["inputs"]))


def build(work, extra=0.0):
    step = loop() if work == "loop" else cnn(int(work[-1]))

    def padded():
        began = time.perf_counter()
        step()
        until = began + (time.perf_counter() - began) * (1 + extra)
        while time.perf_counter() < until:
            pass

    return padded


if __name__ == "__main__":
    import pyperf

    runner = pyperf.Runner(add_cmdline_args=lambda words, o: words.extend([o.work, str(o.extra)]))
    runner.argparser.add_argument("work")
    runner.argparser.add_argument("extra", type=float)
    given = runner.parse_args()
    runner.bench_func("step", build(given.work, given.extra))
