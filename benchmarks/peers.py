"""The plain scripts of a contest: the default, the pasted fix, and PyTorch's own launcher."""

from contest import Contender
from corewise.advise.fix import make_fix
from corewise.config.cells import layout_of
from harness import ROOT

HUB = f"{ROOT}/examples/huggingface/pretrained.py"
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
