"""A results folder as Python objects, for `corewise.read`. Nothing is written."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas

from corewise.report import page, stack_files, tables, terminal
from corewise.report.answer import Answer, answers_for
from corewise.system.notices import without_styles
from corewise.workflow import patches
from corewise.workflow.folders import Folders
from corewise.workflow.reading import load_all_studies


@dataclass(frozen=True, repr=False)
class Results:
    folder: Path
    _answers: list[Answer]

    @classmethod
    def read(cls, name: str | PathLike[str]) -> "Results":
        folder = Path(name).expanduser()
        answers = answers_for(load_all_studies(Folders(folder)))
        return cls(folder, patches.placed(folder, answers))

    @cached_property
    def summary(self) -> pandas.DataFrame:
        return self._frame(tables.summary)

    @cached_property
    def timings(self) -> pandas.DataFrame:
        return self._frame(tables.timings)

    @cached_property
    def profile(self) -> pandas.DataFrame:
        return self._frame(stack_files.profile)

    @cached_property
    def advice(self) -> list[dict[str, Any]]:
        return [answer.to_json() for answer in self._answers]

    def __repr__(self) -> str:
        return without_styles(terminal.summary(self._answers, self.folder / "report.html")).strip()

    def _repr_html_(self) -> str:
        return page.render_answers(self._answers)

    def _frame(self, table: Any) -> pandas.DataFrame:
        frame: pandas.DataFrame = table(answer.study for answer in self._answers).to_pandas()
        return frame
