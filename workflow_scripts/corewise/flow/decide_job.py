"""The checkpoint between stages: reads the rounds so far, and orders the next ones."""

from pathlib import Path

from corewise.flow import plan_file, store
from corewise.flow.folders import Folders
from corewise.measure.exclusive import machine_to_ourselves


def decide(folders: Folders, plan_folder: str, stage: str) -> None:
    with machine_to_ourselves():
        from corewise.flow.reading import load_studies
        from corewise.search.policy import POLICY

        plan = plan_file.read(Path(plan_folder, f"stage-{int(stage) - 1}.json"))
        is_last = True
        for work, orders in plan:
            # On a mixed cluster, the kind of node that has measured most speaks for all.
            studies = load_studies(folders, work, orders)
            study = next((study for study in studies if study.default), studies[0])
            new = POLICY.next_orders(study, orders)
            for order in new:
                store.write_order_file(folders, work, order)
            orders.extend(new)
            is_last = is_last and POLICY.is_done_after(new)
        path = Path(plan_folder, f"stage-{stage}.json")
        store.write_json(path, plan_file.to_json(plan, last=is_last), private=True)
