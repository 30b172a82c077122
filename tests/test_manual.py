"""Each page's commands and configs are run as they stand, in order, in a reader's folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from project import ROOT

pytestmark = pytest.mark.slow
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a checkout or a cluster. test_examples.py runs the shipped config, as `make run` does,
# and test_slurm.py the profile.
RUN_ELSEWHERE = ("make ", "pip install ", "snakemake --profile ")
# Without torch, each of the many starts takes a moment. The collections are plain waste.
TRAIN = """import gc
import time

kept = [[number] for number in range(300_000)]
total = 0
for step in range(150):
    total += step**0.5
    time.sleep(0.004)
    gc.collect()
    print("step", step, "total", total)
"""
MENDED = TRAIN.replace("    gc.collect()\n", "")
MODEL = """import time

def build(batch_size=4):
    return {{"step": lambda: time.sleep({delay}), "items": batch_size}}
"""
SMALL = "--config rounds=1 seconds=0.05"


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


def shell(project, line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return project.run(line, command=["bash", "-ec"], env={"PATH": path}, stdin=subprocess.DEVNULL)


def write_job(project, code):
    project.write("train.py", code)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbformat.write(notebook, project.folder / "train.ipynb")


@pytest.fixture
def reader(project):
    write_job(project, TRAIN)
    for name, delay in (("model.py", 0.002), ("old.py", 0.004), ("new.py", 0.002)):
        steps = "for step in range(150):\n        build()['step']()\n        print('step', step)"
        project.write(name, f"{MODEL.format(delay=delay)}\nif __name__ == '__main__':\n    {steps}")
    shell(project, "git init -qb main; git add .; git -c user.name=t -c user.email=t@t commit -m a")
    for name in ("env-a", "env-b"):
        shell(project, f"python -m venv --without-pip {name}")
    with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(900)"]) as job:
        project.job_id = job.pid
        yield project
        job.kill()


@pytest.mark.parametrize("page", [one for one in PAGES if blocks(one, "sh")], ids=lambda p: p.name)
def test_every_command_runs(reader, page):
    for line in "".join(blocks(page, "sh")).splitlines():
        command = line.partition("  #")[0].strip()
        if command.startswith(RUN_ELSEWHERE):
            continue
        if command.startswith("corewise prove"):  # the reader has made an edit
            write_job(reader, MENDED)
        if command.startswith(("corewise init", "snakemake")):
            command += f" {SMALL}"
        output = shell(reader, command.replace("12345", str(reader.job_id)))
        assert "Traceback" not in output, output


CONFIGS = [(page, block) for page in PAGES for block in blocks(page, "yaml")]


@pytest.mark.parametrize(("page", "config"), CONFIGS, ids=[page.name for page, _ in CONFIGS])
def test_every_config_runs(reader, page, config):
    reader.write("config.yaml", config)
    output = shell(reader, f"corewise run {SMALL}")
    assert "Report: " in output and all(entry["causes"] for entry in reader.advice())
