"""A notebook is run, explained, patched and judged as a script is."""

import json
import subprocess

import nbformat
import pytest
from nbformat import v4

from corewise.advise.notebook_file import with_script
from corewise.records import notebooks
from corewise.records.errors import SkipError
from project import COREWISE

IMPORTS = """!touch escaped
%matplotlib inline
import gc, time
import matplotlib.pyplot as plt
import torch"""
MODEL = """model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x, losses = torch.randn(16, 8), []
model"""
TRAINING = """%%time
for step in range(2000):
    loss = model(x).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
    gc.collect()"""
PLOT = "plt.plot(losses)\nplt.show()\ndisplay(len(losses))"


def notebook(*sources, **layout):
    cells = [v4.new_markdown_cell("# Ein Überblick"), *map(v4.new_code_cell, sources)]
    text = nbformat.writes(v4.new_notebook(cells=cells))
    return (json.dumps(json.loads(text), **layout) if layout else text).encode()


def python_of(source):
    return notebooks.as_script("a.ipynb", notebook(source)).decode().splitlines()[1:]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("!pip install torch\nx = 1", ["pass  # not run", "x = 1"]),
        ("for one in ():\n    !rm {one}", ["for one in ():", "    pass  # not run"]),
        ("gpu = !nvidia-smi", ["gpu = []  # not run"]),
        ("\n\n%time y = f(x)\nz = 1", ["", "", "y = f(x)", "z = 1"]),
        ("%timeit -n 3 -r1 f(x)", ["f(x)"]),
        ("!pip install \\\n  torch\nx = 1", ["pass  # not run", "", "x = 1"]),
        ("x = (7\n% 2)\ns = '''\n!no\n'''", ["x = (7", "% 2)", "s = '''", "!no", "'''"]),
        ("%env A=b c", ["__import__('os').environ['A'] = 'b c'"]),
        ("model?", ["pass  # not run"]),
        ("%%bash\nrm -r data", []),
        ("%%capture\n!ls\nx = 1", ["pass  # not run", "x = 1"]),
        ("  x = 1\n  y = 2", ["x = 1", "y = 2"]),
    ],
)
def test_each_line_of_a_cell_is_one_line_of_python(source, expected):
    assert python_of(source)[: len(expected) or None] == expected


def test_a_line_is_named_by_its_cell():
    lines = notebooks.as_script("a.ipynb", notebook(IMPORTS, TRAINING)).decode().split("\n")
    place = notebooks.place_in("a.ipynb", lines, 1 + lines.index("    gc.collect()"))
    assert place == "a.ipynb cell 3 line 8"


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"separators": (",", ":")}])
def test_an_edit_changes_only_its_own_lines_of_the_file(layout):
    before = notebook(IMPORTS, MODEL, TRAINING + "\n", PLOT, **layout)
    script = notebooks.as_script("a.ipynb", before)
    assert with_script("a.ipynb", before, script) == before
    edited = script.replace(b"lr=0.1", b"lr=0.1, fused=True").replace(b"    gc.collect()\n", b"")
    after = with_script("a.ipynb", before, edited)
    assert notebooks.as_script("a.ipynb", after) == edited
    assert after.startswith(before.partition(b"lr=0.1")[0])
    assert after.endswith(before[before.index(b'"plt.plot') :])
    assert nbformat.reads(after.decode(), 4).cells[3].source.startswith("%%time\nfor step")


def test_no_edit_replaces_a_magic():
    before = notebook("%time train(lr=1)")
    edited = notebooks.as_script("a.ipynb", before).replace(b"lr=1", b"lr=2")
    with pytest.raises(SkipError, match="magic"):
        with_script("a.ipynb", before, edited)


@pytest.mark.parametrize(
    ("contents", "said"),
    [
        (b"print(1)", "a.ipynb is no notebook"),
        (notebook("x = 1", "%%time\n\nif x"), "a.ipynb cell 3 line 3: "),
        (None, "a.ipynb cannot be read"),
    ],
)
def test_a_notebook_that_cannot_run_is_refused_with_its_place(project, contents, said):
    if contents:
        (project.folder / "a.ipynb").write_bytes(contents)
    assert said in project.run("why", "a.ipynb", command=COREWISE, status=2)


@pytest.mark.slow
@pytest.mark.sleeps
def test_a_training_notebook_gets_a_patch_that_applies_and_is_proven(project):
    path = project.folder / "work/train.ipynb"
    path.parent.mkdir()
    (path.parent / "beside.txt").touch()
    path.write_bytes(notebook(IMPORTS, f"open('beside.txt')\n{MODEL}", TRAINING, PLOT))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], cwd=project.folder, check=True)

    output = project.run("tune", "work/train.ipynb", "--budget", "30", command=COREWISE)
    assert "not run: cell 2 line 1, cell 2 line 2" in output
    assert "work/train.ipynb cell 4 line 8" in output
    cause = project.advice()[0]["causes"][0]
    assert (cause["cause"], cause["cell"], cause["line"]) == ("garbage_collection", 4, 8)
    assert project.run("exec", "work/train.ipynb", command=COREWISE).endswith("2000\n")
    assert not (path.parent / "escaped").exists()

    subprocess.run([*git, "apply", "results/fix.patch"], cwd=project.folder, check=True)
    patched = nbformat.read(path, 4)
    nbformat.validate(patched)
    assert patched.cells[3].source == TRAINING.removesuffix("\n    gc.collect()")
    assert "Proven faster" in project.run("prove", "work/train.ipynb", command=COREWISE)
