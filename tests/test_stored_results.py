"""Results of every released format must open, whole, for ever. Never regenerate a fixture."""

import json
import shutil
from pathlib import Path

import pandas
import pytest

from corewise.cli import main
from corewise.records.storage import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"


def figure(entry):
    comparison, best = entry.get("comparison"), entry["best"]
    return comparison["ratio"] if comparison else best and best["gain"]


@pytest.mark.parametrize("name", [*range(1, FORMAT_VERSION + 1), "1-script", "1-comparison"])
def test_a_stored_folder_gives_the_tables_that_it_gave_then(tmp_path, name):
    then = FIXTURES / f"results-format-{name}"
    now = shutil.copytree(
        then, tmp_path / "results", ignore=shutil.ignore_patterns("*.parquet", "advice.json")
    )
    assert main(["report", str(now)]) == 0
    for table in ("timings.parquet", "summary.parquet"):
        old, new = (pandas.read_parquet(folder / table) for folder in (then, now))
        pandas.testing.assert_frame_equal(new[old.columns], old)
    old, new = (
        json.loads((folder / "advice.json").read_text())["workloads"] for folder in (then, now)
    )
    assert list(map(figure, new)) == pytest.approx(list(map(figure, old)))
    assert any(map(figure, old))


def test_a_newer_format_is_refused_and_left_alone(tmp_path, capsys):
    folder = shutil.copytree(FIXTURES / "results-format-1", tmp_path / "results")
    index = json.loads((folder / "index.json").read_text())
    (folder / "index.json").write_text(json.dumps({**index, "format_version": FORMAT_VERSION + 1}))
    assert main(["report", str(folder)]) == 2
    assert "from a newer corewise" in capsys.readouterr().err
