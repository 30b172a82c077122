"""To compare all pairs of rows by broadcasting takes one number for each pair and feature."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from corewise.changes.patterns import (
    Script,
    match,
    operand,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.sites import Sites

ROWS = ("{0}[:, None]", "{0}[:, None, :]", "{0}.unsqueeze(1)")
COLUMNS = ("{0}[None]", "{0}[None, :]", "{0}[None, :, :]", "{0}.unsqueeze(0)", "{0}")
DIFFERENCES = [f"{row.format('X')} - {column.format('Y')}" for row in ROWS for column in COLUMNS]
LAST = ("-1", "2", "dim=-1", "dim=2")
# The longer forms come first, since they hold the shorter ones.
FORMS = {
    **{f"{square}.sum({last}).sqrt()": "" for square in ("(D ** 2)", "D.pow(2)") for last in LAST},
    **{f"D.norm(dim={last})": "" for last in ("-1", "2")},
    **{f"torch.norm(D, dim={last})": "" for last in ("-1", "2")},
    **{
        f"{square}.sum({last})": ".square()"
        for square in ("(D ** 2)", "D.pow(2)", "D.square()", "torch.pow(D, 2)")
        for last in LAST
    },
}


PRODUCTS = [form.replace(" - ", " * ") for form in DIFFERENCES]
SUMS = [form.format(last) for last in LAST for form in ("D.sum({})", "torch.sum(D, {})")]
COSINES = [
    f"{module}.cosine_similarity({pair.replace(' - ', ', ')}, {last})"
    for module in ("F", "torch", "torch.nn.functional")
    for pair in DIFFERENCES
    for last in LAST
]
UNIT = "torch.nn.functional.normalize({}, dim=-1)"


class BroadcastDistances(Rewriting):
    about = "Use torch.cdist or a matrix product to compare all pairs of rows."
    headline = "It makes a huge temporary tensor to compare all pairs of rows."
    words = "one operator for all pairs"
    relieves = ("allocator", "large_temporary")

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        taken: set[ast.AST] = set()
        for form, then in FORMS.items():
            for node, holes in script.find(form):
                pair = match(holes["D"], *DIFFERENCES)
                if pair and node not in taken:
                    taken |= set(ast.walk(node))
                    new = f"torch.cdist({text(pair['X'])}, {text(pair['Y'])}){then}"
                    yield Match(node, f"Write `{new}`.", [script.replace(node, new, "torch")])
        for node, holes in script.find(*SUMS):
            if pair := match(holes["D"], *PRODUCTS):
                new = f"({operand(pair['X'])} @ {operand(pair['Y'])}.T)"
                yield Match(node, f"Write `{new[1:-1]}`.", [script.replace(node, new)])
        for node, pair in script.find(*COSINES):
            new = f"({UNIT.format(text(pair['X']))} @ {UNIT.format(text(pair['Y']))}.T)"
            yield Match(node, f"Write `{new[1:-1]}`.", [script.replace(node, new, "torch")])


SETTING = BroadcastDistances()
