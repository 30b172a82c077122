"""The look that all charts share, and their way into the page."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
import seaborn
from matplotlib.figure import Figure

WIDTH_IN = 4.4
HEIGHT_IN = 3.1
MARKERS = "osD^vPX*"
STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so any script shows
    "svg.hashsalt": "corewise",
    "text.parse_math": False,  # a $ in a name is a $
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"],
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    uri: str


def short(label: str, width: int = 30) -> str:
    return "\n".join(textwrap.wrap(label, width, max_lines=3, placeholder="…"))


def draw(
    title: str, caption: str, paint: Callable[[Any], None], height_in: float = HEIGHT_IN
) -> Chart:
    theme: Any = {
        **seaborn.axes_style("whitegrid"),
        **seaborn.plotting_context("paper", 1.05),
        **STYLE,
    }
    with matplotlib.rc_context(theme), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(WIDTH_IN, height_in), layout="constrained")
        paint(figure)
        image = io.BytesIO()
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    return Chart(
        title, caption, "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    )


def legend_below(figure: Any, axes: Any, columns: int = 3) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if axes.get_legend():
        axes.get_legend().remove()
    if max(map(len, labels), default=0) > 12:
        columns = min(columns, 2)
    figure.legend(
        handles, list(map(short, labels)), loc="outside lower center", ncols=columns, fontsize=8
    )
