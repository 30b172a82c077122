"""Results of every released format must open, whole, for ever. Never regenerate a fixture."""

import json
import shutil
from pathlib import Path

import pandas
import pytest

from corewise.cli import main
from corewise.records.storage import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_folder_gives_the_tables_that_it_gave_then(tmp_path, version):
    then = FIXTURES / f"results-format-{version}"
    now = shutil.copytree(
        then, tmp_path / "results", ignore=shutil.ignore_patterns("*.parquet", "advice.json")
    )
    assert main(["report", str(now)]) == 0
    for name in ("timings.parquet", "summary.parquet"):
        old, new = (pandas.read_parquet(folder / name) for folder in (then, now))
        pandas.testing.assert_frame_equal(new[old.columns], old)
    old, new = (
        json.loads((folder / "advice.json").read_text())["workloads"] for folder in (then, now)
    )
    assert old[0]["best"]["gain"] == pytest.approx(new[0]["best"]["gain"])


def test_a_newer_format_is_refused_and_left_alone(tmp_path, capsys):
    folder = shutil.copytree(FIXTURES / "results-format-1", tmp_path / "results")
    index = json.loads((folder / "index.json").read_text())
    (folder / "index.json").write_text(json.dumps({**index, "format_version": FORMAT_VERSION + 1}))
    assert main(["report", str(folder)]) == 2
    assert "from a newer corewise" in capsys.readouterr().err
