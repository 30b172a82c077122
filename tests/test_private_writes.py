"""With `writes: private`, every run sees the same files and leaves them as they were."""

import http.server
import os
import pty
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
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

pytestmark = pytest.mark.skipif(not has_namespaces(), reason="the kernel allows no user namespace")
OURS = (".snakemake", "results", "config.yaml")
# The limit belongs to the namespace that sets it. Without privileges, no other way is left.
REFUSED = [
    *after("echo 0 > /proc/sys/user/max_user_namespaces"),
    *("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"),
]
UNPRIVILEGED = ["unshare", "--map-user=1000", "--map-group=1000"]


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
    workload = {"command": command, "writes": "private", "seconds": 1e-4, **keys}
    found = project.one_round(
        workload, prefix=prefix, env={"HOME": str(project.folder.parent), **(shell or {})}
    )
    assert found["status"] == "ok", found["reason"] + found["log"]
    return found


@pytest.mark.parametrize("prefix", [AS_USER, []], ids=["user", "as the tests run"])
def test_a_run_sees_the_files_and_whatever_it_does_to_them_is_undone(
    project, home, tmp_path, outside, prefix
):
    for name in ("data/a.txt", "old/b.txt", "model.pt", "../.netrc", "../../in_tmp"):
        project.write(name, "before\n")
    before = contents(tmp_path)
    command = f"""
        set -e
        cat data/a.txt old/b.txt model.pt ~/.netrc {tmp_path}/in_tmp | uniq -c
        echo after | tee model.pt data/new ~/.netrc ~/new {tmp_path}/in_tmp > /dev/null
        rm -r old; mkdir old; mv data/a.txt old; chmod 0 old
        id -u >> {outside}/runs; echo $COREWISE_SCRATCH > {outside}/scratch
    """
    found = run_twice(project, command, prefix)
    assert found["log"].count("5 before") == 2
    assert contents(tmp_path, but=OURS) == before
    assert (outside / "runs").read_text().split() == ["1000" if prefix else str(os.geteuid())] * 2
    own = Path((outside / "scratch").read_text().strip()).parent.name
    assert not any(path.name.startswith(own) for path in Path(tempfile.gettempdir()).iterdir())


def test_a_script_that_resumes_is_measured_truly(project):
    shutil.copy(WORKLOADS / "resume.py", project.folder)
    before = contents(project.folder)
    project.config({"command": "python resume.py", "modes": []}, writes="private", rounds=2)
    output = project.run(command=[*AS_USER, *SNAKEMAKE])
    assert contents(project.folder, but=OURS) == before
    assert project.timings().wall_s.min() >= 0.5
    assert project.advice()[0]["causes"][0]["cause"] == "waiting"
    assert "The network" in output and "writes are real" not in output


@pytest.mark.slow
def test_a_script_that_is_stopped_while_it_saves_leaves_the_checkpoint_alone(project):
    shutil.copy(WORKLOADS / "saves.py", project.folder)
    project.write("model.pt", "a week of training")
    before = contents(project.folder)
    run_twice(project, "python saves.py", stop_after=20)  # torch starts slowly on a busy machine
    assert contents(project.folder, but=OURS) == before


def test_a_function_gets_the_view_too_even_while_planning(project):
    project.write("w.py", "def build():\n    open('made', 'x')\n    return lambda: None")
    found = project.one_round({"use": "w.py:build"}, writes="private", prefix=AS_USER)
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


def test_a_server_whose_socket_is_in_the_view_is_still_reached(project):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/database")
        server.listen(4)
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{folder}/database')"
        run_twice(project, f'python -c "{connect}"')


def test_an_error_that_only_the_view_causes_says_so(project):
    project.write("last/model.pt", "")
    rename = "python -c \"import os; os.rename('last', 'old')\""
    found = project.one_round({"command": rename}, writes="private", prefix=UNPRIVILEGED)
    assert found["status"] == "failed" and "`writes: real` would show" in found["reason"]


@pytest.fixture
def server():
    class Files(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", "1234")
            self.end_headers()
            self.wfile.write(b"x" * 1234)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Files) as served:
        served.paths, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever).start()
        yield served
        served.shutdown()


DOWNLOADS = """
import os, sys, time, urllib.request

def build(url, path):
    path = os.path.expanduser(path)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        urllib.request.urlretrieve(url, path)
    assert os.path.getsize(path) == 1234 and not os.path.exists("checkpoint")
    return lambda: open("checkpoint", "w").close()

if __name__ == "__main__":
    step = build(*sys.argv[1:])
    for _ in range(3):
        time.sleep(0.05)
        print("step")
        step()
"""


@pytest.mark.parametrize("keys", [{}, {"progress": "step"}], ids=["whole", "steps"])
@pytest.mark.parametrize("path", ["data/raw/images.gz", "~/.cache/torch/hub/weights.pt"])
@pytest.mark.slow
def test_a_download_is_fetched_once_and_a_checkpoint_is_not_taken_for_one(
    project, home, server, path, keys
):
    project.write("train.py", DOWNLOADS)
    before = contents(project.folder)
    env = dict.fromkeys(("TORCH_HOME", "XDG_CACHE_HOME"), "")
    found = run_twice(project, f"python train.py {server.url} '{path}'", shell=env, **keys)
    assert server.paths == ["/"] and not found["cell"]["downloads_again"]
    assert contents(project.folder, but=OURS) == before
    assert (home / ".cache/torch/hub/weights.pt").exists() == path.startswith("~")


