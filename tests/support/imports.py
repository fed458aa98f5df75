"""Which of the project's files a module imports, directly or not."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def direct_imports(file):
    names = set()
    for node in ast.walk(ast.parse((ROOT / file).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def source_files(file, but=()):
    """Return the file and all that it imports. An `__init__.py` counts if it is named and holds code."""
    found, waiting = set(), [file]
    while waiting:
        file = waiting.pop()
        if (
            file not in found
            and not any(map(Path(file).is_relative_to, but))
            and (ROOT / file).is_file()
            and len(ast.parse((ROOT / file).read_bytes()).body) > 1
        ):
            found.add(file)
            names = (name.replace(".", "/") for name in direct_imports(file))
            waiting += [name + end for name in names for end in (".py", "/__init__.py")]
    return found
