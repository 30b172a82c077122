"""The docs' workloads build, their links lead somewhere, and they cover what exists."""

import re
import runpy

import pytest

from corewise.report.stack_files import PROFILE
from corewise.report.tables import SUMMARY, TIMINGS
from project import ROOT
from test_manual import PAGES, blocks

WORKLOADS = [block for page in PAGES for block in blocks(page, "python")]


@pytest.mark.parametrize("code", WORKLOADS, ids=range(len(WORKLOADS)))
@pytest.mark.slow
def test_every_workload_builds_and_steps(project, code):
    project.write("model.py", code)
    [(work, _)] = project.plan({"use": "model.py:build"})
    assert work.profile.shape, work.profile.failure


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
        assert (page.parent / path).exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", (page.parent / path).read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert (ROOT / "docs/reference.md").read_text() == page


def test_every_column_is_described():
    text = (ROOT / "docs/results.md").read_text()
    assert [name for name in (*SUMMARY, *TIMINGS, *PROFILE) if f"`{name}`" not in text] == []
