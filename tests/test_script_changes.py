"""Settings inside real, unmodified scripts: whether they take hold, and what they do to results."""

import contextlib
import json
import shutil
import sys

import pytest

from corewise.analyse.objections import objection
from corewise.analyse.study import Outcome
from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison
from corewise.processes.fork_servers import OwnForkServers
from corewise.records.orders import Order
from corewise.system.machine import read_host
from corewise.targets import target_of
from made_up import cell
from project import COREWISE, WORKLOADS, contents
from test_script_steps import brief_surveys, planned  # noqa: F401

SLOW = pytest.mark.slow
ALL_OF_THEM = cell(
    "dataloader",
    2,
    threads_per_worker=2,
    persistent_workers=True,
    channels_last=True,
    optimizer="fused",
    anomaly_detection=False,
)
SCORES = """
import itertools, time, torch
from tqdm import tqdm
from net import load

model = load()
for step in itertools.count():
    x = torch.ones(2, 8).double()
    out = model(x)
    time.sleep(0.01)
    print("seen", out.dtype, out.requires_grad)
"""
NET = """
import torch

def load():
    return torch.nn.Sequential(torch.nn.Linear(8, 8)).to(torch.float64)
"""


def script(project, *habits, **keys):
    shutil.copy(WORKLOADS / "changed.py", project.folder / "train.py")
    return planned(project, " ".join([sys.executable, "train.py", *habits]), **keys)


def group(project, work, *cells, stage="tune"):
    """Each cell's outcome, and the last line in which the script told what it saw."""
    orders = [Order(one, stage, 1).placed(work) for one in cells]
    comparisons = [Comparison.of(target_of(work), order) for order in orders]
    with contextlib.closing(OwnForkServers()) as fork_servers:
        supervisor = Supervisor(
            comparisons, 1, read_host(), project.folder / ".cache", fork_servers
        )
        rounds = supervisor.measure()
    logs = [supervisor.logs[order.id].partition("--- cell")[2] for order in orders]
    seen = [log.rpartition("seen ")[2].partition("\n")[0].strip() for log in logs]
    return [(Outcome(o, [r]), one) for o, r, one in zip(orders, rounds, seen, strict=True)]


def reason(outcome):
    assert outcome.failure and outcome.failure.status == "skipped"
    return outcome.failure.reason


@pytest.mark.parametrize("writes", ["auto", pytest.param("real", marks=SLOW)])
def test_changes_reach_the_real_objects_as_a_patched_copy(project, writes):
    work = script(project, "anomalies", writes=writes)
    before = contents(project.folder, but=[".cache", ".snakemake"])
    expected = {"threads": 2, "channels_last": True, "fused": True, "workers": 2}
    expected |= {"persistent": True, "anomalies": False}
    for stage in ("tune", "confirm"):
        [(outcome, seen)] = group(project, work, ALL_OF_THEM, stage=stage)
        assert outcome.ok, outcome.failure
        assert json.loads(seen).items() >= expected.items()
        assert not outcome.differs  # its dropout and its loader draw other random numbers
    record = outcome.own.records[0]
    assert len(record.patch.places) == 6 and not record.patch.lack
    assert "+    torch.set_num_threads(2)\n" in record.patch.diff
    assert "multiprocessing_context" not in record.patch.diff  # it has a main guard
    assert contents(project.folder, but=[".cache", ".snakemake"]) == before
    assert not project.processes()


@pytest.mark.slow
def test_what_raises_or_cannot_apply_is_skipped_with_its_reason(project):
    work = script(project, "views", "leaks", "collects", "caches")
    expected = {
        cell("serial", channels_last=True): "view size is not compatible",
        cell("serial", inference_mode=True): "this trains",
        cell("serial", weights="float32"): "seen to need weights",
        cell("serial", anomaly_detection=False): "seen to need anomaly_detection",
        cell("serial", persistent_workers=True): "seen to need persistent_workers",
        cell("dataloader", 2): "changes as it is read",
    }
    for (outcome, _), words in zip(group(project, work, *expected), expected.values(), strict=True):
        assert words in reason(outcome)


