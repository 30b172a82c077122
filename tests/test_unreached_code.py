"""A change is safe for the code that no run has reached, or it is withheld with the reason."""

import ast
import collections
import itertools
import json
import queue
import random
import sqlite3
import sys
import textwrap

import numpy as np
import pytest
import torch

from corewise.changes.optimizer import usable_options
from corewise.profile.collections_in_source import needless_collections
from corewise.profile.outline import Outline
from corewise.profile.sites import with_later_uses
from corewise.records.sites import Call, LoaderSite, Site
from corewise.worker.script.shared_state import held_by
from project import COREWISE

SLOW = pytest.mark.slow
NOISE = np.random.default_rng(0)


class Holds(torch.utils.data.Dataset):
    def __init__(self, part):
        self.part = part
        self.made_the_data = np.random.default_rng(0)

    def __getitem__(self, index):
        return self.part


def add_noise(item):
    return item + NOISE.normal()


def test_what_workers_could_not_share_is_found_wherever_the_dataset_keeps_it():
    own = random.Random(0)
    with open(__file__, "rb") as file:
        parts = {
            "generator": [NOISE, np.random.RandomState(0), torch.Generator(), own, own.random],
            "open file": [file, {"train": [file]}, sqlite3.connect(":memory:")],
            "iterator": [itertools.count(), (number for number in range(3))],
            "queue": [queue.Queue()],
        }
        parts["generator"] += [add_noise, lambda item: item + own.random()]
        for words, values in parts.items():
            for part in values:
                assert words in held_by(torch.utils.data.Subset(Holds(part), [0])), part
    assert "`NOISE`" in held_by(Holds(1), collate=add_noise)


def test_a_stateless_dataset_holds_nothing():
    with open(__file__, "rb") as closed:
        pass
    stateless = [
        torch.ones(3),
        np.ones(3),
        closed,
        sys.__stdout__,
        np.random,
        collections.Counter("a"),
    ]
    assert [held_by(Holds(part)) for part in (*stateless, torch.nn.Dropout())] == [""] * 7


def later_uses(loop, before=""):
    """The loader is made at line 1, and its batches are taken at line 3."""
    source = "loader = DataLoader(data)\n" + textwrap.dedent(loop).strip() + textwrap.dedent(before)
    made, fetched = Site("t.py", 1), [Site("t.py", 3)]
    loader = LoaderSite(
        "DataLoader", made, "Data", reads=["TABLE"], attributes=["scale"], fetched=fetched
    )
    return with_later_uses(loader, Outline({"t.py": ast.parse(source)}))


EPOCHS = "for epoch in range(9):\n    for x, y in loader:\n        {}\n    {}\n"
HELPERS = """
def harder(it): it.scale += 1
def local(): TABLE = 1
class Data:
    def advance(self): self.scale += 1
class Net:
    def forward(self): self.scale = 1
"""


@pytest.mark.parametrize(
    "line",
    [
        "if late: data.scale = 1",
        "loader.dataset.level += 1",
        "data.set_level(1)",
        "TABLE[3] = 0",
        "random.shuffle(data.items)",
        "harder(alias)",
        "alias.advance()",
    ],
)
def test_a_change_to_the_dataset_counts_against_workers_only_within_an_epoch(line):
    assert later_uses(EPOCHS.format(line, ""), HELPERS).against_workers
    between = later_uses(EPOCHS.format("pass", line), HELPERS)
    assert not between.against_workers and between.against_persistent_workers


def test_without_a_for_over_the_loader_any_change_in_the_loop_counts():
    loop = "while True:\n    x = next(batches)\n    data.scale = 1"
    assert later_uses(loop).changed_in_epoch == Site("t.py", 4)


@pytest.mark.parametrize(
    "line", ["weight.data -= 1", "local()", "net.forward()", "kept.append(y.clone())", "x.add_(1)"]
)
def test_an_ordinary_loop_keeps_its_workers(line):
    found = later_uses(EPOCHS.format(line, "scheduler.step()"), HELPERS)
    assert not (found.against_workers or found.against_persistent_workers)


@pytest.mark.parametrize(
    ("in_loop", "afterwards"),
    [
        ("if late: kept.append(y)", ""),
        ("z = y.to(device); kept.append((out, z.cpu().numpy()))", ""),
        ("pass", "for at, batch in enumerate(loader): kept += [batch['labels']]"),
        ("pass", "score(net, loader)\ndef score(net, it):\n    for x, y in it: kept.append(y)"),
    ],
)
def test_a_line_that_keeps_batches_counts_against_workers(in_loop, afterwards):
    assert ".clone()" in later_uses(EPOCHS.format(in_loop, afterwards)).against_workers


def test_a_model_that_is_passed_beside_a_new_loader_is_not_its_dataset():
    source = (
        "train(net, DataLoader(data))\ndef train(net, batches):\n for x in batches: net.train()"
    )
    loader = LoaderSite("DataLoader", Site("t.py", 1), fetched=[Site("t.py", 3)])
    assert not with_later_uses(loader, Outline({"t.py": ast.parse(source)})).against_workers


def test_keeping_another_loaders_batches_does_not():
    loop = EPOCHS.format("pass", "for x, y in test_loader: kept.append(y)")
    assert not later_uses(loop).against_workers


