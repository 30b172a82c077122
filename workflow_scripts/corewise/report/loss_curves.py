"""The chart of a script's loss with and without the fix."""

from typing import Any

import seaborn

from corewise.records.rehearsal import Rehearsal
from corewise.report.canvas import Chart, draw, legend_below


def loss_curves(original: Rehearsal, changed: Rehearsal) -> list[Chart]:
    curves = {
        label: [
            one.numbers[0] for one in run.samples if one.kind == "loss" and len(one.numbers) == 1
        ]
        for label, run in (("now", original), ("with the fix", changed))
    }

    def paint(figure: Any) -> None:
        axes = figure.subplots()
        for (label, losses), style in zip(curves.items(), ("-", "--"), strict=True):
            seaborn.lineplot(x=range(1, len(losses) + 1), y=losses, label=label, ls=style, ax=axes)
        axes.set(xlabel="recorded step", ylabel="loss")
        legend_below(figure, axes)

    caption = "From one run of each, with loops cut short and the same seed."
    return (
        [draw("The loss, with and without the fix", caption, paint)] if all(curves.values()) else []
    )
