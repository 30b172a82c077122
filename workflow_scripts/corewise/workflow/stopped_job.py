"""After Ctrl-C: says what the finished rounds show."""

import itertools
from dataclasses import replace
from pathlib import Path

from corewise.analyse.study import main_study, merged
from corewise.records.orders import Order
from corewise.report import terminal
from corewise.report.answer import answer_for
from corewise.system.notices import show
from corewise.workflow import search_file
from corewise.workflow.folders import Folders
from corewise.workflow.reading import load_studies


def tell(folders: Folders, plan_folder: str) -> None:
    studies = []
    for work, orders in search_file.plan_so_far(Path(plan_folder)):
        begun = [_as_far_as_stored(folders, order) for order in merged(orders)]
        if begun := [order for order in begun if order.rounds]:
            studies.append(main_study(load_studies(folders, work, begun)))
    if answers := [answer_for(study, is_stopped=True) for study in studies if study.default]:
        show(terminal.so_far(answers))


def _as_far_as_stored(folders: Folders, order: Order) -> Order:
    stored = list(itertools.takewhile(Path.exists, folders.rounds_of(order)))
    return replace(order, rounds=len(stored))
