"""Reads the rounds so far, and orders the next ones."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from corewise.analyse.study import Study
from corewise.flow import plan_file, store
from corewise.flow.batch import batches
from corewise.flow.folders import Folders
from corewise.flow.reading import load_main_study
from corewise.measure.notices import show
from corewise.records.orders import Plan
from corewise.report import announce, so_far
from corewise.report.outlook import Outlook
from corewise.search.policy import POLICY


def next_stage(
    folders: Folders, plan: Plan, before: dict[str, Any], is_first: bool
) -> dict[str, Any]:
    """As its file holds it. `before` is the stage that has just been measured."""
    unreached = {
        order_id for output in before["batches"] for order_id in store.read_json(Path(output))
    }
    is_last, outputs, studies = True, [], []
    outlook = Outlook(later_s=announce.closing_s(plan))
    for work, orders in plan:
        orders[:] = [order for order in orders if order.id not in unreached]
        study = load_main_study(folders, work, orders)
        new = POLICY.next_orders(study, orders)
        for order in new:
            store.write_order_file(folders, work, order)
        for batch in batches(new, orders, before["forced"]):
            batch.write(folders)
            outputs.append(str(batch.output(folders)))
        so_far.add_to_outlook(outlook, study, new)
        studies.append(study)
        orders.extend(new)
        is_last = is_last and POLICY.is_done_after(work, new)
    outlook.best = so_far.best(studies)
    if is_first and not is_last:
        _say_why(studies)
    more = {"batches": outputs, "forced": before["forced"], "outlook": asdict(outlook)}
    return plan_file.to_json(plan, last=is_last, **more)


def _say_why(studies: list[Study]) -> None:
    """A tuner takes minutes, and its user need not wait for them to learn the cause."""
    if tuned := [study for study in studies if study.work.goal.tune and study.default]:
        from corewise.report import answer, terminal

        show(terminal.before_tuning(list(map(answer.first_answer, tuned))))
