"""Tunes seven models' inference, then times the pasted fix beside each plain way to speed it up."""

import statistics
import subprocess
import sys

from transformers import AutoModel

from contest import MAIN, Contender, one_round
from corewise.analyse.intervals import Estimate
from corewise.report.answer import answer_for
from corewise.runtimes.ambient import FOLDER_VARIABLE
from harness import Run, header, options, row
from peers import HUB, LAUNCHER, contenders, launcher_variables, plain_script

SMALL_S, LARGE_S = 90, 240
WORKLOADS = {
    **{
        name: ("torch_inference", {"model": name.lower()}, SMALL_S)
        for name in ("MLP", "CNN", "LSTM", "Transformer")
    },
    "MiniLM": (f"{HUB}:text", {"name": "sentence-transformers/all-MiniLM-L6-v2"}, LARGE_S),
    "DistilBERT": (f"{HUB}:text", {"name": "distilbert/distilbert-base-uncased"}, LARGE_S),
    "ResNet-50": (f"{HUB}:image", {"name": "microsoft/resnet-50"}, LARGE_S),
}
# As torch's tutorial does it, for the one shape. The peers are even spared converting tensors.
EXPORT = """
if __name__ == "__main__":
    import numpy, torch
    task = Tuned(SETUP).build(None)
    given = task.inputs
    args, kwargs = ((), given) if isinstance(given, dict) else ((given,), {})
    torch.onnx.export(task.model, args, "../plain.onnx", kwargs=kwargs)
    numpy.savez("../inputs.npz", *(one.numpy() for one in (*args, *kwargs.values())))
"""
ONNX_RUNTIME = """
def after_build(job, task):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy, onnxruntime
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    session = onnxruntime.InferenceSession("../plain.onnx", options)
    arrays = numpy.load("../inputs.npz").values()
    feed = {one.name: array for one, array in zip(session.get_inputs(), arrays)}
    task.model = lambda *args, **kwargs: session.run(None, feed)

Tuned.after_build = after_build
"""
OPENVINO = """
def after_build(job, task):
    sys.modules["openvino_telemetry"] = None
    import numpy, openvino
    exact = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model("../plain.onnx", "CPU", exact)
    arrays = list(numpy.load("../inputs.npz").values())
    task.model = lambda *args, **kwargs: compiled(arrays)

Tuned.after_build = after_build
"""
PEERS = ("ONNX Runtime", "OpenVINO", "launcher")
BOTH = "ONNX Runtime in the launcher"


def runtime_contenders(folder, study):
    body, _, start = plain_script(study).rpartition(MAIN)
    (folder / "export").mkdir(exist_ok=True)
    (folder / "export/script.py").write_text(body + EXPORT)
    exporting = [sys.executable, "script.py"]
    subprocess.run(exporting, cwd=folder / "export", check=True, capture_output=True)
    onnx_runtime, openvino = (body + lines + MAIN + start for lines in (ONNX_RUNTIME, OPENVINO))
    cores, variables = study.machine.physical_cores, launcher_variables(folder, study.machine)
    return {
        "ONNX Runtime": Contender(folder / "onnxruntime", onnx_runtime, {}, 1),
        "OpenVINO": Contender(folder / "openvino", openvino, {}, 1),
        BOTH: Contender(folder / "both", onnx_runtime, variables, cores, [*LAUNCHER, str(cores)]),
    }


def compare(folder, name, contests):
    """Prints the model's row, and returns each contender's gain over the default."""
    use, params, budget = WORKLOADS[name]
    if "name" in params:  # the work itself has no network
        AutoModel.from_pretrained(params["name"])
    tuned = {"name": name, "use": use, "params": params, "modes": [], "tune": {"budget": budget}}
    run = Run(folder, [tuned], rounds="auto").finish()
    advice = answer_for(run.studies()[0])
    field = contenders(folder, advice) | runtime_contenders(folder, advice.study)
    ours = "fix" if advice.best else "default"
    field[ours].env[FOLDER_VARIABLE] = str(folder / "exported")
    rates = [one_round(field) for _ in range(contests)]

    def ratio(one, other="default"):
        return Estimate.of([found[one] / found[other] for found in rates])

    launcher = max((key for key in field if isinstance(key, int)), key=lambda key: ratio(key).value)
    peers = [launcher if peer == "launcher" else peer for peer in PEERS]
    best_peer = max(peers, key=lambda peer: ratio(peer).value)
    choice = (advice.best.name, advice.best.outcome.ratio) if advice.best else (advice.headline, "")
    gains = [ratio(key) for key in (ours, *peers, BOTH)]
    others = (f"{gain.value:.2f}×" for gain in gains[1:])
    row(name, f"{run.seconds:.0f} s", *choice, gains[0], *others, ratio(ours, best_peer))
    return [gain.value for gain in gains]


def main():
    given = options(__doc__, contests=4, only="")
    header(
        *("model", "tuned in", "corewise's choice", "promised", "pasted"),
        *(*PEERS, BOTH, "pasted ÷ the best of the three"),
    )
    names = [name for name in WORKLOADS if any(part in name for part in given.only.split(","))]
    gains = [compare(given.folder / name, name, given.contests) for name in names]
    means = map(statistics.geometric_mean, zip(*gains, strict=True))
    row("**geometric mean**", "", "", "", *(f"**{mean:.2f}×**" for mean in means), "")


if __name__ == "__main__":
    main()
