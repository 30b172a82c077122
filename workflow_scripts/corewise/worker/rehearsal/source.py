"""Rewrites the user's code as it is imported, so that its loops can be counted and cut."""

from __future__ import annotations

import ast
import builtins
import copy
import importlib.machinery
import itertools
import linecache
import os
import re
import runpy
import zlib
from collections import Counter
from typing import Any

from corewise.records.notebooks import is_notebook
from corewise.worker.own_code import is_own, real_path
from corewise.worker.rehearsal.edits import edited_parts
from corewise.worker.script.notebook import with_values_shown

# The name in `builtins` under which the rewritten code finds `loops.Loops`.
LOOPS = "__corewise_loops__"
# These libraries run a script's training loop for it, so their loops are cut like its own.
TRAINERS = re.compile(
    r"/transformers/trainer\.py$|lightning/(pytorch/)?loops/\w*(fit|epoch|evaluation|prediction)_loop"
)
# A compiler reads the code of a function with such a decorator, and knows nothing of ours.
COMPILED = re.compile(r"jit|script|compile|vectorize|cfunc")
# A generator expression is a loop like any other only where it is used up at once.
CONSUMERS = ("sum", "list", "tuple", "set", "dict", "sorted", "max", "min", "any", "all")
COMPARISONS = {ast.Eq: "eq", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


IMPORTS = (ast.Import, ast.ImportFrom)
PAST_IMPORTS = (*SCOPES, ast.For, ast.While, ast.With)

# By a file's real path, the lines that differ from the other version's.
edited: dict[str, list[int]] = {}


def rewrite_imports(edited_lines: dict[str, list[int]]) -> None:
    """No bytecode is read or written for a rewritten file."""
    edited.update(edited_lines)
    loader: Any = importlib.machinery.SourceFileLoader
    plain_code = loader.get_code

    def get_code(self: Any, name: str) -> Any:
        if is_own(self.path) or TRAINERS.search(self.path):
            return self.source_to_code(self.get_data(self.path), self.path)
        return plain_code(self, name)

    loader.get_code = get_code
    loader.source_to_code = lambda _, source, path, **__: compile_with_loops(source, path)
    vars(runpy)["compile"] = compile_with_loops  # it compiles a main file itself


def compile_with_loops(source: Any, path: str, mode: str = "exec") -> Any:
    if is_own(path) or TRAINERS.search(path):
        loops, tree = getattr(builtins, LOOPS), ast.parse(source, path)
        if is_notebook(path):
            tree = with_values_shown(tree, path, linecache.getlines(path))
        if is_own(path):
            if real_path(path) in edited:
                loops.tell(loaded=real_path(path))
            tree = _with_marks(tree, real_path(path), loops.cuts.sample)
        rewriter = _LoopRewriter(path)
        source = ast.fix_missing_locations(rewriter.visit(tree))
        loops.keys_in_source |= rewriter.keys
    return compile(source, path, mode, dont_inherit=True)


def _with_marks(tree: Any, path: str, sample: tuple[str, int, int] | None) -> Any:
    """It then tells when its imports are over and which edited lines run, and takes the sample."""
    lines = set(edited.get(path, ()))
    for node, place in list(edited_parts(tree, lines)):
        mark = _call("reach", f"{path}:{node.lineno}")
        if isinstance(node, ast.stmt):
            place.insert(place.index(node), ast.copy_location(ast.Expr(mark), node))
        else:
            owner, field = place
            setattr(owner, field, ast.copy_location(ast.BoolOp(ast.Or(), [mark, node]), node))
    opening = itertools.takewhile(lambda one: not isinstance(one, PAST_IMPORTS), tree.body)
    imports = [at for at, one in enumerate(opening) if isinstance(one, IMPORTS)]
    if imports:
        held = _expression(f"__name__ == '__main__' and {LOOPS}.imported()")
        last = tree.body[imports[-1]]
        tree.body.insert(imports[-1] + 1, ast.copy_location(ast.Expr(held), last))
    return _Sampler(sample[0]).visit(tree) if sample else tree


class _Sampler(ast.NodeTransformer):
    def __init__(self, name: str) -> None:
        self.name = name

    def visit_Name(self, node: ast.Name) -> Any:
        is_read = node.id == self.name and isinstance(node.ctx, ast.Load)
        return ast.copy_location(_call("sampled", node), node) if is_read else node


class _LoopRewriter(ast.NodeTransformer):
    def __init__(self, path: str) -> None:
        self.path, self.is_library = real_path(path), not is_own(path)
        self.scope = os.path.basename(path) if self.is_library else os.path.relpath(path)
        self.keys: set[str] = set()
        self.loop = ""
        """The key of the innermost loop around the node, within its function."""
        self.names: Counter[str] = Counter()

    def visit_FunctionDef(self, node: Any) -> Any:
        decorators = " ".join(map(ast.unparse, node.decorator_list))
        if node.name == "forward" or COMPILED.search(decorators):
            return node
        outside = self.scope, self.loop
        self.scope, self.loop = f"{self.scope} {node.name}", ""
        self.generic_visit(node)
        self.scope, self.loop = outside
        return node

    def visit_ClassDef(self, node: Any) -> Any:
        return self.visit_FunctionDef(node)

    def visit_AsyncFunctionDef(self, node: Any) -> Any:
        return node  # tasks take turns, so their loops do not nest

    def visit_For(self, node: ast.For) -> Any:
        if _has(node, (ast.Yield, ast.YieldFrom)):  # its consumer's loop is the one to cut
            return self._within("", node)
        key = self._key(f"for {ast.unparse(node.target)}")
        node.iter = self._over(key, node, self.visit(node.iter))
        return self._within(key, node)

    def visit_While(self, node: ast.While) -> Any:
        if node.orelse or _has(node, (ast.Yield, ast.YieldFrom)):
            return self._within("", node)
        key = self._key("while")
        turns = self._over(key, node, _expression(f"{LOOPS}.forever()"))
        self._within(key, node)
        test = self._watched(node.test, key, is_exit=True)
        leave = ast.If(ast.UnaryOp(ast.Not(), test), [ast.Break()], [])
        turn = ast.Name("__corewise_turn__", ast.Store())
        body = [ast.copy_location(leave, node), *node.body]
        return ast.copy_location(ast.For(turn, turns, body, []), node)

    def visit_ListComp(self, node: Any) -> Any:
        self.generic_visit(node)
        for part in node.generators:
            if not (part.is_async or _has(node, (ast.Await,))):
                part.iter = self._over(
                    self._key(f"for {ast.unparse(part.target)}"), node, part.iter
                )
        return node

    def visit_SetComp(self, node: Any) -> Any:
        return self.visit_ListComp(node)

    def visit_DictComp(self, node: Any) -> Any:
        return self.visit_ListComp(node)

    def visit_Call(self, node: ast.Call) -> Any:
        first = node.args[0] if node.args else None
        if getattr(node.func, "id", "") in CONSUMERS and isinstance(first, ast.GeneratorExp):
            self.visit_ListComp(first)
            return node
        return self.generic_visit(node)

    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        if not self.loop:
            return node
        is_exit = any(isinstance(line, (ast.Break, ast.Return)) for line in node.body)
        branch = self._key(f"if {ast.unparse(node.test)}")
        is_periodic = any(map(_period_of, _terms(node.test)))
        node.test = self._watched(node.test, self.loop, is_exit, branch)
        if is_periodic:
            span = _call("branch", self.loop, branch, self._place(node))
            node.body = [ast.copy_location(ast.With([ast.withitem(span)], node.body), node)]
        return node

    def _within(self, key: str, node: Any) -> Any:
        outside, self.loop = self.loop, key
        node.body = [self.visit(line) for line in node.body]
        self.loop = outside
        node.orelse = [self.visit(line) for line in node.orelse]
        return node

    def _key(self, what: str) -> str:
        """It has no line number, so that an edit elsewhere leaves it as it is; and no source."""
        name = f"{zlib.crc32(f'{self.scope}: {what}'.encode(errors='replace')):x}"
        self.names[name] += 1
        self.keys.add(f"{name} {self.names[name]}")
        return f"{name} {self.names[name]}"

    def _place(self, node: Any) -> str:
        return f"{self.path}:{node.lineno}"

    def _over(self, key: str, loop: Any, items: ast.expr) -> ast.expr:
        leaves = next(iter(_exits(loop)), None)
        exit_place = self._place(leaves) if leaves else ""
        names = " ".join(one.id for one in ast.walk(items) if isinstance(one, ast.Name))
        call = _call("over", key, self._place(loop), exit_place, self.is_library, names, items)
        return ast.copy_location(call, items) if hasattr(items, "lineno") else call

    def _watched(self, test: ast.expr, loop: str, is_exit: bool, branch: str = "") -> ast.expr:
        """Comparisons show how long a loop is, and how often a branch is taken."""
        if isinstance(test, ast.BoolOp):
            test.values = [self._watched(one, loop, is_exit, branch) for one in test.values]
            return test
        if _has(test, (*SCOPES, ast.comprehension, ast.NamedExpr)):  # it cannot stand twice
            return test
        if branch and (period := _period_of(test)):
            watched = _call("is_due", loop, branch, copy.deepcopy(test), copy.deepcopy(period))
        elif isinstance(test, ast.Compare) and len(test.ops) == 1:
            if type(test.ops[0]) not in COMPARISONS:
                return test
            left, right = map(copy.deepcopy, (test.left, *test.comparators))
            site = self._key(ast.unparse(test))
            how = COMPARISONS[type(test.ops[0])]
            watched = _call("compare", loop, site, is_exit, left, how, right)
        else:
            return test
        is_idle = _expression(f"{loop!r} in {LOOPS}.idle")
        return ast.copy_location(ast.IfExp(is_idle, test, watched), test)


def _period_of(test: ast.expr) -> ast.expr | None:
    """The n of `step % n == k` or `not step % n`, if it can be evaluated twice without harm."""
    remainder = None
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        remainder = test.operand
    elif isinstance(test, ast.Compare) and list(map(type, test.ops)) == [ast.Eq]:
        remainder = test.left
    if isinstance(remainder, ast.BinOp) and isinstance(remainder.op, ast.Mod):
        calls = [one for one in ast.walk(remainder.right) if isinstance(one, ast.Call)]
        if all(getattr(call.func, "id", "") in ("len", "int", "max", "min") for call in calls):
            return remainder.right
    return None


def _terms(test: ast.expr) -> list[ast.expr]:
    if isinstance(test, ast.BoolOp):
        return [term for value in test.values for term in _terms(value)]
    return [test]


def _exits(node: ast.AST, is_direct: bool = True) -> list[ast.AST]:
    """The statements that leave this loop early."""
    found: list[ast.AST] = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return) or (isinstance(child, ast.Break) and is_direct):
            found.append(child)
        elif not isinstance(child, SCOPES):
            found += _exits(child, is_direct and not isinstance(child, (ast.For, ast.While)))
    return found


def _has(node: ast.AST, kinds: tuple[type, ...]) -> bool:
    return any(isinstance(one, kinds) for one in ast.walk(node))


def _expression(text: str) -> ast.expr:
    """With no line of its own, so that it takes that of the user's code around it."""
    found = ast.parse(text, mode="eval").body
    for node in ast.walk(found):
        for name in node._attributes:
            delattr(node, name)
    return found


def _call(method: str, *arguments: Any) -> ast.expr:
    nodes = [one if isinstance(one, ast.expr) else ast.Constant(one) for one in arguments]
    return ast.Call(_expression(f"{LOOPS}.{method}"), nodes, [])
