"""One writer for each output file."""

import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from corewise.records.storage import FORMAT_VERSION
from corewise.report import stack_files, tables
from corewise.report.answer import Answer
from corewise.report.page import render


def _timings(answers: Sequence[Answer], path: Path) -> None:
    pq.write_table(tables.timings(each.study for each in answers), path)


def _summary(answers: Sequence[Answer], path: Path) -> None:
    pq.write_table(tables.summary(each.study for each in answers), path)


def _profile(answers: Sequence[Answer], path: Path) -> None:
    pq.write_table(stack_files.profile(each.study for each in answers), path)


def _stacks(answers: Sequence[Answer], path: Path) -> None:
    path.write_text(json.dumps(stack_files.speedscope(each.study for each in answers)))


def as_text(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    is_formula = isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if is_formula else value


def _csv(answers: Sequence[Answer], path: Path) -> None:
    table = tables.summary(each.study for each in answers)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(table.column_names)
        writer.writerows(map(as_text, row.values()) for row in table.to_pylist())


def _advice(answers: Sequence[Answer], path: Path) -> None:
    data = {"format_version": FORMAT_VERSION, "workloads": [each.to_json() for each in answers]}
    path.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _page(answers: Sequence[Answer], path: Path) -> None:
    path.write_text(render(answers), encoding="utf-8")


WRITERS: dict[str, Callable[[Sequence[Answer], Path], None]] = {
    "timings.parquet": _timings,
    "summary.parquet": _summary,
    "summary.csv": _csv,
    "profile.parquet": _profile,
    "stacks.speedscope.json": _stacks,
    "advice.json": _advice,
    "report.html": _page,
}
