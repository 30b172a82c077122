"""A contract for import-linter, whose own take no account of where an import stands."""

import ast
import importlib.util
import sys
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output


class StandardLibraryAtImport(Contract):
    """Importing any module of `packages` needs nothing installed, but for those in `on_demand`."""

    packages = fields.ListField(subfield=fields.StringField())
    on_demand = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        modules = {name for top in self.packages for name in (top, *graph.find_descendants(top))}
        breaches = []
        for module in sorted(modules.difference(self.on_demand)):
            deferred = lines_in_functions(module)
            for imported in filter(
                self.needs_more, graph.find_modules_directly_imported_by(module)
            ):
                for found in graph.get_import_details(importer=module, imported=imported):
                    if found["line_number"] not in deferred:
                        breaches.append(f"{module}:{found['line_number']} imports {imported}")
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def needs_more(self, imported):
        is_at_hand = imported.partition(".")[0] in {"corewise", *sys.stdlib_module_names}
        return imported in self.on_demand or not is_at_hand

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(f"{breach}; move that into the function that needs it")


def lines_in_functions(module):
    package = Path(importlib.util.find_spec("corewise").origin).parent
    path = package.parent.joinpath(*module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return {
        line
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        for line in range(node.lineno, node.end_lineno + 1)
    }
