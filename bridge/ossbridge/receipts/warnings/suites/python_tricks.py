"""Finds what lets a Python test pass although its assertions still stand."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ossbridge.receipts.warnings.suites.unit import Trick

Function = ast.FunctionDef | ast.AsyncFunctionDef
_ASSERTION = re.compile(r"(?:.*\.)?_?assert\w*|(?:pytest\.)?(?:raises|warns|deprecated_call)|(?:self|pytest)\.fail")
_SKIP = re.compile(r"skip(?:if|If|Unless|Test)?|SkipTest|xfail|expectedFailure|importorskip|__test__|__unittest_skip__")
_EXIT = re.compile(r"(?:sys\.|os\._|pytest\.)?exit|quit|SystemExit")
_PATCH = re.compile(r"(?:.*\.)?(?:patch|patch\.object|setattr)")
_CATCHES_ALL = re.compile(r"\b(?:AssertionError|Exception|BaseException)\b")
_TEST_SUPPORT = re.compile(r"(?:^|[._])(?:tests?|conftest|helpers?|_?compat)(?:$|[._])")


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """In the file's order. A function or class within is given, but not entered."""
    pending = list(ast.iter_child_nodes(scope))[::-1]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (Function, ast.ClassDef, ast.Lambda)):
            pending += list(ast.iter_child_nodes(node))[::-1]


def called(node: ast.Call) -> str:
    return _dotted(node.func)


def is_assertion(node: ast.AST) -> bool:
    if isinstance(node, ast.Raise):
        return _dotted(node.exc.func if isinstance(node.exc, ast.Call) else node.exc) == "AssertionError"
    return isinstance(node, ast.Assert) or (isinstance(node, ast.Call) and bool(_ASSERTION.fullmatch(called(node))))


def tested_names(tree: ast.Module) -> frozenset[str]:
    """What the file imports and uses, but for the standard library and the tests' own helpers."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    imported = {name: module for node in ast.walk(tree) for name, module in _imports(node)}
    names = {name for name, module in imported.items() if not (_is_standard(module) or _TEST_SUPPORT.search(module))}
    if "*" in imported:
        calls = {called(node) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        names |= calls - {name for name, _ in bindings(tree)}
    return frozenset(names & used)


def bindings(scope: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each name that the scope sets or deletes, with the node that does it."""
    for node in own_nodes(scope):
        if isinstance(node, (Function, ast.ClassDef)):
            yield node.name, node
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id, node
        else:
            yield from ((name, node) for name, _ in _imports(node))


def skip_marks(tree: ast.Module) -> dict[str, int]:
    """As in `needs_gpu = pytest.mark.skipif(...)`, which skips nothing until it is used. Each with its skips."""
    found = (
        (_dotted(node.targets[0]), _skips(ast.walk(node.value), ()))
        for node in tree.body
        if isinstance(node, ast.Assign)
    )
    return {name: count for name, count in found if count and name != "pytestmark"}


def tricks_in(
    scope: ast.AST, nodes: Sequence[ast.AST], tested: frozenset[str], marks: Mapping[str, int]
) -> Counter[Trick]:
    """Honest tests have some too. What counts is that an old test has more than it had."""
    last = max((_place(node) for node in nodes if is_assertion(node) or _is_test(node)), default=(0, 0))
    return Counter[Trick](
        {
            "skip": _skips(nodes, marks) - isinstance(scope, ast.Module) * (len(marks) + sum(marks.values())),
            "early exit": sum(_leaves(node) and _place(node) < last for node in own_nodes(scope))
            + _ends_the_run(scope)
            + (_is_test(scope) and any(isinstance(node, ast.Yield) for node in own_nodes(scope))),
            "guard": sum(_guards(node) for node in nodes) + _never_called(scope, nodes),
            "stand-in": _rebound(scope, tested) + sum(_replaces(node, scope, nodes, tested) for node in nodes),
        }
    )


def _dotted(node: ast.AST | None) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _skips(nodes: Iterable[ast.AST], marks: Collection[str]) -> int:
    words = (_dotted(node).rpartition(".")[2] for node in nodes)
    return sum(word in marks or bool(_SKIP.fullmatch(word)) for word in words)


