"""The checkpoint between stages: reads the rounds so far, and orders the next ones."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from corewise.flow import plan_file, store
from corewise.flow.batch import batches
from corewise.flow.folders import Folders
from corewise.measure.exclusive import machine_to_ourselves
from corewise.measure.notices import show
from corewise.report.outlook import Outlook

if TYPE_CHECKING:
    from corewise.analyse.study import Study


def decide(folders: Folders, plan_folder: str, stage: str) -> None:
    previous, path = (Path(plan_folder, f"stage-{n}.json") for n in (int(stage) - 1, stage))
    plan, before = plan_file.read(previous), store.read_json(previous)
    # This spares `why` a second of imports.
    if all(work.only_inspects and not work.against for work, _ in plan):
        store.write_json(path, {**before, "last": True}, private=True)
        return
    with machine_to_ourselves():
        from corewise.flow.reading import load_main_study
        from corewise.report import announce, so_far
        from corewise.search.policy import POLICY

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
        more = {"batches": outputs, "forced": before["forced"], "outlook": asdict(outlook)}
        if stage == "1" and not is_last:
            _say_why(studies)
        store.write_json(path, plan_file.to_json(plan, last=is_last, **more), private=True)


def _say_why(studies: "list[Study]") -> None:
    """A tuner takes minutes, and its user need not wait for them to learn the cause."""
    from corewise.report import answer, terminal

    if tuned := [study for study in studies if study.work.goal.tune and study.default]:
        show(terminal.before_tuning(list(map(answer.first_answer, tuned))))
