"""Does the rehearsal pass harmless edits, and catch harmful ones?

    python benchmarks/same_results.py [JOB...]

Each edit of each job in workloads/edited_job.py is rehearsed once, against the original and two
nudged runs of it.
"""

import json
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path

from corewise.config.cells import make_cell
from corewise.config.load import validate
from corewise.config.source import parse
from corewise.measure.program import prepare
from corewise.measure.target import Contender
from corewise.processes.log import Log
from corewise.records.orders import Order
from corewise.rehearse.cuts import VERDICT, as_text, at_depth
from corewise.rehearse.run import rehearse
from corewise.rehearse.same_results import AGREEING, compare
from corewise.system.machine import read_host
from corewise.targets import target_of
from corewise.workflow.planner import Planner

SCRIPT = Path(__file__).resolve().parent / "workloads/edited_job.py"
JOBS = ("mlp_sgd", "cnn_adamw", "cnn_dropout", "accumulates", "by_hand", "inference")
HARMLESS = (
    *("threads", "fused", "foreach", "channels_last", "allocator", "compile"),
    "a vectorised metric",
)
HARMFUL = (
    *("no weight decay", "no scheduler", "no clipping", "every tenth update skipped"),
    *("a repeated batch", "no validation", "no save", "a cached output", "stale weights"),
)
# These would edit lines that the job does not have.
OF_OPTIMIZERS = {"fused", "foreach", "no scheduler"}
MOOT = {"by_hand": OF_OPTIMIZERS, "inference": {*OF_OPTIMIZERS, *HARMFUL[:5]}}


def launch_of(folder, job, edit=""):
    command = shlex.join([sys.executable, str(SCRIPT), job, edit])
    source = parse("benchmark", json.dumps({"workloads": [{"command": command}]}).encode())
    [(work, _)] = Planner(source, validate(source), folder, print).plan()
    cell = make_cell("", "default", **({"allocator": "retain"} if edit == "allocator" else {}))
    return prepare(Contender(target_of(work), cell), read_host(), Path(folder, ".cache"))


def rehearsed(program, cuts="", number=1):
    """From round 2 on, it is nudged."""
    order = Order(program.cell, "confirm" if cuts else "map", 1, cuts=cuts)
    [record] = rehearse([program], [Log()], order, number, has_quota=False)
    return record.rehearsal


def main(jobs):
    right, tried = Counter(), Counter()
    for job in jobs:
        with tempfile.TemporaryDirectory() as folder:
            cuts = as_text(at_depth(rehearsed(launch_of(folder, job)), VERDICT))
            original, *nudged = (rehearsed(launch_of(folder, job), cuts, n) for n in (1, 2, 3))
            for edit in (one for one in HARMLESS + HARMFUL if one not in MOOT.get(job, ())):
                # As in the tuner: no seed gives compiled dropout the same masks.
                may_redraw = (job, edit) == ("cnn_dropout", "compile")
                found = compare(
                    original, nudged, rehearsed(launch_of(folder, job, edit), cuts), may_redraw
                )
                kind = "harmless" if edit in HARMLESS else "harmful"
                is_right = found.verdict in (AGREEING if edit in HARMLESS else ["different"])
                tried[kind] += 1
                right[kind] += is_right
                mark = "" if is_right else "WRONG "
                print(f"{mark}{job}, {edit}: {found.verdict}. {found.reason}", flush=True)
    for kind, count in tried.items():
        print(f"{kind}: {right[kind]} of {count} judged rightly")


if __name__ == "__main__":
    main(sys.argv[1:] or JOBS)
