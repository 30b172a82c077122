"""With `writes: private`, every run sees the same files and leaves them as they were."""

import contextlib
import os
import re
import shutil
import socket
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import pytest

from project import (
    AS_USER,
    COREWISE,
    SNAKEMAKE,
    WORKLOADS,
    Project,
    after,
    contents,
    has_namespaces,
)
from weaker_kernels import without

pytestmark = pytest.mark.skipif(not has_namespaces(), reason="the kernel allows no user namespace")
OURS = (".snakemake", "results", "config.yaml")
UNPRIVILEGED = ["unshare", "--map-user=1000", "--map-group=1000"]
ON_EACH_MACHINE = pytest.mark.parametrize(
    "prefix",
    [AS_USER, [], without("unshare")],
    ids=["user", "as the tests run", "no namespaces"],
)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def project(home):
    (home / "my: pro,ject").mkdir()
    return Project(home / "my: pro,ject")


@pytest.fixture
def outside():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


def run_twice(project, command, prefix=AS_USER, shell=None, **keys):
    """One round: the baseline's run, and then today's."""
    workload = {"command": command, "seconds": 1e-4, **keys}
    found = project.one_round(
        workload, prefix=prefix, env={"HOME": str(project.folder.parent), **(shell or {})}
    )
    assert found["status"] == "ok", found["reason"] + found["log"]
    return found


@ON_EACH_MACHINE
def test_a_run_sees_the_files_and_whatever_it_does_to_them_is_undone(
    project, home, tmp_path, prefix
):
    for name in ("data/a.txt", "old/b.txt", "model.pt", "../.netrc", "../../in_tmp"):
        project.write(name, "before\n")
    before = contents(tmp_path)
    # In a copy of the project, only Python can write elsewhere.
    elsewhere = f"~/.netrc {tmp_path}/in_tmp" if prefix != without("unshare") else ""
    command = f"""
        set -e
        cat data/a.txt old/b.txt model.pt ~/.netrc {tmp_path}/in_tmp | uniq -c
        echo after | tee model.pt data/new ~/new {elsewhere} > /dev/null
        rm -r old; mkdir old; mv data/a.txt old; chmod 0 old
        echo user $(id -u) $COREWISE_SCRATCH
    """
    found = run_twice(project, command, prefix)
    assert found["log"].count("5 before") == 2
    assert contents(tmp_path, but=OURS) == before
    user, scratch = found["log"].rpartition("user ")[2].split()
    assert user == ("1000" if prefix is AS_USER and prefix else str(os.geteuid()))
    own = Path(scratch).parent.name
    assert not any(path.name.startswith(own) for path in Path(tempfile.gettempdir()).iterdir())


def test_a_script_that_resumes_is_measured_truly(project):
    shutil.copy(WORKLOADS / "resume.py", project.folder)
    before = contents(project.folder)
    project.config({"command": "python resume.py", "modes": []}, rounds=2)
    output = project.run(command=[*AS_USER, *SNAKEMAKE])
    assert contents(project.folder, but=OURS) == before
    assert project.timings().wall_s.min() >= 0.5
    assert project.advice()[0]["causes"][0]["cause"] == "waiting"
    assert "it has no network" in output and "writes are real" not in output


@pytest.mark.slow
def test_a_script_that_is_stopped_while_it_saves_leaves_the_checkpoint_alone(project):
    shutil.copy(WORKLOADS / "saves.py", project.folder)
    project.write("model.pt", "a week of training")
    before = contents(project.folder)
    run_twice(project, "python saves.py", stop_after=20)  # torch starts slowly on a busy machine
    assert contents(project.folder, but=OURS) == before


def test_a_function_gets_the_view_too_even_while_planning(project):
    project.write("w.py", "def build():\n    open('made', 'x')\n    return lambda: None")
    found = project.one_round({"use": "w.py:build"}, prefix=AS_USER)
    assert found["status"] == "ok", found["reason"]
    assert not (project.folder / "made").exists()


def test_the_view_covers_the_repository_and_where_its_links_lead(outside):
    for name in ("repo/.git", "repo/src", "scratch"):
        (outside / name).mkdir(parents=True)
    (outside / "repo/checkpoints").symlink_to(outside / "scratch")
    before = contents(outside)
    project = Project(outside / "repo/src")
    run_twice(project, "mkdir ../out ../checkpoints/1", shell={"HOME": "/"})
    assert contents(outside, but=OURS) == before


