"""With no network, a run's own processes still talk, and one that needs more is told why."""

import socket

import pytest

from project import Project
from weaker_kernels import without

ON_EACH_MACHINE = pytest.mark.parametrize(
    "prefix", [[], without("unshare")], ids=["namespaces", "no namespaces"]
)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def one_round(project, command, prefix=(), env=None):
    return project.one_round({"command": command, "seconds": 1e-4}, prefix=prefix, env=env)


def test_a_script_that_needs_to_connect_is_told_its_line_the_address_and_both_ways_on(
    project, port
):
    project.write(
        "get.py", f"import urllib.request\nurllib.request.urlopen('http://localhost:{port}')"
    )
    reason = one_round(project, "python get.py", env={"no_proxy": "*"})["reason"]
    assert f"localhost:{port} at get.py:2" in reason
    assert "run it once yourself" in reason and "--network" in reason


def test_a_program_that_is_not_python_is_refused_too(project, port):
    found = one_round(project, f"bash -c 'echo pop > /dev/tcp/127.0.0.1/{port}'")
    assert f"It tried to connect to 127.0.0.1:{port}," in found["reason"]


def test_a_script_that_tries_for_ever_is_stopped(project, port):
    project.write(
        "get.py", f"import socket\nwhile socket.socket().connect_ex(('127.0.0.1', {port})): pass"
    )
    assert "it was stopped. It tried to connect" in one_round(project, "python get.py")["reason"]


RANKS = """
import torch, torch.distributed as distributed

distributed.init_process_group("gloo")
total = torch.ones(1)
distributed.all_reduce(total)
batches = torch.utils.data.DataLoader(range(8), batch_size=2, num_workers=1)
print(f"total {int(total)} of {int(sum(batch.sum() for batch in batches))}")
distributed.destroy_process_group()
"""


@pytest.mark.slow
@ON_EACH_MACHINE
def test_ranks_and_loader_workers_still_talk(project, prefix):
    project.write("ranks.py", RANKS)
    found = one_round(project, "torchrun --standalone --nproc-per-node 2 ranks.py", prefix)
    assert found["log"].count("total 2 of 28") == 4, found["reason"] + found["log"]
    assert not found["cell"]["refused"]


@pytest.mark.slow
@ON_EACH_MACHINE
def test_a_cached_model_loads_and_one_that_is_not_cached_is_named(project, prefix):
    commit = "0" * 40
    project.write("hub/models--someone--tiny/refs/main", commit)
    project.write(
        f"hub/models--someone--tiny/snapshots/{commit}/config.json", '{"model_type": "bert"}'
    )
    load = "import sys, transformers\ntransformers.AutoConfig.from_pretrained(sys.argv[1])"
    project.write("load.py", load)
    env = {"HF_HUB_CACHE": str(project.folder / "hub")}
    assert one_round(project, "python load.py someone/tiny", prefix, env)["status"] == "ok"
    reason = one_round(project, "python load.py someone/else", prefix, env)["reason"]
    assert "huggingface.co at load.py:2" in reason and "run it once yourself" in reason