@pytest.mark.parametrize(
    ("helper", "later", "expected"),
    [
        ("gc.collect()", "", [Call(Site("t.py", 1), "collect")]),
        ("gc.collect(); torch.cuda.empty_cache()", "tidy()", [Call(Site("t.py", 2), "tidy")]),
        ("gc.collect(); cache.clear()", "tidy()", []),
    ],
)
def test_a_collection_is_dropped_only_on_the_way_that_was_timed(helper, later, expected):
    tree = ast.parse(f"def tidy(): {helper}\nfor step in steps: tidy()\n{later}")
    assert (
        needless_collections([[Site("t.py", 1), Site("t.py", 2)]], Outline({"t.py": tree}))
        == expected
    )


@pytest.mark.parametrize(("momentum", "is_offered"), [(0.9, False), (0, True)])
def test_fused_sgd_is_not_offered_while_a_weight_has_no_momentum_yet(momentum, is_offered):
    used, unused = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
    weights = [*used.parameters(), *unused.parameters()]
    optimizer = torch.optim.SGD(weights, lr=0.1, momentum=momentum)
    assert "fused" in usable_options(optimizer)
    used(torch.ones(2)).sum().backward()
    assert ("fused" in usable_options(optimizer)) == is_offered


LOADS = """
import os, time, numpy, torch

class Data(torch.utils.data.{kind}):
    def __init__(self):
        self.x, self.scale, self.rng = torch.ones(4), 1, numpy.random.default_rng(0)
    def __len__(self): return 10**6
    def __iter__(self): return (self[index] for index in range(10**6))
    def __getitem__(self, index):
        time.sleep(0.005)
        return {item}

data, model, kept = Data(), torch.nn.Linear(4, 1), {{}}
optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
for step, x in enumerate(torch.utils.data.DataLoader(data, batch_size=4)):
    model(x).sum().backward()
    optimizer.step()
    {line}
"""
USUAL = {"kind": "Dataset", "item": "self.x * self.scale", "line": "pass"}


@SLOW
@pytest.mark.parametrize(
    ("unusual", "reason"),
    [
        ({}, None),
        ({"item": "self.x + (index > 10**5 and self.rng.normal())"}, "generator of its own, `rng`"),
        ({"line": "if step > 10**5: data.scale = 2"}, "train.py:18 changes its dataset"),
        ({"line": "kept[step] = x"}, "keeps tensors of its batches"),
        ({"kind": "IterableDataset"}, "does not shard itself"),
    ],
    ids=["stateless", "generator", "curriculum", "kept", "stream"],
)
def test_workers_are_neither_tried_nor_advised_where_they_would_do_harm(project, unusual, reason):
    project.write("train.py", LOADS.format(**USUAL | unusual))
    workload = {"command": "python train.py", "stop_after": "auto", "modes": ["dataloader"]}
    project.config(workload, inspect=True, seconds=0.2)
    output = " ".join(project.run().split())
    [row] = [row for row in project.summary() if row["mode"] == "dataloader"]
    advice = json.dumps(project.advice()[0]["causes"])
    if reason is None:
        assert row["status"] == "ok" and "num_workers=2" in advice
    else:
        assert row["status"] == "skipped" and reason in row["reason"]
        assert reason in advice and "num_workers=" not in advice + output


COLLECTS_AND_FLATTENS = """
import gc, os, weakref, torch

class Slide:
    def __init__(self): self.tiles = [self]

def free_memory():
    gc.collect()

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Conv2d(4, 4, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
before = gc.get_stats()[2]["collections"]
for step in range(int(os.environ.get("STEPS", 10**6))):
    optimizer.zero_grad()
    output = model(torch.randn(2, 3, 8, 8) / 2)
    output.square().mean().backward()
    optimizer.step()
    free_memory()
slide = weakref.ref(Slide())
free_memory()
weights = torch.nn.utils.parameters_to_vector(model.parameters())
print(f"result {slide()} {weights.norm():.4f} {output.view(-1).sum():.2f}")
print(gc.get_stats()[2]["collections"] - before if "STEPS" in os.environ else "")
"""


@SLOW
@pytest.mark.sleeps
def test_the_patch_and_exec_leave_the_end_of_the_script_as_it_was(project):
    project.write("train.py", COLLECTS_AND_FLATTENS)
    settings = {"gc_collect": False, "channels_last": True}
    workload = {"command": "python train.py", "stop_after": "auto", "modes": ["serial"]}
    project.config({**workload, "settings": settings}, rounds=3)
    assert "git apply results/fix.patch" in project.run()
    best, patch = project.advice()[0]["best"], (project.results / "fix.patch").read_text()
    assert best["patch"] == patch and best["results"]["verdict"] in ("identical", "rounding")
    edits = {part["change"] for part in best["changes"]} - {"1 thread"}
    assert edits == {"images in channels_last order", "no gc.collect()"}
    assert "model((torch.randn(2, 3, 8, 8) / 2).to(memory_format=torch.channels_last))" in patch

    def result(*launcher):
        output = project.run("python", "train.py", command=launcher, env={"STEPS": "5"})
        assert "warning" not in output
        in_force = output.partition("in force: ")[2].partition("\n")[0]
        assert ("no gc.collect()" in in_force) == ("exec" in launcher)
        numbers, collections = output.rpartition("result ")[2].splitlines()
        return numbers, int(collections) > 5

    expected, collects_at_each_step = result("env")
    assert expected.startswith("None") and collects_at_each_step
    assert result(*COREWISE, "exec", "--") == (expected, False)
    project.run("apply", "results/fix.patch", command=["git"])
    assert result("env") == (expected, False)
    output = project.run("exec", "--", "echo $0; exit 7", command=COREWISE, status=7)
    assert "train.py has changed" in output and "the command was `python train.py" in output