def test_folders_with_mounts_below_them_are_covered_piece_by_piece(project, outside):
    for name in ("data/mounted/.keep", "data/list.txt", "src/a.py", "model.pt"):
        project.write(name, "before\n")
    (project.folder / "link").symlink_to("src")
    (outside / "sample").write_text("before\n")
    before = contents(project.folder), contents(outside)
    files = "data/mounted/sample data/list.txt link/a.py model.pt"
    command = f"set -e; cat {files} | uniq -c; echo after | tee {files} new data/new ~/new"
    prefix = [*after(f"mount --bind {outside} data/mounted"), *UNPRIVILEGED]
    assert run_twice(project, command, prefix)["log"].count("4 before") == 2
    assert (contents(project.folder, but=OURS), contents(outside)) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_files_of_a_shared_group_can_still_be_written(project):
    paths = [project.write("runs/last/model.pt", "before"), *project.folder.rglob("runs/**")]
    for path in paths:
        os.chown(path, 0, 4242)
    run_twice(project, "set -e; echo after > runs/last/model.pt; mkdir runs/new")
    assert paths[0].read_text() == "before"


def test_with_a_network_a_server_whose_socket_is_in_the_view_is_reached(project):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/database")
        server.listen(4)
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{folder}/database')"
        run_twice(project, f'python -c "{connect}"', network=True)


def test_a_refused_write_says_so_and_what_real_writes_would_cost(project):
    found = project.one_round({"command": "touch /etc/corewise-test"})
    assert found["status"] == "failed" and not os.path.exists("/etc/corewise-test")
    assert "keep your files safe" in found["reason"] and "delete your files" in found["reason"]


TIDIES = """
import os, pathlib, shutil, tempfile

os.rename("last", "old")
pathlib.Path("old/1").replace("old/2")
assert sorted(name for _, _, names in os.walk("old") for name in names) == ["a.pt", "b.pt"]
shutil.rmtree("logs")
os.makedirs("logs/new")
with tempfile.NamedTemporaryFile(delete=False) as file:
    os.replace(file.name, "logs/new/whole")
"""


def write_outputs(project):
    for name in ("last/1/a.pt", "last/b.pt", "logs/1/2/log"):
        project.write(name, "before")
    for number in range(1100):  # too many to be copied beforehand
        project.write(f"logs/many/{number}", "")


@ON_EACH_MACHINE
def test_a_script_may_rename_and_remove_its_output_folders(project, prefix):
    project.write("tidy.py", TIDIES)
    write_outputs(project)
    before = contents(project.folder)
    run_twice(project, "python tidy.py", prefix)
    assert contents(project.folder, but=OURS) == before


@ON_EACH_MACHINE
def test_so_may_an_older_commit_of_it(project, prefix):
    project.write("tidy.py", TIDIES)
    git = "git init -q; git add .; git -c user.name=a -c user.email=a@example.org commit -qm a"
    project.run(command=["sh", "-c", git])
    write_outputs(project)
    before = contents(project.folder)
    run_twice(project, "python tidy.py", prefix, rev="HEAD")
    assert contents(project.folder, but=OURS) == before


READS_LARGE_FILES = """
import os, sqlite3, numpy

tokens = numpy.memmap("tokens.bin", dtype="uint8")
tokens[0] += 1
assert (tokens[0], tokens[-1]) == (1, 0)
assert sqlite3.connect("rows.db").execute("select count(*) from rows").fetchone() == (1,)
print("changed:", [os.stat(name).st_ctime_ns for name in ("tokens.bin", "rows.db")])
"""


@ON_EACH_MACHINE
def test_a_large_memmap_or_database_is_read_in_place(project, prefix):
    project.write("reads.py", READS_LARGE_FILES)
    with contextlib.closing(sqlite3.connect(project.folder / "rows.db")) as database:
        database.executescript("pragma journal_mode=wal; create table rows as select 1")
    paths = [project.write("tokens.bin", ""), project.folder / "rows.db"]
    for path in paths:
        os.truncate(path, 5 * 2**30)
    time.sleep(0.05)
    changed = [path.stat().st_ctime_ns for path in paths]
    assert run_twice(project, "python reads.py", prefix)["log"].count(f"changed: {changed}") == 2
    assert [path.stat().st_ctime_ns for path in paths] == changed


