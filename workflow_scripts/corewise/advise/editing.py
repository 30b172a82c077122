"""Finds where each edit goes in the user's files, and what it does there."""

import ast
import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import libcst as cst

from corewise.advise import calls
from corewise.advise.calls import code_of, name_of
from corewise.advise.source_file import Rewrite, SourceFile, Statements
from corewise.records import edits
from corewise.records.notebooks import read_script
from corewise.records.sites import ModelSite, Site, Sites

# By dtype, its names in torch. Each is a tensor's method or an attribute of torch's, or both.
DTYPE_NAMES = {
    "float16": ("float16", "half"),
    "bfloat16": ("bfloat16",),
    "float64": ("float64", "double"),
}


class NoPlaceError(Exception):
    """The message says why."""


class Editor:
    def __init__(self, folder: str, sites: Sites) -> None:
        self.folder, self.sites = Path(folder), sites
        self.file = functools.cache(self._read)

    @functools.cached_property
    def all_source(self) -> bytes:
        paths = (self.folder / name for name in self.sites.files)
        return b"".join(read_script(str(path)) for path in paths if path.is_file())

    def _read(self, name: str) -> SourceFile:
        if not name or Path(name).is_absolute():
            raise NoPlaceError("its line is outside the config's folder")
        try:
            return SourceFile(name, read_script(str(self.folder / name)))
        except (OSError, SyntaxError, UnicodeError, cst.ParserSyntaxError):
            raise NoPlaceError(f"{name} could not be parsed") from None

    def rewrites(self, edit: edits.Edit) -> list[Rewrite]:
        """Raises `NoPlaceError`."""
        match edit:
            case edits.SetKeywords():
                file, call = self._call(edit.site, edit.callee)
                named = {one for one in edit.values if one.encode() in self.all_source}
                change = functools.partial(
                    calls.with_keywords, values=edit.values, needs=edit.needs, named=named
                )
                return [Rewrite(file, call, change)]
            case edits.Replace():
                return [self._replace(edit)]
            case edits.Recall():
                return [self._recall(edit)]
            case edits.Remove():
                return [self._remove(edit)]
            case edits.Around():
                return [self._around(edit)]
            case edits.OnCall():
                return [self._on_call(edit)]
            case edits.OnModel():
                return [self._on_model(edit)]
            case edits.ToFloat32():
                return self._to_float32(edit.model)
            case edits.AtTop():
                return [self._at_top(edit)]
            case edits.FirstOf():
                for choice in edit.choices:
                    with contextlib.suppress(NoPlaceError):
                        return self.rewrites(choice)
        raise NoPlaceError("a library makes the call, and no option of its own was found")

    def new_file(self, helper: edits.Helper) -> str:
        """Its name. Python looks beside the main file first."""
        name = str(Path(self.file(self.sites.main).name).with_name(helper.file))
        if os.path.lexists(self.folder / name):
            raise NoPlaceError(f"there is a {name} already")
        return name

    def _calls_at(self, site: Site) -> list[cst.Call]:
        file = self.file(site.file)
        return [call for call in file.find(cst.Call) if site.line in file.lines(call)]

    def _call(self, site: Site | None, callee: str) -> tuple[SourceFile, cst.Call]:
        if site is None:
            return self._only_call(callee)
        if not site.is_direct:
            raise NoPlaceError(f"a library makes the call, for {site}")
        file, there = self.file(site.file), self._calls_at(site)
        named = [call for call in there if name_of(call) == callee]
        # A class may be called by another name, as in `getattr(optim, name)(weights)`.
        made = [c for c in there if isinstance(file.parents[c], cst.Assign | cst.Return)]
        found = named or (made if callee[0].isupper() else [])
        if len(found) != 1:
            raise NoPlaceError(f"{site} has no plain call of {callee}")
        return file, found[0]

    def _only_call(self, ending: str) -> tuple[SourceFile, cst.Call]:
        found = []
        for name in self.sites.files:
            with contextlib.suppress(NoPlaceError):
                file = self.file(name)
                found += [(file, c) for c in file.find(cst.Call) if name_of(c).endswith(ending)]
        if len(found) != 1:
            raise NoPlaceError("a library makes the call, and no option of its own was found")
        return found[0]

    def _statement(self, site: Site) -> tuple[SourceFile, cst.SimpleStatementLine]:
        file = self.file(site.file)
        statement = file.statement_at(site.line)
        if statement is None:
            raise NoPlaceError(f"{site} is not a statement on its own")
        return file, statement

    def _replace(self, edit: edits.Replace) -> Rewrite:
        file = self.file(edit.site.file)
        nodes = (*file.find(cst.BaseExpression), *file.find(cst.BaseStatement))  # type: ignore[type-abstract]
        there = (node for node in nodes if edit.site.line in file.lines(node)[:2])
        alike = [node for node in there if _as_unparsed(node) == edit.old]
        if not alike:
            raise NoPlaceError(f"{edit.site} is not written in a way that can be changed")
        starts = {node: file.positions[node].start for node in alike}
        node = min(
            alike,
            key=lambda n: (starts[n].line != edit.site.line, abs(starts[n].column - edit.column)),
        )
        change = _as_statements if isinstance(node, cst.BaseStatement) else _as_expression
        return Rewrite(file, node, functools.partial(change, file, edit.new), edit.imports)

    def _recall(self, edit: edits.Recall) -> Rewrite:
        file, call = self._call(edit.site, edit.callee)

        def change(call: cst.Call) -> cst.Call:
            call = calls.renamed(call, edit.new_name) if edit.new_name else call
            return call.with_changes(args=[cst.Arg(cst.parse_expression(edit.argument))])

        return Rewrite(file, call, change, ("torch",) if edit.new_name else ())

    def _remove(self, edit: edits.Remove) -> Rewrite:
        file, call = self._call(edit.site, edit.callee)
        statement = file.parents[call]
        if not isinstance(statement, cst.Expr):
            raise NoPlaceError(f"{edit.site} uses the result of {edit.callee}")
        return Rewrite(file, statement, lambda _: cst.RemoveFromParent())

    def _around(self, edit: edits.Around) -> Rewrite:
        file, statement = self._statement(edit.site)
        if any(True for kind in (cst.Yield, cst.Await) for _ in file.find(kind, statement)):
            raise NoPlaceError(f"other code runs in the middle of {edit.site}")
        names = _outputs_of(statement, edit.model) if edit.on_outputs and edit.model else []
        changed = ", ".join(map(edit.on_outputs.format, names))
        after = [f"{', '.join(names)} = {changed}"] if names else []

        def change(lines: Statements) -> Statements:
            first, *rest = lines
            [block] = file.statements(f"with {edit.context}:", "    pass")
            body = cst.IndentedBlock([first.with_changes(leading_lines=[])])
            block = block.with_changes(body=body, leading_lines=first.leading_lines)
            return [block, *file.statements(*after), *rest]

        return Rewrite(file, statement, change, ("torch",))

    def _on_call(self, edit: edits.OnCall) -> Rewrite:
        file, named = self.file(edit.site.file), []
        for call in self._calls_at(edit.site):
            if code_of(call.func) in edit.callees and calls.argument(call, edit.argument):
                named.append(call)
        if len(named) != 1:
            raise NoPlaceError(f"{edit.site} has no plain call of its model")

        def change(call: cst.Call) -> cst.CSTNode:
            old = calls.argument(call, edit.argument)
            assert old is not None
            new = old.with_changes(value=calls.put_into(edit.on_argument, old.value))
            args = [new if one is old else one for one in call.args]
            return calls.put_into(edit.on_output, call.with_changes(args=args))

        return Rewrite(file, named[0], change, ("torch",))

    def _on_model(self, edit: edits.OnModel) -> Rewrite:
        imports: tuple[str, ...] = ("torch",) if "torch." in edit.line else ()
        imports += (edit.helper.import_line,) if edit.helper else ()

        def with_model(node: cst.CSTNode) -> str:
            return re.sub(r"\bmodel\b", lambda _: code_of(node), edit.line)

        for site in edit.model.made:
            file, statement = self._statement(site)
            match statement.body:
                case [cst.Return()]:
                    continue
                case [cst.Assign(targets=[cst.AssignTarget(cst.Name() | cst.Attribute() as name)])]:
                    new = file.statements(with_model(name))
                    last = _last_to_set_up(file, statement, code_of(name), edit.model)
                    return Rewrite(file, last, functools.partial(_followed_by, new), imports)
            if edit.helper:
                file, call = self._call(site, edit.model.name)
                return Rewrite(
                    file,
                    call,
                    lambda c: cst.parse_expression(with_model(c)),
                    imports,
                )
        raise NoPlaceError(f"no line of yours gives its {edit.model.name} a name")

    def _to_float32(self, model: ModelSite) -> list[Rewrite]:
        origins = [model.cast] if model.cast else model.made
        found = [one for site in origins for one in self._dtypes(site, model.dtype)]
        for file in {self.file(site.file) for site in model.made}:
            for call in (c for c in file.find(cst.Call) if name_of(c) == "set_default_dtype"):
                found += _dtypes_in(file, call, model.dtype)
        if not found:
            raise NoPlaceError(f"no line of yours names {model.dtype}")
        found += [one for site in model.calls for one in self._dtypes(site, model.dtype)]
        return list({rewrite.node: rewrite for rewrite in found}.values())

    def _dtypes(self, site: Site, dtype: str) -> Iterator[Rewrite]:
        """In that statement, and in those that assign the names that it uses."""
        file, statement = self._statement(site)
        yield from _dtypes_in(file, statement, dtype)
        used = {name.value for name in file.find(cst.Name, statement)}
        for assignment in file.find(cst.Assign):
            names = {n.value for one in assignment.targets for n in file.find(cst.Name, one)}
            if used & names and file.lines(assignment)[0] < site.line:
                yield from _dtypes_in(file, assignment.value, dtype)

    def _at_top(self, edit: edits.AtTop) -> Rewrite:
        file = self.file(self.sites.main)
        anchor = (
            file.first_library_import() if edit.is_before_imports else file.last_opening_import()
        )
        if anchor is None:
            raise NoPlaceError(f"{file.name} has no imports at its top")
        missing = [name for name in edit.imports if not file.has_imported(name, anchor)]
        new = file.statements(*(f"import {name}" for name in missing), *edit.lines)
        if edit.is_before_imports:
            return Rewrite(file, anchor, functools.partial(_led_by, new), goes_before=True)
        new[0] = new[0].with_changes(leading_lines=[cst.EmptyLine()])
        uses_torch = any("torch." in line for line in edit.lines)
        change = functools.partial(_followed_by, new)
        return Rewrite(file, anchor, change, ("torch",) if uses_torch else ())


