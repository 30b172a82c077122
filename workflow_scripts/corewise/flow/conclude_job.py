"""The last job: prints the answer, and fails the run if a cell failed."""

import json
import os
from pathlib import Path

from corewise.flow.folders import Folders
from corewise.flow.store import read_json
from corewise.measure.notices import notify, show, without_styles

# Set by the --json of `corewise why` and `compare`, whose last workload is the one asked about.
JSON_VARIABLE = "COREWISE_JSON"


def conclude(folders: Folders, conclusion_path: str) -> int:
    conclusion = read_json(Path(conclusion_path))
    if os.environ.get(JSON_VARIABLE):
        if conclusion["failed"]:
            notify(without_styles(conclusion["text"]))
        print(json.dumps(read_json(folders.results / "advice.json")["workloads"][-1], indent=2))
    else:
        show(conclusion["text"])
    return int(conclusion["failed"] > 0)