def test_what_a_function_downloads_while_planning_serves_its_rounds(project, server):
    project.write("train.py", DOWNLOADS)
    workload = {"use": "train.py:build", "params": {"url": server.url, "path": "data/images.gz"}}
    found = project.one_round(workload, writes="private", prefix=AS_USER)
    assert (found["status"], server.paths) == ("ok", ["/"]), found["reason"]
    assert not (project.folder / "data").exists()


def test_a_download_that_cannot_be_saved_is_reported(project, server):
    project.write("train.py", DOWNLOADS)
    found = run_twice(project, f"python train.py {server.url} data/all.zip")
    assert len(server.paths) == 2 and found["cell"]["downloads_again"]


def test_bytecode_and_compiled_models_are_built_once(project, outside):
    project.write("helper.py", "")
    built = '"${TORCHINDUCTOR_CACHE_DIR%/*}/built"'
    command = (
        f"(test -e {built}; echo $? $(ls -A | grep -c pycache)) >> {outside}/seen; touch {built}"
    )
    unset = dict.fromkeys(("PYTHONDONTWRITEBYTECODE", "TORCHINDUCTOR_CACHE_DIR"))
    run_twice(project, f"{command}; python -c 'import helper'", env=unset)
    assert (outside / "seen").read_text() == "1 0\n0 1\n"
    assert not (project.folder / "__pycache__").exists()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"writes": "auto"}, "offline file"),
        ({"writes": "auto", "env": {"WANDB_MODE": "online"}}, "online file"),
        ({"writes": "real"}, "online https"),
    ],
)
def test_trackers_are_offline_unless_the_config_says_otherwise(project, outside, keys, expected):
    shell = {"WANDB_MODE": "online", "MLFLOW_TRACKING_URI": "https://tracker.example"}
    command = f"echo $WANDB_MODE ${{MLFLOW_TRACKING_URI%%:*}} > {outside}/seen"
    run_twice(project, command, shell=shell, **keys)
    assert (outside / "seen").read_text().strip() == expected


class TestWhereTheKernelRefuses:
    def test_private_is_an_error_and_nothing_runs(self, project):
        project.write("config.yaml", "workloads:\n  - command: touch ran\n    writes: private")
        output = project.run(command=[*REFUSED, *SNAKEMAKE], status=2)
        assert output.startswith("config.yaml:3: writes cannot be kept private here: the kernel")
        assert output.count("\n") == 1 and not (project.folder / "ran").exists()

    @pytest.mark.slow
    def test_auto_says_so_before_anything_runs_even_a_functions_build(self, project, outside):
        build = f"def build():\n    print('built', file=open('{outside}/log', 'a'))\n    return int"
        project.write("w.py", build)
        project.config({"use": "w.py:build", "modes": []}, writes="auto")
        with open(outside / "log", "a") as log:
            subprocess.run([*REFUSED, *SNAKEMAKE], cwd=project.folder, stdout=log, stderr=log)
        said = (outside / "log").read_text()
        assert said.startswith("Warning: writes cannot be kept private") and "built" in said
        assert said.count("Warning: writes") == 1 and "[y/N]" not in said

    @pytest.mark.parametrize(("answer", "status"), [("", 2), ("no", 2), ("y", 0)])
    @pytest.mark.slow
    def test_on_a_terminal_auto_asks_first(self, project, answer, status):
        ours, theirs = pty.openpty()
        tune = ["tune", "--budget", "1", "--rounds", "1", "--config", "seconds=0.01"]
        process = subprocess.Popen(
            [*REFUSED, *COREWISE, *tune, "--", "sleep 0.02; touch ran"],
            cwd=project.folder,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(ours, 4096)
        assert not (project.folder / "ran").exists()
        os.write(ours, f"{answer}\n".encode())
        with pytest.raises(OSError):
            while True:
                os.read(ours, 4096)
        assert process.wait() == status
        assert (project.folder / "ran").exists() == (status == 0)

    def test_a_node_that_refuses_fails_the_cell_and_never_writes_for_real(self, project):
        project.config({"command": "touch ran"}, writes="auto")
        script = (
            "import ctypes; from project import Project; project = Project('.')\n"
            "[(work, _)] = project.plan()\n"
            "ctypes.CDLL(None).prctl(24, 21)  # programs that we start cannot mount\n"
            "open('/proc/sys/user/max_user_namespaces', 'w').write('0')\n"
            "print(project.measure(work, work.default).reason)"
        )
        command = [*after(""), sys.executable, "-c", script]
        output = project.run(command=command, env={"PYTHONPATH": str(WORKLOADS.parent)})
        assert "cannot be kept private here" in output and not (project.folder / "ran").exists()


@pytest.mark.slow
def test_a_user_who_has_only_a_number_can_run_it(project):
    project.config({"command": "sleep 0.03", "modes": []})
    nameless = dict.fromkeys(("LOGNAME", "USER", "LNAME", "USERNAME"), "")
    project.run(command=["unshare", "--map-user=54321", *SNAKEMAKE], env=nameless)
    assert [row["status"] for row in project.summary()] == ["ok"]
