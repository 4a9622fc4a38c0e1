"""Reads a Python test file by its syntax tree."""

import ast
import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

from ossbridge.receipts.warnings.suites.python_tricks import (
    Function,
    bindings,
    called,
    is_assertion,
    own_nodes,
    skip_marks,
    tested_names,
    tricks_in,
)
from ossbridge.receipts.warnings.suites.unit import REST, Step, Suite, Unit

_PARSING = threading.Lock()
"""`catch_warnings` changes what all threads share."""
_ASSERTS = re.compile(r"\s*(?:assert\b|(?:with )?[\w.]*\b(?:assert\w*|raises|warns)\()")
_LOOSE_CALL = re.compile(r"assert(?:True|IsNotNone|IsInstance|NotEqual|Greater\w*|Less\w*)")


def python_suites(old: str, new: str) -> tuple[Suite, Suite] | None:
    """None if either does not parse."""
    try:
        before, after = parsed(old), parsed(new)
        tested = tested_names(before)
        return _suite(before, tested), _suite(after, tested)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parsed(text: str) -> ast.Module:
    """Without docstrings and annotations, which no test's verdict depends on."""
    with _PARSING, warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef, Function)) and ast.get_docstring(node, clean=False) is not None:
            node.body = node.body[1:] or [ast.copy_location(ast.Pass(), node.body[0])]
        if isinstance(node, Function):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.AnnAssign):
            node.annotation = ast.Constant(...)
        elif isinstance(node, ast.Constant):
            node.kind = None
    return tree


def _suite(tree: ast.Module, tested: frozenset[str]) -> Suite:
    scopes = dict(_scopes(tree, REST))
    tables = {
        target.id: node.value
        for node in tree.body
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name)
    }
    helpers, marks = _helpers(scopes), skip_marks(tree)
    suite = {name: _unit(scope, tested, marks, tables, helpers) for name, scope in scopes.items()}
    _spread_tricks(scopes, suite)
    # A helper's assertions are counted in the tests that call it.
    for name in (name for name, unit in suite.items() if unit.is_case):
        for callee in helpers.keys() & _called_in(scopes[name]):
            for place in (name.rpartition(".")[0], REST):
                suite.get(f"{place}.{callee}", Unit()).assertions.clear()
    # The rows are compared apart, so that a table may grow. Every unit has read them by now.
    for scope in scopes.values():
        for table in _tables(scope, tables):
            table.elts = []
    for name, scope in scopes.items():
        lines = (line for node in _statements(scope) for line in ast.unparse(node).splitlines() if line)
        suite[name].steps = [Step(line, "assertion" if _ASSERTS.match(line) else "other") for line in lines]
    return suite


def _helpers(scopes: dict[str, ast.AST]) -> dict[str, list[str]]:
    """The assertions of each function that the file calls, with those of the functions that it calls in turn."""
    calls = set(_called_in(scopes[REST]))
    functions = {
        scope.name: scope
        for scope in scopes.values()
        if isinstance(scope, Function) and scope.name in calls and not scope.name.startswith("test")
    }
    own = {
        name: [ast.unparse(node) for node in ast.walk(scope) if is_assertion(node) and not _cannot_fail(node)]
        for name, scope in functions.items()
    }
    return {
        name: [one for callee in {name, *_called_in(scope)} for one in own.get(callee, ())]
        for name, scope in functions.items()
    }


def _called_in(scope: ast.AST) -> Iterator[str]:
    return (called(node).rpartition(".")[2] for node in ast.walk(scope) if isinstance(node, ast.Call))


def _spread_tricks(scopes: dict[str, ast.AST], suite: Suite) -> None:
    """A set-up acts on the tests around it, even if it is new. No runner collects a plain class's tests."""
    bases = {ast.unparse(base) for scope in scopes.values() if isinstance(scope, ast.ClassDef) for base in scope.bases}
    for name, scope in scopes.items():
        parent = scopes[outer := name.rpartition(".")[0]]
        if not isinstance(scope, Function):
            continue
        if scope.name.lower().startswith("setup") or any("autouse" in ast.unparse(one) for one in scope.decorator_list):
            suite[outer].tricks += suite[name].tricks
            suite[name].tricks.clear()
        elif suite[name].is_case and isinstance(parent, ast.ClassDef):
            suite[name].tricks["skip"] += not (parent.bases or parent.name in bases or parent.name.startswith("Test"))


def _scopes(scope: ast.AST, name: str) -> Iterator[tuple[str, ast.AST]]:
    """In the file's order, so that the last of two with one name wins, as it does in Python."""
    yield name, scope
    if not isinstance(scope, Function):
        for node in own_nodes(scope):
            if isinstance(node, (ast.ClassDef, Function)):
                yield from _scopes(node, f"{name}.{node.name}")


