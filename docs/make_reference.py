"""Prints reference.md from the code: python docs/make_reference.py > docs/reference.md"""

import argparse
import inspect
import json
import pkgutil
import sys

from corewise.causes import RULES
from corewise.changes import SETTINGS
from corewise.changes.rewriting import Rewriting
from corewise.cli import COMMANDS
from corewise.config import matrix, schema, source
from corewise.records.modes import MODES
from corewise.worker.workloads import BUILT_INS

KINDS = {
    "count": "a count",
    "flag": "true, false",
    "seconds": "seconds",
    "variables": "a mapping",
    "arguments": "a mapping",
    "files": "files",
}


def table(columns, rows):
    lines = [f"| {' | '.join(row)} |" for row in (columns, *rows)]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def sentence(text):
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def flags():
    """A flag that means the same in several commands has one row."""
    takers = {}
    for command in COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        if command.add_arguments:
            command.add_arguments(parser)
        for action in parser._actions:
            for flag in action.option_strings:
                takers.setdefault((flag, action.help.replace("%%", "%")), []).append(command.name)
    rows = sorted(takers.items())
    return [(f"`{flag}`", ", ".join(names), sentence(about)) for (flag, about), names in rows]


def keys(section, but=()):
    for name, field in section.model_fields.items():
        if name not in but:
            is_plain = isinstance(field.default, str | int | float | list) and field.default != []
            default = json.dumps(field.default).strip('"') if is_plain else ""
            yield f"`{field.alias or name}`", default, field.description


def settings():
    for name, one in sorted(SETTINGS.items()):
        if not isinstance(one, Rewriting):
            values = KINDS.get(one.values) or ", ".join(one.values)
            yield f"`{name}`" + " †" * one.from_outside, values, one.about


def built_ins():
    for name, place in BUILT_INS.items():
        build = pkgutil.resolve_name(place)
        parameters = inspect.signature(build).parameters.values()
        defaults = ", ".join(f"`{one.name}: {one.default}`" for one in parameters)
        yield f"`{name}`", defaults, inspect.getdoc(build)


def page():
    shared = schema.SharedKeys.model_fields
    columns = "key", "default", "meaning"
    rewritings = sorted(name for name, one in SETTINGS.items() if isinstance(one, Rewriting))
    causes = [(f"`{name}`", inspect.getmodule(rule).__doc__) for name, rule in RULES.items()]
    parts = [
        "# Reference",
        "[make_reference.py](make_reference.py) writes this page from the code.",
        "## Commands",
        table(("command", "does"), [(f"`{one.name}`", sentence(one.about)) for one in COMMANDS]),
        table(("flag", "of", "meaning"), flags()),
        "## Top-level keys",
        "`--config key=value` overrides these. All but the last two may also stand on a workload. "
        "Editors can use [config.schema.json](config.schema.json).",
        table(columns, keys(schema.Config)),
        f"A config may have {source.MAX_BYTES >> 20} MiB, {source.MAX_DEPTH} levels, "
        f"{source.MAX_VALUES:,} values, {matrix.MAX_JOBS:,} jobs, "
        f"{schema.MAX_THREADS:,} threads and {schema.MAX_ROUNDS:,} rounds.",
        "## A workload's keys",
        table(columns, keys(schema.Workload, but=shared)),
        table(("in `tune`", *columns[1:]), keys(schema.Tune)),
        table(("built-in `use`", "params", "one step"), built_ins()),
        "## Modes",
        "*Native threads* are torch's, OpenMP's and the BLAS's. "
        "Outside `default`, corewise sets them in place of your variables and calls.",
        table(("mode", "with `threads: N`"), [(f"`{n}`", one.about) for n, one in MODES.items()]),
        "## Settings",
        "One that cannot apply makes its cell `skipped`, with the reason. "
        "Those marked † reach any command, and the others a Python script, as a patch.",
        table(("setting", "values", "meaning"), settings()),
        "## Rewritings",
        "These settings are true or false, and are for scripts. Each is also the name of a cause.",
        table(("rewriting", "does"), [(f"`{n}`", SETTINGS[n].about) for n in rewritings]),
        "## Causes",
        table(("cause", "means"), [(name, about.splitlines()[0]) for name, about in causes]),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    sys.stdout.write(page())
