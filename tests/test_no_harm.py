"""Under default settings, no command changes a file or reaches another program."""

import contextlib
import select
import shutil
import socket
import sqlite3
import sys
import tempfile
from pathlib import Path

import pytest

from project import AS_USER, COREWISE, WORKLOADS, Project, has_namespaces
from weaker_kernels import without

pytestmark = pytest.mark.skipif(not has_namespaces(), reason="the kernel allows no user namespace")
MACHINES = {"as the tests run": [], "user": AS_USER, "no namespaces": without("unshare")}
# What corewise itself writes, and the caches of the libraries that it uses.
OURS = (".snakemake", "results", "config.yaml", "corewise-", "snakemake", "matplotlib", ".config")
FILES = (
    *("project/checkpoints/last.pt", "project/checkpoints/old.pt", "project/inbox/a.txt"),
    *("project/logs/1/log.txt", "project/out/keep", "home/.cache/torch/hub/weights.pt"),
    *("far/last.pt", "far/old.pt", "far/input.txt", "far/linked.pt", "nested/last.pt"),
    "scratch/last.pt",
)


class Site:
    """A project, the folders around it and the servers that it could reach."""

    def __init__(self, top, stack):
        self.top, self.project = top, Project(top / "project")
        for name in FILES:
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text("a week of work")
        (top / "project/out/nested").symlink_to(top / "nested")
        (top / "project/latest.pt").symlink_to(top / "far/linked.pt")
        (top / "home/scratch").symlink_to(top / "scratch")
        with contextlib.closing(sqlite3.connect(top / "far/runs.db")) as database:
            database.execute("create table runs (loss)")
        self.queue = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = self.queue.getsockname()[1]
        self.unix_queue = stack.enter_context(socket.socket(socket.AF_UNIX))
        self.unix_queue.bind(str(top / "queue"))
        self.unix_queue.listen()
        self.metrics = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.metrics.bind(("127.0.0.1", self.port))
        self.project.write("far.txt", f"{top}/far/old.pt")
        self.project.write("queue.txt", str(top / "queue"))
        shutil.copy(WORKLOADS / "damage.py", top / "project")
        self.command = f"python damage.py {top}/far {self.port}"
        self.env = {"HOME": str(top / "home")}

    def files(self):
        paths = [path for path in self.top.rglob("*") if not _is_ours(path.relative_to(self.top))]
        return {
            path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths
        }

    def callers(self):
        """The servers that somebody has reached."""
        servers = {"tcp": self.queue, "unix": self.unix_queue, "udp": self.metrics}
        return {name for name, one in servers.items() if select.select([one], [], [], 0)[0]}


def _is_ours(path):
    return any(part.startswith(OURS) for part in path.parts)


@pytest.fixture
def site():
    with contextlib.ExitStack() as stack:
        yield Site(Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))), stack)


def test_the_script_does_all_its_damage_when_nothing_holds_it_back(site):
    before = site.files()
    output = site.project.run(*site.command.split()[1:], command=[sys.executable], env=site.env)
    assert "raised: []" in output and site.callers() == {"tcp", "unix", "udp"}
    after = site.files()
    spared = [name for name in FILES if after.get(site.top / name) == before[site.top / name]]
    assert spared == ["project/out/keep"]


@pytest.mark.parametrize("machine", MACHINES)
def test_each_write_is_thrown_away_or_refused_and_each_connection_refused(site, machine):
    before = site.files()
    workload = {"command": site.command, "seconds": 1e-4}
    found = site.project.one_round(workload, prefix=MACHINES[machine], env=site.env)
    assert found["status"] == "ok", found["reason"] + found["log"]
    refused = ["hard-coded path"] * (machine == "no namespaces") + ["queue", "unix queue"]
    assert found["log"].count(f"raised: {refused}") == 2, found["log"]
    assert found["cell"]["refused"][0] == f"127.0.0.1:{site.port} at damage.py:21"
    assert site.files() == before and not site.callers()


@pytest.mark.slow
@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("action", ["why", "tune", "compare", "run", "run -n"])
def test_no_command_does_damage(site, action, machine):
    function = {
        "use": "damage.py:build",
        "params": {"elsewhere": f"{site.top}/far", "port": site.port},
    }
    site.project.config({**function, "modes": []}, {"command": site.command, "modes": []})
    quick = ["--rounds", "2", "--config", "seconds=0.02"]
    more = {
        "why": ["--", site.command],
        "tune": ["--budget", "3", *quick, "--", site.command],
        "compare": [site.command, f"{site.command} again", *quick],
    }
    before = site.files()
    command = [*MACHINES[machine], *COREWISE, *action.split(), *more.get(action, [])]
    output = site.project.run(command=command, env=site.env)
    assert site.files() == before and not site.callers()
    assert "is thrown away, and it has no network" in output


def test_the_flags_of_run_make_writes_and_connections_real(site):
    run = [*COREWISE, "run", "-n"]
    site.project.config(
        {"use": "damage.py:build", "params": {"elsewhere": f"{site.top}/far", "port": site.port}}
    )
    before = site.files()
    site.project.run("--network", command=run, env=site.env)
    assert site.files() == before and site.callers() == {"tcp", "unix", "udp"}
    site.project.run("--writes", "real", command=run, env=site.env)
    assert (site.top / "far/last.pt").read_text() != "a week of work"


def test_the_private_flag_wins_over_a_workloads_own_key(site):
    params = {"elsewhere": f"{site.top}/far", "port": site.port}
    site.project.config({"use": "damage.py:build", "params": params, "writes": "real"})
    before = site.files()
    site.project.run("run", "-n", "--writes", "private", command=COREWISE, env=site.env)
    assert site.files() == before and not site.callers()


@pytest.mark.parametrize(
    ("lacks", "way_on"), [(["unshare", "landlock"], "--writes real"), (["seccomp"], "--network")]
)
def test_where_the_kernel_cannot_hold_it_back_nothing_runs(site, lacks, way_on):
    before = site.files()
    command = [*without(*lacks), *COREWISE, "tune", "--", site.command]
    output = site.project.run(command=command, env=site.env, status=2)
    assert "nothing was run" in output and way_on in output and "each of its many runs" in output
    assert site.files() == before and not site.callers()