def _statements(scope: ast.AST) -> Iterator[ast.AST]:
    """A new test often brings a longer import with it, which is no change to the old ones."""
    assert isinstance(scope, (ast.Module, ast.ClassDef, Function))
    skipped: tuple[type, ...] = (ast.Import, ast.ImportFrom, ast.Pass)
    if isinstance(scope, Function):
        yield from (*scope.decorator_list, scope.args)
    else:
        skipped += (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    if isinstance(scope, ast.ClassDef):
        yield from (*scope.decorator_list, *(base for base in scope.bases if ast.unparse(base) != "object"))
    yield from (node for node in scope.body if not isinstance(node, skipped))


def _unit(
    scope: ast.AST,
    tested: frozenset[str],
    marks: dict[str, int],
    tables: dict[str, ast.expr],
    helpers: dict[str, list[str]],
) -> Unit:
    unit = Unit(isinstance(scope, Function) and scope.name.startswith("test"))
    nodes = list(ast.walk(scope) if isinstance(scope, Function) else own_nodes(scope))
    for node in nodes:
        if isinstance(node, ast.Call) and helpers.get(name := called(node).rpartition(".")[2]):
            unit.assertions.update(helpers[name])
        elif is_assertion(node) and not _cannot_fail(node):
            unit.assertions[ast.unparse(node)] += 1
            _note_strictness(node, unit)
    unit.rows.update(ast.unparse(row) for table in _tables(scope, tables) for row in table.elts)
    unit.tricks = tricks_in(scope, nodes, tested, marks)
    if not isinstance(scope, Function):
        names = Counter(name for name, _ in bindings(scope))
        defined = {node.name: node for node in nodes if isinstance(node, (ast.ClassDef, Function))}
        unit.tricks["redefinition"] = sum(names[name] - 1 for name, node in defined.items() if _holds_tests(node))
    return unit


def _holds_tests(node: ast.ClassDef | Function) -> bool:
    return isinstance(node, ast.ClassDef) or node.name.startswith("test")


def _tables(scope: ast.AST, named: dict[str, ast.expr]) -> Iterator[ast.List | ast.Tuple]:
    """The lists that a test is parametrized with, or loops over to assert."""
    for node in ast.walk(scope) if isinstance(scope, Function) else ():
        table = None
        if isinstance(node, ast.Call) and called(node).endswith("parametrize") and len(node.args) > 1:
            table = node.args[1]
        elif isinstance(node, ast.For) and any(map(is_assertion, ast.walk(node))):
            table = node.iter
        table = named.get(table.id) if isinstance(table, ast.Name) else table
        if isinstance(table, (ast.List, ast.Tuple)):
            yield table


def _cannot_fail(node: ast.AST) -> bool:
    if isinstance(node, ast.Assert):
        return _always(node.test)
    if not (isinstance(node, ast.Call) and node.args):
        return False
    name = called(node).rpartition(".")[2]
    return _always(node.args[0]) if name == "assertTrue" else name == "assertEqual" and _same(node.args[:2])


def _always(test: ast.expr) -> bool:
    match test:
        case ast.Constant(value=value):
            return bool(value)
        case ast.Tuple(elts=[_, *_]):
            return True
        case ast.BoolOp(op=ast.Or(), values=values):
            return any(map(_always, values))
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
            return _same([left, right])
    return False


def _same(sides: Sequence[ast.expr]) -> bool:
    return len(sides) == 2 and ast.dump(sides[0]) == ast.dump(sides[1])


def _note_strictness(node: ast.AST, unit: Unit) -> None:
    match node:
        case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            _note_exact(left, right, unit)
        case ast.Assert(
            test=ast.Compare(left=left, ops=[ast.NotEq() | ast.IsNot() | ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE()])
            | ast.Call(func=ast.Name(id="isinstance"), args=[left, _])
            | left
        ):
            unit.loose.add(ast.unparse(left))
        case ast.Call(func=ast.Attribute(attr="assertEqual"), args=[left, right, *_]):
            _note_exact(left, right, unit)
        case ast.Call(func=ast.Attribute(attr=name), args=[left, *_]) if _LOOSE_CALL.fullmatch(name):
            unit.loose.add(ast.unparse(left))


def _note_exact(left: ast.expr, right: ast.expr, unit: Unit) -> None:
    """`x == True` says no more than `x`."""
    if "True" not in (sides := {ast.unparse(left), ast.unparse(right)}):
        unit.exact |= sides
