"""The `optimizer` setting, from the config to the lines to paste."""

import json

import pytest

from corewise.cli.schema import schema_text
from corewise.config.source import ConfigError
from made_up import cell
from test_apply import paste_and_run
from test_tuner import tune

TRAINING = """
import torch

for name in ("_fused_adamw_", "_foreach_addcdiv_"):
    def noting(*args, name=name, kernel=getattr(torch, name), **kwargs):
        print(name, file=open("seen", "a"))
        return kernel(*args, **kwargs)
    setattr(torch, name, noting)

class Deaf(torch.optim.SGD):
    @torch.no_grad()
    def step(self):
        for weight in self.param_groups[0]["params"]:
            weight -= 0.1 * weight.grad

class Stubborn(torch.optim.SGD):
    def step(self):
        super().step()
        self.param_groups[0]["fused"] = False

def training(kind="AdamW", sparse=False):
    data = torch.utils.data.TensorDataset(torch.arange(16), torch.arange(16) % 2)
    make = globals().get(kind) or getattr(torch.optim, kind)
    return {"model": torch.nn.Embedding(16, 2, sparse=sparse), "dataset": data, "batch_size": 4,
            "loss": torch.nn.CrossEntropyLoss(), "optimizer": lambda weights: make(weights, 0.1)}
"""
FUSED = cell("serial", optimizer="fused")


def test_it_is_validated_and_in_the_schema(project):
    with pytest.raises(ConfigError, match=r'optimizer.*"fused"'):
        project.plan({"use": "torch_training", "settings": {"optimizer": ["fuzed"]}})
    assert "optimizer" in json.loads(schema_text())["$defs"]["SettingLists"]["properties"]


@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_each_way_runs_its_own_kernels_and_trains_alike(project):
    project.write("w.py", TRAINING)
    [(planned, _)] = project.plan({"use": "w.py:training"})
    seen = project.folder / "seen"
    assert not seen.exists()
    for way, kernel in (("fused", "_fused_adamw_"), ("foreach", "_foreach_addcdiv_")):
        found = project.measure(planned, cell("serial", optimizer=way))
        assert found.status == "ok", found.reason
        assert found.output_error < 1e-5
        assert set(seen.read_text().split()) == {kernel}
        seen.unlink()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("params", "status", "reason"),
    [
        ({"kind": "RMSprop"}, "skipped", "RMSprop has no `fused` option"),
        ({"kind": "Deaf"}, "skipped", "Deaf ignores its `fused` option"),
        ({"kind": "SGD", "sparse": True}, "skipped", "dense gradients"),
        ({"kind": "Stubborn"}, "failed", "optimizer=fused did not hold"),
    ],
    ids=["no option", "ignored", "sparse", "changed back"],
)
def test_one_that_does_not_take_it_is_never_timed_as_if_it_had(project, params, status, reason):
    project.write("w.py", TRAINING)
    [(planned, _)] = project.plan({"use": "w.py:training", "params": params})
    found = project.measure(planned, FUSED)
    assert found.status == status and reason in found.reason


def test_work_that_does_not_train_is_skipped(project):
    [(planned, _)] = project.plan({"use": "cpu_loop"})
    found = project.measure(planned, FUSED)
    assert found.status == "skipped" and "is for training" in found.reason


@pytest.mark.parametrize("way", ["fused", "foreach"])
def test_the_tuner_finds_it_in_training_and_does_not_try_it_elsewhere(way):
    def speed(of, cores):
        gain = 2 if of.settings.get("optimizer") == way else 1
        loss = 0.5 if of.settings.keys() - {"optimizer"} else 1
        return (2 if of.mode in ("default", "intra_op") else 1) * gain * loss

    best = tune(2, speed=speed, shape="training")[0].best
    assert best.outcome.cell == cell("intra_op", 2, optimizer=way)
    assert f"{way}=True" in best.paste
    inference = tune(2, speed=speed)[0].study
    assert not any("optimizer" in outcome.cell.settings for outcome in inference.outcomes)


LINES = """import torch, w
built = w.training()
optimizer = built["optimizer"](built["model"].parameters())
{lines}
built["model"](torch.arange(4)).sum().backward()
optimizer.step()
"""


@pytest.mark.parametrize("script", [None, LINES], ids=["script", "lines"])
@pytest.mark.slow
def test_what_is_pasted_has_the_same_effect(project, script):
    assert paste_and_run(project, "training", FUSED, script, TRAINING) == {"_fused_adamw_"}


def test_the_built_in_takes_its_optimizer_by_name():
    from corewise.worker.workloads.models import torch_training

    def kind(**params):
        built = torch_training(**params)
        return type(built["optimizer"](built["model"].parameters())).__name__

    assert [kind(), kind(optimizer="adam"), kind(optimizer="AdamW")] == ["SGD", "Adam", "AdamW"]
    with pytest.raises(ValueError, match='unknown optimizer "lion"; choose from sgd, adam, adamw'):
        kind(optimizer="lion")