def _outputs_of(statement: cst.SimpleStatementLine, model: ModelSite) -> list[str]:
    """The names in `a, b = model(x)`, if each is a tensor of floats."""
    match statement.body:
        case [cst.Assign(targets=[cst.AssignTarget(target=target)], value=cst.Call(func=callee))]:
            parts = [one.value for one in getattr(target, "elements", ())] or [target]
            names = [one.value for one in parts if isinstance(one, cst.Name)]
            if code_of(callee) in model.names and len(names) == len(parts) == model.float_outputs:
                return names
    return []


def with_imports(file: SourceFile, rewrites: list[Rewrite]) -> list[Rewrite]:
    """And one more, if they use a module that the file has not imported by its name."""
    anchor = file.last_opening_import()
    used = {name for rewrite in rewrites for name in rewrite.imports}
    if anchor is None:
        return rewrites
    lacked = [name for name in sorted(used) if not file.has_imported(name, anchor)]
    missing = [name if name.startswith("from ") else f"import {name}" for name in lacked]
    change = functools.partial(_followed_by, file.statements(*missing))
    return [Rewrite(file, anchor, change), *rewrites] if missing else rewrites


def _as_unparsed(node: cst.CSTNode) -> str:
    with contextlib.suppress(SyntaxError):  # a part of an expression, such as `*rest`
        if isinstance(node, cst.BaseExpression):
            return ast.unparse(ast.parse(f"({code_of(node)})", mode="eval"))
        return ast.unparse(ast.parse(code_of(node)))
    return ""


