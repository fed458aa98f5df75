"""Which of the project's files a module imports, directly or not."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent

# These check, route or store values but decide no result, so dvc.yaml leaves them out of the later stages.
PLUMBING = {
    "guesswhat/analysis/entropy.py",
    "guesswhat/checkpoints.py",
    "guesswhat/countdown.py",
    "guesswhat/device.py",
    "guesswhat/errors.py",
    "guesswhat/formats.py",
    "guesswhat/settings.py",
    "guesswhat/tensorfile.py",
    "guesswhat/timing.py",
    "stages/params.py",
    "stages/paths.py",
    "stages/progress.py",
    "stages/refetch.py",
    "stages/resuming.py",
    "stages/wiring.py",
}


def direct_imports(file):
    names = set()
    for node in ast.walk(ast.parse((ROOT / file).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def source_files(file, skip=frozenset()):
    found, waiting = set(), [file]
    while waiting:
        file = waiting.pop()
        if file not in found and file not in skip and (ROOT / file).is_file():
            found.add(file)
            waiting += [name.replace(".", "/") + ".py" for name in direct_imports(file)]
    return found
