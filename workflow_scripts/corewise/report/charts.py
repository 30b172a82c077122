"""The charts of one study. Every interval drawn is the summary's, never a bootstrap."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Any

import pandas
import seaborn
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from corewise.analyse.intervals import Estimate
from corewise.analyse.losses import loss_curve
from corewise.analyse.scaling import Scaling, fit_scaling, split_cores
from corewise.analyse.study import Outcome, Study
from corewise.config.cells import make_cell
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.report import trade_offs, words
from corewise.report.canvas import HEIGHT_IN, MARKERS, Chart, draw, legend_below, short
from corewise.report.words import printable

MOST_SERIES = 8
MOST_BARS = 12
# Greys, so that no part of a bar can be taken for a mode.
PARTS = {
    "useful work": "#2b3a4a",
    "overhead or spinning": "#8fa3b8",
    "queued": "#c9b79c",
    "idle": "#eeeeee",
}


def _colour(outcome: Outcome) -> str:
    return MODES[outcome.cell.mode].colour


def _drawn_ratio(outcome: Outcome) -> Estimate:
    """A wild interval would flatten all the rest."""
    return Estimate(outcome.ratio.value) if outcome.ratio.is_useless else outcome.ratio


def _mark_if_wild(axes: Any, outcome: Outcome, place: tuple[float, float]) -> None:
    if outcome.ratio.is_useless:
        axes.annotate("?", place, (4, 0), textcoords="offset points", va="center")


def _errors(outcomes: Sequence[Outcome]) -> list[list[float]]:
    ratios = list(map(_drawn_ratio, outcomes))
    return [
        [r.value - (r.low or r.value) for r in ratios],
        [(r.high or r.value) - r.value for r in ratios],
    ]


def _ceiling(outcomes: Sequence[Outcome]) -> float:
    return 1.08 * max(1.2, *(r.high or r.value for r in map(_drawn_ratio, outcomes)))


def _about_wild(outcomes: Sequence[Outcome]) -> str:
    is_any = any(outcome.ratio.is_useless for outcome in outcomes)
    return " A ? marks an interval too wide to draw; the table has it." if is_any else ""


class Charts:
    def __init__(self, study: Study) -> None:
        self.study, self.usable = study, study.machine.usable
        ran = study.comparable
        self.top = [o for at, o in enumerate(ran) if at < MOST_BARS - 1 or o is study.default]
        series: dict[str, list[Outcome]] = {}
        for outcome in ran:
            if MODES[outcome.cell.mode].counts:
                series.setdefault(self._label(outcome, threads=False), []).append(outcome)
        # One count alone is no curve, and the bars have it.
        series = {name: outcomes for name, outcomes in series.items() if len(outcomes) > 1}
        self.series = {
            name: sorted(outcomes, key=lambda outcome: outcome.cell.threads)
            for name, outcomes in itertools.islice(series.items(), MOST_SERIES)
        }
        self.series_cut = self.bars_cut = ""
        if len(series) > MOST_SERIES:
            self.series_cut = f" The fastest {MOST_SERIES} are drawn."
        if len(ran) > len(self.top):
            self.bars_cut = " The fastest are drawn; the table has the rest."
        self.fits: dict[str, Scaling] = {
            name: fit
            for name, outcomes in self.series.items()
            if (fit := fit_scaling({o.cell.threads: o.ratio.value for o in outcomes}, self.usable))
        }

    def all(self) -> Iterator[Chart]:
        if len(self.top) < 2:
            return
        lines = sum(1 + short(self._label(outcome), 26).count("\n") * 0.5 for outcome in self.top)
        tall = max(2.2, 1.1 + 0.33 * lines)
        if self.series:
            caption = (
                "One thread's speed counts as 1×. The gain above is from other runs. "
                "Bars are 95% intervals. In the shade, threads outnumber cores."
            )
            if self.fits:
                caption += " Dotted: Amdahl's law with contention, fitted."
            caption += self.series_cut + _about_wild([*itertools.chain(*self.series.values())])
            yield draw(
                "Speedup by threads", caption, self._curves, HEIGHT_IN + 0.1 * len(self.series)
            )
        caption = (
            f"A core that is busy but adds no speed is spinning or doing overhead.{self.bars_cut}"
        )
        yield draw("Speedup beside cores busy", caption + _about_wild(self.top), self._busy, tall)
        caption = (
            "Useful work is what the same output costs on one thread. "
            "Queued threads wanted a core that something else had."
        )
        if any(outcome.own.cores_queued is None for outcome in self.top):
            caption += " This system hides the queue, so it is drawn as idle."
        yield draw("Where the cores go", caption + self.bars_cut, self._split, tall + 0.2)
        if self.series:
            caption = f"One thread is 1×. * marks more threads than cores.{self.series_cut}"
            yield draw(
                "Mode × threads", caption, self._heatmap, max(2.0, 1.0 + 0.45 * len(self.series))
            )
        caption = (
            "Up and to the left is better. "
            f"Latency is one step in one worker, with no queueing.{self.bars_cut}"
        )
        yield draw(
            "Latency against throughput", caption, self._latency, HEIGHT_IN + 0.05 * len(self.top)
        )
        yield from trade_offs.charts(self.study)
        if any(loss_curve(outcome.own.records[0]) for outcome in self.top):
            caption = "The mean loss of each turn in the first round, against time spent training."
            yield draw("Training loss", caption, self._loss, HEIGHT_IN + 0.05 * len(self.top))

    def _label(self, outcome: Outcome, threads: bool = True) -> str:
        return printable(words.brief(outcome.cell, self.study.work, threads))

    def _starts_at_serial(self, cell: Cell) -> bool:
        """With no settings, a count of one is the baseline; but one loader worker is not."""
        is_plain = cell == make_cell(self.study.work.python, cell.mode, cell.threads)
        return is_plain and cell.threads > 1 and MODES[cell.mode].counts != "loader_workers"

    def _styles(self, outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
        """The colour says the mode; cells of one mode differ by marker."""
        for at, outcome in enumerate(outcomes):
            earlier = sum(other.cell.mode == outcome.cell.mode for other in outcomes[:at])
            yield {"color": _colour(outcome), "marker": MARKERS[earlier % len(MARKERS)]}

    def _curves(self, figure: Any) -> None:
        axes = figure.subplots()
        drawn = [outcome for outcomes in self.series.values() for outcome in outcomes]
        counts = sorted({1, *(outcome.cell.threads for outcome in drawn)})
        right = max(counts[-1], 2) * 1.15
        styles = self._styles([outcomes[0] for outcomes in self.series.values()])
        for at, ((name, outcomes), style) in enumerate(
            zip(self.series.items(), styles, strict=True)
        ):
            nudge = 1.018 ** (at - (len(self.series) - 1) / 2)  # so that equal points stay visible
            x = [outcome.cell.threads * nudge for outcome in outcomes]
            y = [outcome.ratio.value for outcome in outcomes]
            seaborn.lineplot(x=x, y=y, label=name, errorbar=None, markersize=6, ax=axes, **style)
            if self._starts_at_serial(outcomes[0].cell):
                axes.plot([1, x[0]], [1, y[0]], color=style["color"], alpha=0.45)
            axes.errorbar(x, y, _errors(outcomes), fmt="none", ecolor=style["color"], capsize=2)
            for outcome, place in zip(outcomes, zip(x, y, strict=True), strict=True):
                _mark_if_wild(axes, outcome, place)
            if fit := self.fits.get(name):
                along = [fit.up_to ** (step / 40) for step in range(41)]
                axes.plot(along, list(map(fit.speedup, along)), ":", color=style["color"])
        along = [right ** (step / 40) for step in range(41)]
        axes.plot(along, along, "--", color="#999999", linewidth=1, label="ideal")
        if default := self.study.default:
            axes.axhline(
                default.ratio.value, color=_colour(default), linewidth=0.8, label="as it is"
            )
            drawn.append(default)
        if self.usable < right:
            axes.axvspan(self.usable, right, color="#000000", alpha=0.05, linewidth=0)
            mark = f"{words.count(self.usable, 'usable core')} "
            axes.text(
                self.usable,
                0.02,
                mark,
                transform=axes.get_xaxis_transform(),
                fontsize=8,
                color="#555555",
                ha="right",
            )
        axes.set_xscale("log", base=2)
        ticks = (
            counts if len(counts) <= 9 else [2**n for n in range(int(math.log2(counts[-1])) + 1)]
        )
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(xlabel="threads, processes or workers", ylabel="speedup (×)")
        axes.set(xlim=(0.92, right), ylim=(0, _ceiling(drawn)))
        legend_below(figure, axes)

    def _rows(self, axes: Any) -> range:
        rows = range(len(self.top))
        axes.set_yticks(rows, [short(self._label(outcome), 26) for outcome in self.top], fontsize=8)
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.grid(False, axis="y")
        return rows

    def _busy(self, figure: Any) -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        rows, colours = self._rows(left), list(map(_colour, self.top))
        speedups = [outcome.ratio.value for outcome in self.top]
        left.barh(rows, speedups, 0.65, color=colours, xerr=_errors(self.top), ecolor="#777777")
        for row, outcome in enumerate(self.top):
            _mark_if_wild(left, outcome, (outcome.ratio.value, row))
        left.set(xlabel="speedup (×)", xlim=(0, _ceiling(self.top)))
        right.barh(rows, [outcome.own.cores_busy for outcome in self.top], 0.65, color=colours)
        right.axvline(self.usable, color="#555555", linestyle="--", linewidth=1)
        right.set(xlabel=f"cores busy, of {self.usable:g}", xlim=(0, self.usable * 1.05))
        right.grid(False, axis="y")

    def _split(self, figure: Any) -> None:
        axes = figure.subplots()
        rows, filled = self._rows(axes), [0.0] * len(self.top)
        parts = zip(
            *(astuple(split_cores(outcome, self.usable)) for outcome in self.top), strict=True
        )
        for (name, colour), widths in zip(PARTS.items(), parts, strict=True):
            axes.barh(rows, widths, 0.65, filled, color=colour, label=name)
            filled = [left + width for left, width in zip(filled, widths, strict=True)]
        axes.set(xlabel="usable cores", xlim=(0, self.usable))
        axes.grid(False)
        legend_below(figure, axes, 2)

    def _heatmap(self, figure: Any) -> None:
        frame = (
            pandas.DataFrame(
                {
                    name: {o.cell.threads: o.ratio.value for o in outcomes}
                    for name, outcomes in self.series.items()
                }
            )
            .sort_index()
            .T
        )
        frame.index = pandas.Index([short(name, 26) for name in self.series])
        frame.columns = pandas.Index(
            [f"{n}*" if int(n) > self.usable else str(n) for n in frame.columns]
        )
        axes, few = figure.subplots(), len(frame.columns) <= 9
        seaborn.heatmap(
            frame,
            annot=few,
            fmt=".2f",
            cmap="Purples",
            vmin=0,
            cbar=not few,
            linewidths=1,
            ax=axes,
            yticklabels=True,
        )
        axes.tick_params(axis="y", rotation=0, labelsize=8)
        axes.set(xlabel="threads, processes or workers")
        axes.grid(False)

    def _latency(self, figure: Any) -> None:
        axes = figure.subplots()
        for outcome, style in zip(self.top, self._styles(self.top), strict=True):
            x, y = [outcome.own.latency_p50_s], [outcome.own.rate.value]
            seaborn.scatterplot(
                x=x, y=y, s=55, label=self._label(outcome), legend=False, ax=axes, **style
            )
        axes.set_xlim(0, 1.12 * max(outcome.own.latency_p50_s for outcome in self.top))
        axes.set_ylim(0, 1.12 * max(outcome.own.rate.value for outcome in self.top))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda s, _: words.duration(s) if s > 0 else "0")
        )
        axes.set(xlabel="median time of a step", ylabel=f"{self.study.target.unit} a second")
        legend_below(figure, axes)

    def _loss(self, figure: Any) -> None:
        axes = figure.subplots()
        for outcome, style in zip(self.top, self._styles(self.top), strict=True):
            if curve := loss_curve(outcome.own.records[0]):
                x, y = zip(*curve, strict=True)
                seaborn.lineplot(
                    x=x, y=y, label=self._label(outcome), errorbar=None, ax=axes, **style
                )
        axes.set(xlabel="seconds of training", ylabel="loss")
        legend_below(figure, axes)