def _as_expression(file: SourceFile, new: str, old: cst.BaseExpression) -> cst.CSTNode:
    if edits.OLD not in new:
        return (
            cst.parse_expression(new).with_changes(lpar=old.lpar, rpar=old.rpar)
            if old.lpar
            else cst.parse_expression(new)
        )
    template = cst.parse_expression(new)
    [hole] = (name for name in file.find(cst.Name, template) if name.value == edits.OLD)
    return cast(cst.CSTNode, template.deep_replace(hole, old))


def _as_statements(file: SourceFile, new: str, old: Statements) -> Statements:
    """The comments above the old statement stay on top."""
    comments, old = old[0].leading_lines, [old[0].with_changes(leading_lines=[]), *old[1:]]
    before, kept, after = (part.splitlines() for part in new.partition(edits.OLD))
    lines = [*file.statements(*before), *(old if kept else ()), *file.statements(*after[1:])]
    return [lines[0].with_changes(leading_lines=comments), *lines[1:]] if lines else []


def _followed_by(new: Statements, lines: Statements) -> Statements:
    return [*lines, *new]


def _led_by(new: Statements, lines: Statements) -> Statements:
    """Before the last of them, which is the file's own. No line is added twice."""
    *earlier, own = lines
    fresh = [line for line in new if not any(line.body[0].deep_equals(o.body[0]) for o in earlier)]
    if not earlier:
        fresh[0] = fresh[0].with_changes(leading_lines=own.leading_lines)
        own = own.with_changes(leading_lines=[])
    return [*earlier, *fresh, own]


