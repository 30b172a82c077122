"""Tunes ten workloads, then times the pasted fix beside the default and PyTorch's own launcher."""

import statistics

from contest import Contender, one_round
from corewise.advise.fix import make_fix
from corewise.analyse.intervals import Estimate
from corewise.config.cells import layout_of
from corewise.report.answer import answer_for
from harness import ROOT, Run, header, options, row

HUB = f"{ROOT}/examples/huggingface/pretrained.py"
WORKLOADS = {
    **{
        f"{model} {kind}": {"use": f"torch_{kind}", "params": {"model": model}}
        for kind in ("inference", "training")
        for model in ("cnn", "mlp", "lstm", "transformer")
    },
    "DistilBERT": {"use": f"{HUB}:text", "params": {"name": "distilbert/distilbert-base-uncased"}},
    "ResNet-50": {"use": f"{HUB}:image", "params": {"name": "microsoft/resnet-50"}},
}
# The count of instances follows.
LAUNCHER = [
    *("-m", "torch.backends.xeon.run_cpu"),
    *("--disable-numactl", "--enable-tcmalloc", "--ninstances"),
]


def launcher_variables(folder, machine):
    """It looks for this name under $CONDA_PREFIX, and misses Debian's file."""
    library = folder / "prefix/lib/libtcmalloc.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    library.unlink(missing_ok=True)
    library.symlink_to(machine.allocators["tcmalloc"])
    return {"CONDA_PREFIX": str(folder / "prefix")}


def plain_script(study):
    return study.target.deliver(make_fix(study.target, study.machine, study.default)).script


def contenders(folder, advice):
    study = advice.study
    work, machine = study.work, study.machine
    plain = plain_script(study)
    found = {"default": Contender(folder / "default", plain, {}, 1)}
    if best := advice.best:
        workers = layout_of(best.outcome.cell, work.today).workers
        found["fix"] = Contender(folder / "fix", best.script, best.variables, workers)
    variables = launcher_variables(folder, machine)
    cores = machine.physical_cores
    # Several instances of a training script would each train a model of their own.
    counts = [
        n
        for n in range(1, cores + 1)
        if cores % n == 0 and (n == 1 or work.profile.shape != "training")
    ]
    for count in counts:
        launcher = [*LAUNCHER, str(count)]
        found[count] = Contender(folder / f"launcher{count}", plain, variables, count, launcher)
    return found


def main():
    given = options(__doc__, budget=300, rounds=5, contests=4, only="")
    header(
        "workload",
        "tuning",
        "corewise's choice",
        "promised",
        "pasted",
        "launcher (instances)",
        "pasted ÷ launcher",
    )
    gains = []
    for name, workload in WORKLOADS.items():
        if not any(part in name for part in given.only.split(",")):
            continue
        folder = given.folder / name.replace(" ", "-")
        tuned = {**workload, "name": name, "modes": [], "tune": {"budget": given.budget}}
        run = Run(folder, [tuned], rounds=given.rounds).finish()
        advice = answer_for(run.studies()[0])
        field = contenders(folder, advice)
        rates = [one_round(field) for _ in range(given.contests)]

        def ratio(one, other, rates=rates):
            return Estimate.of([found[one] / found[other] for found in rates])

        ours, best = "fix" if advice.best else "default", advice.best
        count = max(
            (key for key in field if isinstance(key, int)),
            key=lambda key: ratio(key, "default").value,
        )
        gains.append((ratio(ours, "default").value, ratio(count, "default").value))
        promise = (
            (best.name, best.outcome.ratio, ratio(ours, "default"))
            if best
            else (advice.headline, "–", "–")
        )
        row(
            name,
            f"{run.seconds:.0f} s",
            *promise,
            f"{ratio(count, 'default')} ({count})",
            ratio(ours, count),
        )
    means = map(statistics.geometric_mean, zip(*gains, strict=True))
    print("\nGeometric mean over default: corewise {:.2f}×, the launcher {:.2f}×.".format(*means))


if __name__ == "__main__":
    main()