@pytest.mark.parametrize("shards", [False, True])
@pytest.mark.slow
def test_an_iterable_dataset_gets_workers_only_if_it_shards(project, shards):
    work = script(project, "streams", *(["shards"] if shards else []))
    [(outcome, _)] = group(project, work, cell("dataloader", 2))
    if shards:
        assert outcome.ok and not outcome.differs
    else:
        assert "does not shard" in reason(outcome)


EPOCHS = """
import itertools, time, torch

class Data(torch.utils.data.Dataset):
    level = 0
    def __len__(self): return 4
    def __getitem__(self, index): return torch.full((2,), float(self.level))

def advance(it, epoch):
    vars(it).update(level=epoch)

data, model = Data(), torch.nn.Linear(2, 2)
loader = torch.utils.data.DataLoader(data, num_workers=1)
for epoch in itertools.count():
    {}
    for batch in loader:
        model(batch)
        time.sleep(0.01)
"""


@SLOW
@pytest.mark.parametrize(
    ("change", "words"),
    [("if epoch > 10**6: data.level = 1", "at train.py:15"), ("advance(data, epoch)", "between")],
)
def test_workers_do_not_stay_if_the_dataset_changes_now_or_hours_later(project, change, words):
    project.write("train.py", EPOCHS.format(change))
    work = planned(project, f"{sys.executable} train.py")
    [(outcome, _)] = group(project, work, cell("serial", persistent_workers=True))
    assert "would not see that its dataset changes" in reason(outcome) and words in reason(outcome)


@pytest.mark.slow
def test_inference_is_changed_in_two_files_and_its_outputs_are_compared(project):
    project.write("net.py", NET)
    project.write("score.py", SCORES)
    work = planned(project, f"{sys.executable} -m score")
    change = cell("serial", weights="float32", inference_mode=True)
    for stage in ("tune", "confirm"):
        [(outcome, seen)] = group(project, work, change, stage=stage)
        assert seen == "torch.float32 False"
        assert outcome.rounds[0].checked_steps == 4 and outcome.output_error < 1e-5
        assert "`allow: [weights]`" in objection(outcome, target_of(work)).reason
    assert outcome.own.records[0].patch.diff.count("+++ b/") == 2
    assert not list(project.folder.glob("__pycache__/net*"))


@SLOW
def test_inference_mode_is_not_tried_if_gradients_are_needed_later(project):
    project.write("net.py", NET)
    project.write("score.py", f"{SCORES}out.sum().backward()\n")
    work = planned(project, f"{sys.executable} score.py")
    [(outcome, _)] = group(project, work, cell("serial", inference_mode=True))
    assert "score.py:12 may need gradients later" in reason(outcome)


@SLOW
def test_a_patch_that_does_not_work_is_skipped_with_its_error(project):
    project.write("net.py", NET)
    project.write("score.py", SCORES.replace(".double()", '.type("torch.DoubleTensor")'))
    work = planned(project, f"{sys.executable} score.py")
    [(outcome, seen)] = group(project, work, cell("serial", weights="float32"), stage="confirm")
    assert "same dtype" in reason(outcome) and not seen


@SLOW
def test_a_compiled_model_keeps_the_keys_of_its_checkpoints(project):
    work = script(project)
    [(outcome, seen)] = group(project, work, cell("serial", compile=True), stage="confirm")
    assert "+    model.compile()\n" in outcome.own.records[0].patch.diff
    assert json.loads(seen)["keys"] == ["conv.weight"]
    assert not outcome.differs


def test_exec_says_what_to_do_when_nothing_has_been_tuned(project):
    output = project.run("exec", "--", "python", "train.py", command=COREWISE, status=2)
    assert "run `corewise tune -- python train.py` first" in output
