"""The docs' examples work, their links lead somewhere, and they cover what exists."""

import re
import shlex

import pytest

from corewise.causes import RULES
from corewise.changes import SETTINGS
from corewise.cli import make_parser, split_words
from corewise.config.load import validate
from corewise.config.schema import Config, Tune, Workload, keys_of
from corewise.config.source import parse
from corewise.records.modes import MODES
from corewise.report.stack_files import PROFILE
from corewise.report.tables import SUMMARY, TIMINGS
from project import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        block
        for page in PAGES
        for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())
    ]


def test_every_config_is_valid():
    configs = [validate(parse("docs", block.encode())) for block in blocks("yaml")]
    assert configs and all(config.workloads for config in configs)


@pytest.mark.parametrize("code", blocks("python"), ids=range(len(blocks("python"))))
@pytest.mark.slow
def test_every_workload_builds_and_steps(project, code):
    project.write("model.py", code)
    [(work, _)] = project.plan({"use": "model.py:build"})
    assert work.profile.shape, work.profile.failure


def test_every_corewise_command_parses():
    lines = [
        line for block in blocks("sh") for line in block.splitlines() if line.startswith("corewise")
    ]
    assert lines
    for line in lines:
        for command in line.split("&&"):
            words, program = split_words(shlex.split(command, comments=True)[1:])
            assert make_parser(program).parse_args(words).action


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
        assert (page.parent / path).exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", (page.parent / path).read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        (
            "config",
            [*MODES, *SETTINGS, *keys_of(Workload), *set(Config.model_fields) - {"workloads"}],
        ),
        ("tuning", Tune.model_fields),
        ("why", RULES),
        ("results", [*SUMMARY, *TIMINGS, *PROFILE]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reference_page_names_everything(page, names):
    text = (ROOT / f"docs/{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []
