"""The checkpoint between stages: reads the rounds so far, and orders the next ones."""

from pathlib import Path

from corewise.flow import ledger, store
from corewise.flow.folders import Folders
from corewise.measure.exclusive import machine_to_ourselves


def decide(folders: Folders, plan: str, stage: str) -> None:
    with machine_to_ourselves():
        from corewise.analyse.stages import next_orders
        from corewise.flow.reading import load_studies

        works, _ = ledger.read(Path(plan, f"stage-{int(stage) - 1}.json"))
        last = True
        for work, orders in works:
            # On a mixed cluster, the kind of node that has measured most speaks for all.
            studies = load_studies(folders, work, orders)
            study = next((study for study in studies if study.default), studies[0])
            new = next_orders(study, orders)
            for order in new:
                store.write_ticket(folders, work, order)
            orders.extend(new)
            last = last and all(order.stage == "confirm" for order in new)
        store.write_json(Path(plan, f"stage-{stage}.json"), ledger.to_json(works, last=last), True)
