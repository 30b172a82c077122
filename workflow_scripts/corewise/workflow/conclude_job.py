"""The last job: prints the answer, and fails the run if a cell failed."""

import json
import os
from pathlib import Path

from corewise.system.notices import notify, show, without_styles
from corewise.workflow.folders import Folders
from corewise.workflow.store import read_json

# Set by the --json of `corewise why` and `compare`, whose last workload is the one asked about.
JSON_VARIABLE = "COREWISE_JSON"
# Set by `corewise prove`: rounds that are stored get more beside them.
AGAIN_VARIABLE = "COREWISE_AGAIN"
# And by its --json, which it prints itself.
SILENT_VARIABLE = "COREWISE_SILENT"


def conclude(folders: Folders, conclusion_path: str) -> int:
    conclusion = read_json(Path(conclusion_path))
    if os.environ.get(JSON_VARIABLE):
        if conclusion["failed"]:
            notify(without_styles(conclusion["text"]))
        print(json.dumps(read_json(folders.results / "advice.json")["workloads"][-1], indent=2))
    elif not os.environ.get(SILENT_VARIABLE):
        show(conclusion["text"])
    return int(conclusion["failed"] > 0)
