"""Each thing has one home, and each name means one thing."""

import ast
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest

import corewise
from corewise.analyse import suspicion
from corewise.causes import RULES
from corewise.changes import SETTINGS
from corewise.diagnose import openings  # noqa: F401 - it has evidence of its own
from corewise.records.modes import MODES

PACKAGE = Path(corewise.__file__).parent
SOURCES = {
    str(path.relative_to(PACKAGE)): path.read_text()
    for path in PACKAGE.rglob("*.py")
    if path.parent.name != "starter"
}


def files_with(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("huge_pages", r"(?i)huge.?pages|THP_"),
        ("optimizer", r"\bforeach\b|\bfused\b(?! (operator|kernel))"),
    ],
)
def test_a_setting_is_named_by_its_own_file_alone(setting, words):
    assert files_with(words) == {f"changes/{setting}.py"}


def test_only_the_targets_and_the_config_reader_ask_what_kind_a_workload_is():
    def asks(node):
        """A condition on `.command` or `.use`, or a comparison with the word."""
        if isinstance(node, ast.If | ast.IfExp):
            node = node.test
        elif not isinstance(node, ast.BoolOp | ast.Compare):
            return False
        return bool(
            re.search(r"\.(command|use)\b|'command'|(Command|Function)Target", ast.unparse(node))
        )

    asking = {name for name, text in SOURCES.items() if any(map(asks, ast.walk(ast.parse(text))))}
    assert "targets/__init__.py" in asking
    readers = {
        "cli/exec.py",
        "cli/one_workload.py",
        "cli/why.py",
        "config/schema.py",
        "config/load.py",
    }
    assert {name for name in asking - readers if not name.startswith("targets/")} == set()


def test_no_two_classes_share_a_name():
    names = Counter(re.findall(r"(?m)^class (\w+)", "\n".join(SOURCES.values())))
    assert [name for name, count in names.items() if count > 1] == []


def test_all_evidence_has_words():
    kinds = suspicion.Evidence.__subclasses__()
    assert {kind.__module__.rpartition(".")[2] for kind in kinds} == {*RULES, "openings"}
    assert not any(map(inspect.isabstract, kinds))


def test_settings_and_modes_relieve_only_causes_that_exist():
    relieved = {name for one in (*SETTINGS.values(), *MODES.values()) for name in one.relieves}
    assert relieved and relieved <= set(RULES)
