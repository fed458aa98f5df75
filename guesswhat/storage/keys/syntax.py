"""Read Python source without running it, to hash it and to see what it imports and mentions.

code.py uses this to decide whether an edit can change a stored result. The syntax tree is first turned into
an *outline* of plain lists and tuples, and the outline's text is hashed. So comments and layout make no
difference to the hash, and every supported version of Python gives the same hash.
"""

import ast
import hashlib
from functools import cache
from typing import Any, NamedTuple

_HASH_LENGTH = 16
_EMPTY_STRING = ascii("")  # the outline of the constant ""


class Code(NamedTuple):
    """What is known about a module, or about one definition in a module."""

    hash: str
    imports: frozenset[str]  # dotted names as they are written, so a relative import begins with dots
    names: frozenset[str]  # every variable, attribute and imported name that the code mentions
    calls: frozenset[str]  # the names that the code calls


@cache
def read_module(source: bytes, with_docstrings: bool = False) -> Code:
    """Read a whole module. Its docstrings count toward the hash only if `with_docstrings` is true."""
    return _read(ast.parse(source), with_docstrings)


@cache
def read_definitions(source: bytes) -> dict[str, Code]:
    """Read each constant, function and method of a module on its own, and return them by name.

    A method is listed as "Class.method". The rest of a class, which is its fields and their defaults, is
    listed as "Class()".
    """
    definitions: dict[str, Code] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef):
            methods = [member for member in node.body if isinstance(member, ast.FunctionDef)]
            for method in methods:
                definitions[f"{node.name}.{method.name}"] = _read(method)
            node.body = [member for member in node.body if member not in methods]
            definitions[f"{node.name}()"] = _read(node)
        elif isinstance(node, ast.FunctionDef):
            definitions[node.name] = _read(node)
        elif isinstance(node, ast.Assign):
            definitions[ast.unparse(node.targets[0])] = _read(node)
        elif isinstance(node, ast.AnnAssign):
            definitions[ast.unparse(node.target)] = _read(node)
    return definitions


def _read(tree: ast.AST, with_docstrings: bool = False) -> Code:
    """Hash a syntax tree, and collect what it imports, mentions and calls."""
    outliner = _Outliner(with_docstrings)
    # `ascii` is `repr` with all non-ASCII characters escaped. Which ones `repr` escapes depends on Python's
    # version.
    text = ascii(outliner.outline(tree))
    imports = set()
    names = set()
    calls = set()
    for node in outliner.visited:
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.update(_imported_by(node))
        elif isinstance(node, ast.Call):
            calls.add(_identifier(node.func))
        else:
            names.add(_identifier(node))
    return Code(
        hash=hashlib.sha256(text.encode()).hexdigest()[:_HASH_LENGTH],
        imports=frozenset(imports),
        names=frozenset(name for name in names if name),
        calls=frozenset(name for name in calls if name),
    )


class _Outliner:
    """Turns a syntax tree into nested lists and tuples, and keeps the nodes that it visits on the way.

    `ast.dump` would not do, because its text depends on the version of Python: each version adds fields to
    the nodes. Those fields are empty in code that does not use them, so the outline skips all empty fields.
    """

    def __init__(self, with_docstrings: bool) -> None:
        self.with_docstrings = with_docstrings
        self.visited: list[ast.AST] = []

    def outline(self, value: Any) -> Any:
        """Return the outline of a node, of a list of nodes, or of a plain value such as a variable's name."""
        if isinstance(value, list):
            return [self.outline(item) for item in value if self.with_docstrings or not _is_docstring(item)]
        if not isinstance(value, ast.AST):
            return value
        if isinstance(value, ast.Constant):
            return ascii(value.value)
        if isinstance(value, ast.JoinedStr):
            # An f-string. Only some versions of Python put empty strings among its parts, so drop those.
            parts = [part for part in self.outline(value.values) if part != _EMPTY_STRING]
            return ["f", *parts]
        self.visited.append(value)
        filled_fields = []
        for name, content in ast.iter_fields(value):
            if content not in (None, []):
                filled_fields.append((name, self.outline(content)))
        return type(value).__name__, filled_fields


def _is_docstring(node: Any) -> bool:
    """Return whether the node is a statement that consists of a constant alone, and so does nothing."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _identifier(node: ast.AST) -> str | None:
    """Return the name of a variable, an attribute or something imported, or None for any other node."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    if isinstance(node, ast.alias):
        return node.name
    return None


def _imported_by(statement: ast.Import | ast.ImportFrom) -> list[str]:
    """Return the modules that a statement may import. `from a import b` gives "a.b", as b may be a module."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    prefix = "." * statement.level  # the leading dots of a relative import
    if statement.module:
        prefix += f"{statement.module}."
    return [prefix + alias.name for alias in statement.names]
