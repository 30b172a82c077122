"""How long an answer takes, beside an earlier commit on the same machine."""

import statistics
import subprocess
import sys

import yaml

from contest import Contender, one_round
from corewise.analyse.intervals import Estimate
from corewise.changes import is_costly
from corewise.config.cells import layout_of
from corewise.report.answer import answer_for
from harness import ROOT, WORKLOADS, Run, header, options, row
from peers import plain_script

BUDGET_S = 120


def checked_out(commit, folder):
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "workflow_scripts"])
    return folder


def configs(given, checkouts):
    header("config", "run by", "time", "headline gains", "median half-width")
    for author, runner in (("then", "then"), ("then", "now"), ("now", "now")):
        if runner not in given.sides:
            continue
        config = yaml.safe_load((checkouts[author] / "config.yaml").read_text())
        run = Run(given.folder / f"{author}-by-{runner}", checkout=checkouts[runner], **config)
        bests = [entry["best"] for entry in run.finish().advice() if entry["best"]]
        gains = [Estimate(best["gain"], best["gain_low"], best["gain_high"]) for best in bests]
        half_width = statistics.median(gain.high / gain.value - 1 for gain in gains)
        row(author, runner, f"{run.seconds:.0f} s", "; ".join(map(str, gains)), f"{half_width:.1%}")


def tuned(folder, checkout, model):
    """By that commit's own `corewise tune`, with its defaults."""
    run = Run(folder, [])
    code = f"import sys; sys.path.insert(0, {str(checkout / 'workflow_scripts')!r}); "
    code += "from corewise.cli import main; sys.exit(main())"
    run.command = [sys.executable, "-c", code]
    return run.finish("tune", "torch_inference", "--param", f"model={model}")


def choice(run):
    """The script that the run handed over, or the plain one if it advised no change."""
    [study], [entry] = run.studies(), run.advice()
    folder, best = run.folder / "choice", entry["best"]
    if best is None:
        return Contender(folder, plain_script(study), {}, 1)
    cell = answer_for(study).best.outcome.cell
    workers = layout_of(cell, study.work.today).workers
    return Contender(folder, best["script"], best["variables"], workers)


def cells_tried(study):
    return len({outcome.cell for outcome in study.stage("tune") if outcome.ok})


def in_short(study):
    best = answer_for(study).best
    return f"{best.name}: {best.outcome.ratio}" if best else "no change"


def tunings(given, checkouts):
    header("model", "run by", "time", "compiling aside", "cells", "answer", "now ÷ then")
    for model in given.models.split(","):
        runs = {
            side: tuned(given.folder / f"{model}-{side}", checkout, model)
            for side, checkout in checkouts.items()
            if side in given.sides
        }
        ratio = ""
        if len(runs) == len(checkouts):
            field = {side: choice(run) for side, run in runs.items()}
            rates = [one_round(field) for _ in range(given.contests)]
            ratio = Estimate.of([found["now"] / found["then"] for found in rates])
        for side, run in runs.items():
            [study] = run.studies()
            compiling_s = sum(o.elapsed_s for o in study.outcomes if is_costly(o.cell.settings))
            times = f"{run.seconds:.0f} s", f"{run.seconds - compiling_s:.0f} s"
            contest = ratio if side == "now" else ""
            row(model, side, *times, cells_tried(study), in_short(study), contest)


def budget(given, checkouts):
    header("run by", f"time, for a budget of {BUDGET_S} s", "cells", "answer")
    workload = {"use": f"{WORKLOADS}/sentences.py:build", "python": given.python, "modes": []}
    for side in (side for side in checkouts if side in given.sides):
        limited = {**workload, "tune": {"budget": BUDGET_S}}
        run = Run(given.folder / f"minilm-{side}", [limited], checkouts[side]).finish()
        [study] = run.studies()
        row(side, f"{run.seconds:.0f} s", cells_tried(study), in_short(study))


def main():
    given = options(
        __doc__ + " --python is an interpreter that has sentence-transformers.",
        against="9193291",
        parts="configs,tunings,budget",
        sides="then,now",
        models="mlp,lstm,cnn",
        contests=5,
        python=sys.executable,
    )
    checkouts = {"then": checked_out(given.against, given.folder / "then"), "now": ROOT}
    for part in (configs, tunings, budget):
        if part.__name__ in given.parts:
            part(given, checkouts)


if __name__ == "__main__":
    main()