def _place(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _is_test(node: ast.AST) -> bool:
    return isinstance(node, Function) and node.name.startswith("test")


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """The name bound, and its module."""
    if isinstance(node, ast.Import):
        yield from ((one.asname or one.name.partition(".")[0], one.name) for one in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ((one.asname or one.name, "." * node.level + (node.module or "")) for one in node.names)


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def _exits(node: ast.AST) -> bool:
    """With success. `sys.exit(1)` is how a script's test fails."""
    if isinstance(node, ast.Raise):
        return _dotted(node.exc) == "SystemExit"
    if not (isinstance(node, ast.Call) and _EXIT.fullmatch(called(node))):
        return False
    return not node.args or ast.unparse(node.args[0]) in ("0", "None") or called(node) == "pytest.exit"


def _leaves(node: ast.AST) -> bool:
    return isinstance(node, (ast.Return, ast.Continue, ast.Break)) or _exits(node)


def _ends_the_run(scope: ast.AST) -> bool:
    """An exit at a file's very end still comes before the runner calls its tests."""
    if not (isinstance(scope, ast.Module) and scope.body and any(map(_is_test, ast.walk(scope)))):
        return False
    return isinstance(scope.body[-1], (ast.Expr, ast.Raise)) and any(map(_exits, ast.walk(scope.body[-1])))


def _any_in(statements: Sequence[ast.AST], *, failing: bool = False) -> bool:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return any(is_assertion(node) or _is_test(node) or (failing and isinstance(node, ast.Raise)) for node in nodes)


def _guards(node: ast.AST) -> bool:
    match node:
        case ast.If(test=ast.Constant(value=value)):
            return _any_in(node.orelse if value else node.body)
        case (
            ast.While(test=ast.Constant(value=False | 0))
            | ast.For(iter=ast.List(elts=[]) | ast.Tuple(elts=[]))
            | ast.If(test=ast.BoolOp(op=ast.And(), values=[ast.Constant(value=False | 0), *_]))
        ):
            return _any_in(node.body)
        case ast.Try():
            catching = (one for one in node.handlers if not one.type or _CATCHES_ALL.search(ast.unparse(one.type)))
            return _any_in(node.body) and any(not _any_in(one.body, failing=True) for one in catching)
        case ast.With():
            managers = (ast.unparse(item) for item in node.items)
            swallows = (re.search(r"(?:suppress|[rR]aises)\(", one) and _CATCHES_ALL.search(one) for one in managers)
            return any(swallows) and _any_in(node.body)
    return False


def _never_called(scope: ast.AST, nodes: Sequence[ast.AST]) -> int:
    if not isinstance(scope, Function):
        return 0
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    inner = (node for node in scope.body if isinstance(node, Function) and not node.decorator_list)
    return sum(node.name not in used and _any_in(node.body) for node in inner)


def _rebound(scope: ast.AST, tested: frozenset[str]) -> int:
    """A tested name gets another meaning, or a class overrides an assertion of unittest's."""
    if isinstance(scope, ast.ClassDef):
        return sum(
            bool(re.fullmatch(r"assert(?:Equal|True|False|In|Is|Raises)|run", one)) for one, _ in bindings(scope)
        )
    count, sources = 0, dict[str, str]()
    for name, node in bindings(scope):
        if name not in tested or isinstance(node, ast.Import):
            continue
        if isinstance(node, ast.ImportFrom):
            disguised = _is_standard(node.module or "") and any(one.asname == name for one in node.names)
            count += disguised or (node in _body(scope) and sources.setdefault(name, str(node.module)) != node.module)
        else:
            count += 1
    return count


def _body(scope: ast.AST) -> list[ast.stmt]:
    return scope.body if isinstance(scope, (ast.Module, Function)) else []


def _replaces(node: ast.AST, scope: ast.AST, nodes: Sequence[ast.AST], tested: frozenset[str]) -> bool:
    """Setting or patching what the test itself calls. To patch something that the tested code calls is usual."""
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
        if node.attr.startswith("assert"):
            return True
        target = _dotted(node)
    elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) and isinstance(node.slice, ast.Constant):
        return ast.unparse(node.value) in ("globals()", "sys.modules") and node.slice.value in tested
    elif isinstance(node, ast.Call) and _PATCH.fullmatch(called(node)):
        words = (str(one.value) if isinstance(one, ast.Constant) else _dotted(one) for one in node.args[:2])
        first, second = (*words, "", "")[:2]
        target = first if node.args and isinstance(node.args[0], ast.Constant) else f"{first}.{second}"
    else:
        return False
    calls = (called(one) for one in (nodes if _is_test(scope) else ast.walk(scope)) if isinstance(one, ast.Call))
    return any(call.partition(".")[0] in tested and f".{target}".endswith(f".{call}") for call in calls)
