"""Read Python source without running it: its hash, and what it imports and mentions."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple


class Code(NamedTuple):
    hash: str  # comments and layout make no difference to it
    imports: frozenset[str]  # each name as it is written, so a relative one begins with dots
    names: frozenset[str]  # every identifier in it
    calls: frozenset[str]  # the identifiers that it calls


@cache
def read_module(source: bytes, with_docstrings: bool = False) -> Code:
    return _read(ast.parse(source), with_docstrings)


@cache
def read_definitions(source: bytes) -> dict[str, Code]:
    """Read each constant, function and method of a module on its own.

    A class's fields and their defaults are listed under its name followed by "()".
    """
    definitions: dict[str, Code] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef):
            methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
            definitions |= {f"{node.name}.{method.name}": _read(method) for method in methods}
            node.body = [each for each in node.body if each not in methods]
            definitions[f"{node.name}()"] = _read(node)
        elif isinstance(node, ast.FunctionDef):
            definitions[node.name] = _read(node)
        elif isinstance(node, ast.Assign):
            definitions[ast.unparse(node.targets[0])] = _read(node)
        elif isinstance(node, ast.AnnAssign):
            definitions[ast.unparse(node.target)] = _read(node)
    return definitions


def _read(tree: ast.AST, with_docstrings: bool = False) -> Code:
    nodes: list[ast.AST] = []

    def outline(value: Any) -> Any:
        """Unlike `ast.dump`, this skips what is empty, so that every version of Python gives the same."""
        if isinstance(value, list):
            return [outline(item) for item in value if with_docstrings or not _is_docstring(item)]
        if not isinstance(value, ast.AST):
            return value
        if isinstance(value, ast.Constant):
            return ascii(value.value)
        if isinstance(value, ast.JoinedStr):  # Python 3.12 puts empty strings between an f-string's parts
            return ["f", *(part for part in outline(value.values) if part != "''")]
        nodes.append(value)
        parts = [(name, outline(part)) for name, part in ast.iter_fields(value) if part not in (None, [])]
        return type(value).__name__, parts

    text = ascii(outline(tree))
    return Code(
        hash=hashlib.sha256(text.encode()).hexdigest()[:16],
        imports=frozenset(name for node in nodes for name in _imported_by(node)),
        names=frozenset(filter(None, map(_identifier, nodes))),
        calls=frozenset(_identifier(node.func) for node in nodes if isinstance(node, ast.Call)),
    )


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _identifier(node: ast.AST) -> str:
    """Return the name of a variable, an attribute or something imported, or "" for any other node."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.alias):
        return node.name
    return node.attr if isinstance(node, ast.Attribute) else ""


def _imported_by(node: ast.AST) -> Iterator[str]:
    """Yield the modules that a statement may import. After `from`, each name could be a module too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        package = "." * node.level + (f"{node.module}." if node.module else "")
        yield from (package + alias.name for alias in node.names)