@ON_EACH_MACHINE
def test_bytecode_and_compiled_models_are_built_once(project, prefix):
    project.write("helper.py", "")
    built = '"${TORCHINDUCTOR_CACHE_DIR%/*}/built"'
    loads = "python -v -c 'import helper' 2>&1 | grep -c 'matches .*helper.py'"
    command = f"test -e {built}; echo seen $? $({loads}); touch {built}"
    unset = dict.fromkeys(("PYTHONDONTWRITEBYTECODE", "TORCHINDUCTOR_CACHE_DIR"))
    log = run_twice(project, command, prefix, env=unset)["log"]
    assert re.findall("seen (.*)", log) == ["1 0", "0 1"]
    assert not (project.folder / "__pycache__").exists()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"writes": "auto"}, "offline file"),
        ({"env": {"WANDB_MODE": "online"}}, "online file"),
        ({"writes": "real"}, "online https"),
    ],
)
def test_trackers_are_offline_unless_the_config_says_otherwise(project, keys, expected):
    shell = {"WANDB_MODE": "online", "MLFLOW_TRACKING_URI": "https://tracker.example"}
    command = "echo $WANDB_MODE ${MLFLOW_TRACKING_URI%%:*}"
    assert expected in run_twice(project, command, shell=shell, **keys)["log"]


def test_a_node_that_has_no_sandbox_fails_the_cell_and_never_writes_for_real(project):
    project.config({"command": "touch ran"})
    script = (
        "import weaker_kernels as kernels; from project import Project; project = Project('.')\n"
        "[(work, _)] = project.plan()\n"
        "kernels.refuse(['unshare', 'landlock'])\n"
        "print(project.measure(work, work.default).reason)"
    )
    env = {"PYTHONPATH": str(WORKLOADS.parent)}
    output = project.run(command=[sys.executable, "-c", script], env=env)
    assert "cannot be kept private here" in output and not (project.folder / "ran").exists()


@pytest.mark.slow
def test_without_namespaces_a_script_that_saves_checkpoints_gets_its_patch(project):
    project.write("train.py", COLLECTS_AND_SAVES)
    project.write("checkpoints/last.pt", "a week of training")
    before = contents(project.folder)
    tune = ["tune", "--budget", "60", "--", "python", "train.py"]
    output = project.run(command=[*without("unshare"), *COREWISE, *tune])
    assert "-    gc.collect()" in (project.results / "fix.patch").read_text(), output
    assert "-layers" not in output + (project.results / "advice.json").read_text()
    assert contents(project.folder, but=(*OURS, "corewise-tune.yaml")) == before


COLLECTS_AND_SAVES = """
import gc
from pathlib import Path

import torch

model = torch.nn.Linear(64, 64)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(100_000):
    optimizer.zero_grad()
    model(torch.ones(8, 64)).square().mean().backward()
    optimizer.step()
    torch.save(model.state_dict(), Path(__file__).resolve().parent / "checkpoints/last.pt")
    gc.collect()
"""


@pytest.mark.parametrize(("command", "status"), [("cat", 1), ("cat < data.txt", 0)])
def test_piped_input_is_refused_by_name_if_the_command_reads_it(project, command, status):
    project.write("data.txt", "a line")
    piped = ["sh", "-c", 'cat data.txt | "$@"', "-", *COREWISE, "why", "--"]
    output = project.run(f"{command}; sleep 0.2", command=piped, status=status)
    assert ("reads its standard input" in output) == bool(status)


@pytest.mark.slow
def test_a_user_who_has_only_a_number_can_run_it(project):
    project.config({"command": "sleep 0.03", "modes": []})
    nameless = dict.fromkeys(("LOGNAME", "USER", "LNAME", "USERNAME"), "")
    project.run(command=["unshare", "--map-user=54321", *SNAKEMAKE], env=nameless)
    assert [row["status"] for row in project.summary()] == ["ok"]
