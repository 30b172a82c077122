"""The helper that users are handed, with the real runtimes: fast where it can be, never wrong."""

import copy
import io
import logging
import os
import resource
import sys
import threading

import pytest
import torch
from torch import nn

from corewise.advise.helpers import source
from corewise.changes.runtime import HELPER
from corewise.runtimes import cache, stand_in
from corewise.runtimes.ambient import FOLDER_VARIABLE
from corewise.runtimes.takeover import run_with

# One process pays for importing the exporter.
pytestmark = pytest.mark.xdist_group("stand_in")
RUNTIMES = ("onnxruntime", "openvino")
SCALE = 1.0


@pytest.fixture(autouse=True)
def for_inference(tmp_path_factory, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path_factory.getbasetemp() / "exports"))
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def layers():
    return nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 4))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.factor = layers(), 1.0

    def forward(self, x, mask=None, twice=False):
        out = self.body(x) * self.factor * SCALE * (2 if twice else 1)
        return {"out": out, "more": (out.argmax(-1), None)}


class BranchesOnValues(Net):
    def forward(self, x):
        out = self.body(x)
        return out if x.sum() > 0 else -out


class BranchesOnSize(Net):
    def forward(self, x):
        return self.body(x) if x.shape[0] < 5 else -self.body(x)


class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 4)
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls += 1
        return self.layer(x) + self.calls


def pair(kind, *how):
    """A model in torch, and its twin in a runtime."""
    model = kind().eval()
    return model, run_with(copy.deepcopy(model), *(how or ("onnxruntime",)))


def assert_alike(plain, fast, *args, **kwargs):
    expected, found = plain(*args, **kwargs), fast(*args, **kwargs)
    assert type(found) is type(expected)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_one_export_serves_every_size_and_gives_back_the_same_types(runtime):
    plain, fast = pair(Net, runtime)
    for shape in [(3, 5, 8), (3, 5, 8), (3, 5, 8), (2, 9, 8), (1, 1, 8), (3, 5, 8)]:
        assert_alike(plain, fast, torch.randn(shape))
    said = fast.forward.summary()
    assert (said["part"], said["calls"], said["left_to_torch"]) == ("Net", 5, {})
    assert (said["threads"], said["precision"]) == (torch.get_num_threads(), "float32")
    # Importing torch alone takes over 100 MiB.
    assert 100 < said["export_peak_mb"] <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def test_calls_with_other_arguments_go_to_torch_and_are_counted():
    plain, fast = pair(Net)
    x = torch.randn(3, 5, 8)
    for kwargs in ({}, {}, {}, {"twice": True}, {"mask": x}):
        assert_alike(plain, fast, x, **kwargs)
    assert_alike(plain, fast, x[0])
    with torch.enable_grad():
        assert fast(x)["out"].requires_grad
    assert sorted(fast.forward.summary()["left_to_torch"].values()) == [1, 1, 2]


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.body[0].weight.mul_(2),
        lambda model: model.load_state_dict({k: v + 1 for k, v in model.state_dict().items()}),
        lambda model: model.body[0].weight.data[0, 0].add_(5),
        lambda model: model.body[0].weight.detach().numpy().fill(0),
        lambda model: setattr(model.body[0].weight, "data", model.body[0].weight.data * 2),
        lambda model: setattr(model, "factor", 3.0),
        lambda model: model.body.__setitem__(1, nn.Tanh()),
        lambda model: model.body[0].register_forward_hook(lambda _, __, out: out + 1),
    ],
    ids=["weights", "checkpoint", "data", "numpy", "new data", "attribute", "layer", "hook"],
)
def test_a_model_that_is_changed_later_is_not_answered_from_its_old_export(change):
    plain, fast = pair(Net)
    x = torch.randn(3, 5, 8)
    for _ in range(3):
        fast(x)
    change(plain)
    change(fast)
    assert_alike(plain, fast, x)


@pytest.mark.parametrize("owner", ["torch", "numpy"])
def test_so_is_one_that_is_changed_through_an_array_from_before_the_export(owner):
    _, fast = pair(Net)
    layer, x = fast.body[0], torch.randn(3, 5, 8)
    array = layer.weight.detach().numpy()
    if owner == "numpy":
        array = array.copy()
        layer.weight.data = torch.from_numpy(array)
    for _ in range(3):
        fast(x)
    assert not fast.forward.summary()["left_to_torch"]
    array[0, 0] += 5
    assert_alike(copy.deepcopy(fast), fast, x)


@pytest.mark.parametrize("is_mapped", [False, True])
def test_weights_that_are_only_read_need_no_checksum_at_each_call(tmp_path, is_mapped):
    model, x = Net().eval(), torch.randn(3, 5, 8)
    torch.save(model.state_dict(), tmp_path / "first.pt")
    model.load_state_dict(torch.load(tmp_path / "first.pt", mmap=is_mapped), assign=True)
    run_with(model, "onnxruntime")
    for _ in range(3):
        model(x)
        torch.save(model.state_dict(), tmp_path / "again.pt")
    assert not model.forward.summary()["left_to_torch"]
    assert not model.forward.stand_in.state.weights.exposed