def _last_to_set_up(
    file: SourceFile, made: cst.SimpleStatementLine, name: str, model: ModelSite
) -> cst.CSTNode:
    """Of the statements beside the one that makes it, up to the first that uses it."""
    siblings = list(getattr(file.parents[made], "body", ()))
    uses = [call.line for call in model.calls if call.file == file.name]
    sets_up = re.compile(rf"(?m)^\s*{re.escape(name)}(\s*=[^=]|\.(load_state_dict|to|half)\()")
    last: cst.CSTNode = made
    for statement in siblings[siblings.index(made) + 1 :]:
        if isinstance(statement, cst.FunctionDef | cst.ClassDef):
            continue
        if isinstance(statement, cst.For | cst.While) or set(uses) & set(file.lines(statement)):
            break
        if sets_up.search(code_of(statement)):
            last = statement
    return last


def _dtypes_in(file: SourceFile, node: cst.CSTNode, dtype: str) -> Iterator[Rewrite]:
    names = DTYPE_NAMES.get(dtype, ())
    for attribute in file.find(cst.Attribute, node):
        parent = file.parents[attribute]
        is_method = isinstance(parent, cst.Call) and parent.func is attribute
        if attribute.attr.value in names and (is_method or code_of(attribute.value) == "torch"):
            new = cst.Name("float" if is_method else "float32")
            yield Rewrite(file, attribute.attr, functools.partial(_replaced_by, new))
    for text in file.find(cst.SimpleString, node):
        if text.evaluated_value == dtype:
            quoted = text.with_changes(value=text.value.replace(dtype, "float32"))
            yield Rewrite(file, text, functools.partial(_replaced_by, quoted))


def _replaced_by(new: cst.CSTNode, _: cst.CSTNode) -> cst.CSTNode:
    return new
