"""The `huge_pages` setting, from the config to the lines to paste."""

import json

import pytest

from corewise.changes import huge_pages
from corewise.cli.schema import schema_text
from corewise.config.source import ConfigError
from corewise.measure.program import prepare
from corewise.measure.target import Contender
from corewise.records.errors import SkipError
from corewise.system.machine import read_host
from corewise.targets import target_of
from made_up import cell, work
from test_apply import paste_and_run
from test_tuner import tune

# Only with the variable does torch align a large tensor to a page.
LOOKS = """
import torch

def look(_=None):
    tensors = [torch.empty(2**20) for _ in range(3)]
    is_aligned = all(tensor.data_ptr() % 4096 == 0 for tensor in tensors)
    print(f"aligned={is_aligned}", file=open("seen", "a"))

def inputs():
    return {"model": look, "inputs": torch.ones(1)}
"""
SWITCH = huge_pages.KERNEL_SWITCH
needs_huge_pages = pytest.mark.skipif(
    not SWITCH.exists() or "[never]" in SWITCH.read_text(), reason="huge pages are off here"
)
ON = cell("serial", huge_pages=True)


def test_it_is_validated_and_in_the_schema(project):
    with pytest.raises(ConfigError, match=r"huge_pages.*true or false"):
        project.plan({"use": "cpu_loop", "settings": {"huge_pages": ["always"]}})
    assert "huge_pages" in json.loads(schema_text())["$defs"]["SettingLists"]["properties"]


@needs_huge_pages
@pytest.mark.usefixtures("real_writes")
def test_it_reaches_torch_and_only_on_its_own_side(project):
    project.write("w.py", LOOKS)
    [(planned, _)] = project.plan({"use": "w.py:inputs"})
    assert "aligned=True" not in (project.folder / "seen").read_text()
    found = project.measure(planned, ON)
    assert found.status == "ok", found.reason
    assert "aligned=True" in (project.folder / "seen").read_text()


@needs_huge_pages
@pytest.mark.parametrize(
    ("workload", "reason"),
    [
        ({"use": "cpu_loop"}, "does not use torch"),
        ({"command": "python -c 'import time; time.sleep(1)'"}, "does not use torch"),
        ({"use": "w.py:inputs"}, "torch asked for no huge pages"),
    ],
)
@pytest.mark.slow
def test_it_is_skipped_where_it_did_not_take_hold(project, workload, reason):
    project.write("w.py", f"import os\nos.environ.pop('THP_MEM_ALLOC_ENABLE', None)\n{LOOKS}")
    [(planned, _)] = project.plan(workload)
    found = project.measure(planned, ON)
    assert found.status == "skipped" and reason in found.reason


@pytest.mark.parametrize(
    ("switch", "reason"), [("always madvise [never]", "echo madvise"), (None, "shows no")]
)
def test_a_kernel_without_them_is_said(project, monkeypatch, switch, reason):
    path = project.write("enabled", switch) if switch else project.folder / "missing"
    monkeypatch.setattr(huge_pages, "KERNEL_SWITCH", path)
    with pytest.raises(SkipError, match=reason):
        prepare(Contender(target_of(work()), ON), read_host())


def test_the_tuner_finds_it_and_it_takes_no_code():
    def speed(of, cores):
        gain = 1.5 if "huge_pages" in of.settings else 1
        loss = 0.5 if of.settings.keys() - {"huge_pages"} else 1
        return (2 if of.mode in ("default", "intra_op") else 1) * gain * loss

    answer = tune(2, speed=speed)[0]
    assert answer.best.outcome.cell == cell("intra_op", 2, huge_pages=True)
    assert "THP_MEM_ALLOC_ENABLE=1" in answer.best.paste and "In Python" not in answer.best.paste


def test_what_is_pasted_has_the_same_effect(project):
    assert paste_and_run(project, "inputs", ON, workload=LOOKS) == {"aligned=True"}