def test_nor_do_those_of_which_the_exporter_keeps_an_array():
    model, x = (
        run_with(nn.Sequential(nn.Linear(128, 512)).eval(), "onnxruntime"),
        torch.rand(2, 3, 128),
    )
    for _ in range(3):
        model(x)
    assert model.forward.summary()["is_new"]
    assert not model.forward.stand_in.state.weights.exposed
    model[0].weight.detach().numpy().fill(0)
    torch.testing.assert_close(model(x), model[0].bias.expand(2, 3, 512))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_strided_inputs_are_read_rightly_and_a_later_call_leaves_outputs_be(runtime):
    plain, fast = pair(Net, runtime)
    inputs = [torch.randn(5, 3, 8).transpose(0, 1) for _ in range(4)]
    torch.testing.assert_close(list(map(fast, inputs)), list(map(plain, inputs)))
    assert not fast.forward.summary()["left_to_torch"]


def test_a_changed_global_is_caught_by_the_next_check(monkeypatch):
    monkeypatch.setattr(stand_in, "CHECK_EVERY_S", 0)
    plain, fast = pair(Net)
    x = torch.randn(3, 5, 8)
    fast(x)
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    with pytest.warns(match="runs in torch from here on"):
        assert_alike(plain, fast, x)
    assert_alike(plain, fast, x)


def test_of_a_model_that_branches_on_values_only_the_heaviest_part_is_exported():
    plain, fast = pair(BranchesOnValues)
    for sign in (1, 1, -1, 1):
        assert_alike(plain, fast, sign * torch.rand(3, 8))
    said = fast.forward.summary()
    assert (said["part"], said["calls"]) == ("Sequential", 3)
    assert "depends on the values" in said["refusal"]


def test_sizes_that_take_another_branch_go_to_torch():
    plain, fast = pair(BranchesOnSize)
    for size in (3, 3, 4, 7, 2, 7):
        assert_alike(plain, fast, torch.randn(size, 8))
    assert fast.forward.summary()["left_to_torch"] == {"sizes that the export does not cover": 2}


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (Counts, "changes its own state"),
        (lambda: nn.Sequential(nn.Linear(8, 4), nn.Dropout()), "draws random numbers"),
    ],
)
def test_what_an_export_would_freeze_stays_in_torch(build, reason):
    model = run_with(build(), "onnxruntime")
    x = torch.randn(64, 8)
    with pytest.warns(match=reason):
        outputs = [model(x) for _ in range(4)]
    assert not torch.equal(outputs[2], outputs[3])


def test_an_export_is_made_once_for_its_weights(monkeypatch):
    plain, first = pair(Net)
    x = torch.randn(3, 5, 8)
    first(x)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "write_onnx", None)
        again = run_with(copy.deepcopy(plain), "openvino")
        again(x)
    _, other = pair(Net)
    other(x)
    files = [model.forward.summary()["file"] for model in (first, again, other)]
    assert files[0] == files[1] != files[2]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_int8_is_close_and_not_equal(runtime):
    plain, fast = pair(Net, runtime, "int8")
    x, handlers = torch.randn(3, 5, 8), list(logging.root.handlers)
    fast(x)
    assert logging.root.handlers == handlers
    expected = plain(x)["out"]
    assert 1e-4 < (fast(x)["out"] - expected).norm() / expected.norm() < 0.1
    assert fast.forward.summary()["precision"] == "int8"


def test_a_saved_or_copied_model_is_plain_torch_with_weights_of_its_own():
    plain, fast = pair(Net)
    x, file = torch.randn(3, 5, 8), io.BytesIO()
    fast(x)
    torch.save(fast, file)
    assert b"corewise" not in file.getvalue()
    twins = [torch.load(io.BytesIO(file.getvalue()), weights_only=False), copy.deepcopy(fast)]
    fast.factor = 5.0
    for twin in twins:
        assert_alike(plain, twin, x)


def test_without_its_packages_the_model_runs_in_torch_and_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    plain, fast = pair(Net, "openvino")
    with pytest.warns(match="pip install openvino"):
        assert_alike(plain, fast, torch.randn(3, 5, 8))


HANDED = """
import sys
sys.modules["corewise"] = None
import torch
from exported_model import run_with

model = run_with(torch.nn.Linear(4, 2).requires_grad_(False), sys.argv[1])
for _ in range(3):
    model(torch.ones(3, 4))
print("answered", model.forward.summary()["calls"], sys.modules["openvino_telemetry"])
"""


@pytest.mark.slow
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_handed_file_needs_no_corewise_and_leaves_nothing_in_the_home(project, runtime):
    project.write(HELPER.file, source(HELPER))
    home = project.write("home/.keep", "").parent
    command = [sys.executable, "-c", HANDED, runtime]
    assert "answered 2 None" in project.run(command=command, env={"HOME": str(home), "CI": ""})
    assert os.listdir(home) == [".keep"]


def test_a_thread_that_calls_during_the_export_waits_for_it(monkeypatch):
    plain, fast = pair(Net)
    x, found, export = torch.randn(3, 5, 8), [], stand_in.exported
    late = threading.Thread(target=torch.no_grad()(lambda: found.append(fast(x))))

    def export_beside_another_call(*given):
        late.start()
        late.join(0.2)
        return export(*given)

    monkeypatch.setattr(stand_in, "exported", export_beside_another_call)
    fast(x)
    late.join()
    torch.testing.assert_close(found, [plain(x)])
    assert fast.forward.summary()["calls"] == 1
