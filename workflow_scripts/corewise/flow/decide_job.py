"""The checkpoint between stages."""

from pathlib import Path

from corewise.flow import plan_file, store
from corewise.flow.folders import Folders
from corewise.measure.exclusive import machine_to_ourselves


def decide(folders: Folders, plan_folder: str, stage: str) -> None:
    previous, path = (Path(plan_folder, f"stage-{n}.json") for n in (int(stage) - 1, stage))
    plan, before = plan_file.read(previous), store.read_json(previous)
    if plan_file.only_inspects(plan):  # this spares `why` a second of imports
        store.write_json(path, {**before, "last": True}, private=True)
        return
    with machine_to_ourselves():
        from corewise.flow.deciding import next_stage

        store.write_json(path, next_stage(folders, plan, before, stage == "1"), private=True)
