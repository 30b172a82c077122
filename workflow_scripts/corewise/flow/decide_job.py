"""The checkpoint between stages: reads the rounds so far, and orders the next ones."""

from dataclasses import asdict
from pathlib import Path

from corewise.flow import plan_file, store
from corewise.flow.batch import batches
from corewise.flow.folders import Folders
from corewise.measure.exclusive import machine_to_ourselves
from corewise.report.outlook import Outlook


def decide(folders: Folders, plan_folder: str, stage: str) -> None:
    with machine_to_ourselves():
        from corewise.flow.reading import load_main_study
        from corewise.report import announce, so_far
        from corewise.search.policy import POLICY

        previous = Path(plan_folder, f"stage-{int(stage) - 1}.json")
        plan, before = plan_file.read(previous), store.read_json(previous)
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
        path = Path(plan_folder, f"stage-{stage}.json")
        store.write_json(path, plan_file.to_json(plan, last=is_last, **more), private=True)
