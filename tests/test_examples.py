"""Every example runs, scaled down, and the package works once installed."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

from project import ROOT
from test_manual import TRAIN

pytestmark = pytest.mark.slow
SMALL = ["--config", "rounds=1", "seconds=0.05"]
UNITS = {
    "examples/script/config.yaml": "images",
    "examples/trainer/config.yaml": "samples",
    "examples/lightning/config.yaml": "images",
    "examples/embedding/config.yaml": "samples",
}
CONFIGS = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("examples/**/*.yaml"))


@pytest.mark.parametrize("config", ["config.yaml", *CONFIGS])
def test_an_example_runs_with_every_cell_ok(project, config):
    path = ROOT / config
    if path.name == "gil.yaml":
        path = project.write(
            "gil.yaml",
            path.read_text().replace("300_000_000", "300_000").replace("s: 1000", "s: 2"),
        )
    if "command:" in path.read_text():  # one example's writes are real, and must not land here
        shutil.copytree(path.parent, project.folder, dirs_exist_ok=True)
        path = project.folder / path.name
    project.run("--configfile", path, *SMALL)
    assert {row["status"] for row in project.summary()} == {"ok"}
    if unit := UNITS.get(config):
        assert project.advice()[0]["unit"] == unit


def test_the_module_example_feeds_a_rule_of_its_own(project):
    project.run("-s", ROOT / "examples/module/Snakefile", *SMALL)
    assert (project.folder / "main_cause.txt").read_text().strip().isidentifier()


def test_installed_outside_the_checkout_it_gives_a_report_and_a_patch(project, tmp_path_factory):
    """From a git URL, of which pip builds a wheel."""
    away = tmp_path_factory.mktemp("away")
    ignored = shutil.ignore_patterns(".*", "results", "__pycache__")
    copy = shutil.copytree(ROOT, away / "copy", ignore=ignored)
    script = "git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm all"
    subprocess.run(script, shell=True, cwd=copy, check=True)
    target = f"git+{copy.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", away / "venv"], check=True)
    python = away / "venv/bin/python"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", target],
        check=True,
    )
    shutil.rmtree(copy)
    # The dependencies are borrowed. A path in a .pth file is not searched for further .pth files,
    # so the checkout's editable install stays out of sight.
    [packages] = away.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_paths()["purelib"])
    corewise = [str(away / "venv/bin/corewise")]
    assert project.run("snakefile", command=corewise).startswith(str(packages))
    project.run("init", command=corewise)
    project.run("run", *SMALL, command=corewise)
    assert "my_model" in (project.results / "report.html").read_text()
    assert {row["status"] for row in project.summary()} == {"ok"}
    project.write("train.py", TRAIN)
    project.run("tune", "--results", "tuned", "--", python, "train.py", command=corewise)
    assert "-    gc.collect()" in (project.folder / "tuned/fix.patch").read_text()
