"""corewise itself, installed into other builds of Python. `make pythons` makes them."""

import re
import subprocess

import pytest

from project import AS_USER, ROOT

pytestmark = pytest.mark.slow
CLAIMED = re.search(r"Python (3\.\d+) to (3\.\d+)", (ROOT / "README.md").read_text()).groups()


@pytest.mark.parametrize("version", CLAIMED)
def test_a_small_matrix_runs_in_conda_forges_python(project, version):
    prefix = ROOT / f".pythons/conda-{version}"
    install = [
        prefix / "bin/python",
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--force-reinstall",
    ]
    subprocess.run([*install, ROOT], check=True)
    corewise = [*AS_USER, str(prefix / "bin/corewise")]
    assert project.run("snakefile", command=corewise).startswith(str(prefix))
    project.write("w.py", "import numpy\ndef build():\n    return lambda: numpy.ones(9).sum()")
    project.config(
        {"use": "w.py:build", "modes": ["intra_op", "threading", "asyncio", "multiprocessing"]},
        {"command": "sleep 0.03; touch ran", "writes": "auto"},
        {"command": "while sleep 0.02; do echo step; done", "progress": "step", "stop_after": 1},
    )
    project.run("run", command=corewise)
    rows = project.summary()
    assert [row["status"] for row in rows] == ["ok"] * 9
    assert rows[0]["python_version"].startswith(f"{version}.")
    assert not (project.folder / "ran").exists()
