"""The chart of speed that has a price: an error in the results."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import seaborn
from matplotlib.ticker import FuncFormatter, NullLocator

from corewise.analyse.objections import lossy_parts
from corewise.analyse.study import Outcome, Study
from corewise.records.rounds import UNLIKE
from corewise.report import words
from corewise.report.canvas import HEIGHT_IN, MARKERS, Chart, draw, legend_below

MOST_LOSSY = 6
# float32 itself is no finer, and a logarithmic axis has no zero.
LEAST_ERROR = 1e-7


def charts(study: Study) -> Iterator[Chart]:
    if drawn := _with_errors(study):
        caption = "Up and to the left is better. The error is the output's, relative to its size."
        paint = partial(_speed_against_error, study, drawn)
        yield draw("Speed against error", caption, paint, HEIGHT_IN + 0.15 * len(drawn))


def _with_errors(study: Study) -> list[Outcome]:
    """The fastest lossy cells, beside today's run and the fastest exact one."""
    ran = [o for o in study.comparable if o.output_error is not None and o.output_error < UNLIKE]
    lossy = [outcome for outcome in ran if lossy_parts(outcome.cell) and outcome.output_error]
    exact = [outcome for outcome in ran if not (lossy_parts(outcome.cell) or outcome.differs)]
    beside = [o for at, o in enumerate(exact) if at == 0 or o is study.default]
    return [*beside, *lossy[:MOST_LOSSY]] if lossy else []


def _speed_against_error(study: Study, drawn: list[Outcome], figure: Any) -> None:
    axes = figure.subplots()
    colours = seaborn.color_palette("colorblind", len(drawn))
    for outcome, marker, colour in zip(drawn, MARKERS, colours, strict=False):
        error, ratio = max(outcome.output_error or 0, LEAST_ERROR), outcome.ratio
        label = words.printable(words.brief(outcome.cell, study.work))
        style: dict[str, Any] = {"marker": marker, "color": colour, "s": 55, "legend": False}
        seaborn.scatterplot(x=[error], y=[ratio.value], label=label, ax=axes, **style)
        if ratio.low and not ratio.is_useless:
            axes.vlines(error, ratio.low, ratio.high, color=colour, linewidth=1)
    if limit := study.work.goal.max_error:
        axes.axvline(limit, color="#555555", linestyle="--", linewidth=1, label="max_error")
    axes.set(xscale="log", xlabel="error of the output", ylabel="speed (1 thread = 1×)")
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    axes.xaxis.set_major_formatter(FuncFormatter(_error_in_words))
    axes.xaxis.set_minor_locator(NullLocator())
    legend_below(figure, axes)


def _error_in_words(error: float, _: int) -> str:
    return "none" if error <= LEAST_ERROR else f"{error:.0e}".replace("e-0", "e-")
