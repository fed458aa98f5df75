"""Find the code that a job runs, in the library and in the user's project, and hash it for the job's key.

`python -m guesswhat.storage.keys.code` rewrites the manifest of shipped code. Call it through
`make manifest`, which first tests that the seeded results have not changed.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import Pluggable
from guesswhat.storage.formats import read_json, write_json
from guesswhat.storage.hashing import file_hash, files_of, value_hash
from guesswhat.storage.keys.syntax import Code, read_definitions, read_module
from guesswhat.versions import VERSIONS

MANIFEST = paths.PACKAGE / "manifest.json"
RESULTS_VERSION = "the results version"
# These modules are in no key. None of them may compute a value that a job uses, unless that value is hashed,
# as the resolved settings are.
PLUMBING = (
    "guesswhat/__init__.py",
    "guesswhat/jobs/",
    "guesswhat/storage/keys/",
    *(f"guesswhat/config/{name}.py" for name in ("errors", "params", "paths", "schema")),
    "guesswhat/report/terminal.py",
    *(f"guesswhat/storage/{name}.py" for name in ("formats", "hashing", "locks", "timing")),
)
# Every job imports this module, so only the definitions that a job mentions count as its code.
_SETTINGS = "guesswhat/config/settings.py"


class Sources:
    """A project's source files. Each is read once, so all the keys from one instance see the same text."""

    def __init__(self, project: Path = Path()) -> None:
        self.project = project
        self._source = cache(self._read_source)
        self._imports = cache(self._find_imports)
        self._library_hashes = cache(self._hash_library)

    def path(self, file: str) -> Path:
        """Return where a file is. A fresh clone of a project has no link to the library yet."""
        if file.startswith("guesswhat/") and not (self.project / "guesswhat").exists():
            return paths.PACKAGE.parent / file
        return self.project / file

    def files(self, script: str, sections: Iterable[Pluggable]) -> list[str]:
        """Return every file that a job of this script depends on, if it uses these sections' plug-ins."""
        return [*self._reached_from([f"stages/{script}.py"]), *self._plugin_files(sections)]

    def our_code(self, script: str, sections: Iterable[Pluggable]) -> dict[str, Any]:
        """Return the part of a key that stands for the script and the library.

        Code as we shipped it counts as its results version, so an upgrade that changes no result retrains
        nothing. A script without a results version takes little time, and counts as its hash.
        """
        from_plugins = filter(_is_ours, self._plugin_files(sections))
        hashes = self._library_hashes((f"stages/{script}.py", *from_plugins))
        shipped = {name: _shipped().get(name) for name in hashes}
        version = VERSIONS.get(script) or value_hash(shipped)
        # Only the edited files are listed, so that a message can name them. Each gets the hash of all the
        # code, because a results version makes no promise about code that an edit calls in a new way.
        edited = [name for name in hashes if hashes[name] != shipped[name]]
        return {RESULTS_VERSION: version} | dict.fromkeys(edited, value_hash(hashes))

    def users_code(self, sections: Iterable[Pluggable]) -> dict[str, str]:
        """Return the hash of each module and data file of these sections' plug-ins."""
        files = [file for file in self._plugin_files(sections) if not _is_ours(file)]
        return {
            file: self._code(file).hash if file.endswith(".py") else file_hash(self.path(file))
            for file in files
        }

    def _plugin_files(self, sections: Iterable[Pluggable]) -> list[str]:
        """Return the plug-ins' modules, all that those import, and their data files."""
        sections = [section for section in sections if section.plugins]
        if not sections:
            return []
        modules = [name.partition(":")[0] for section in sections for name in section.plugins.values()]
        start = [file for module in modules for file in self._files_of_module(Path(), module)]
        beside = [file for file in files_of(self.project / "plugins") if file.suffix != ".py"]
        data_files = [file.relative_to(self.project).as_posix() for file in beside]
        named = [file for section in sections for file in self._files_named_in(section.arguments)]
        return sorted({*self._reached_from(start), *data_files, *named})

    def _files_named_in(self, argument: Any) -> Iterator[str]:
        """Yield each text that names a file, at any depth. The pipeline's own outputs do not count."""
        if isinstance(argument, dict | list):
            for item in argument.values() if isinstance(argument, dict) else argument:
                yield from self._files_named_in(item)
        elif isinstance(argument, str):
            name = os.path.expanduser(argument)  # noqa: PTH111 - Path raises an error for some texts
            is_file = os.path.isfile(self.project / name)  # noqa: PTH113 - and so it does here
            if is_file and not paths.output_around(self.project / name, self.project):
                yield name

    def _hash_library(self, start: tuple[str, ...]) -> dict[str, str]:
        modules = {file: self._code(file) for file in self._reached_from(start) if file != _SETTINGS}
        names = {name for code in modules.values() for name in code.names}
        calls = {name for code in modules.values() for name in code.calls}
        # Add the definitions of settings.py that this code mentions, then those that they mention, and so on.
        unused = dict(read_definitions(self._source(_SETTINGS)))
        while used := [name for name in unused if _is_mentioned(name, names, calls)]:
            for name in used:
                code = unused.pop(name)
                modules[f"{_SETTINGS}:{name}"] = code
                names |= code.names
                calls |= code.calls
        return {name: code.hash for name, code in modules.items()}

    def _reached_from(self, start: Iterable[str]) -> list[str]:
        """Return these files and all that they import, directly or not, except the plumbing."""
        found = set()
        waiting = list(start)
        while waiting:
            file = waiting.pop()
            if file not in found and not file.startswith(PLUMBING):
                found.add(file)
                waiting += self._imports(file)
        return sorted(found)

    def _find_imports(self, file: str) -> list[str]:
        folder = Path(file).parent
        files: list[str] = []
        for name in self._code(file).imports:
            module = name.lstrip(".")
            level = len(name) - len(module)
            if level:
                files += self._files_of_module(Path(*folder.parts[: len(folder.parts) - level + 1]), module)
            else:
                files += self._files_of_module(Path(), module)
            if not level and not _is_ours(file):  # a script often puts its own folder on Python's path
                files += self._files_of_module(folder, module)
        return files

    def _files_of_module(self, folder: Path, module: str) -> Iterator[str]:
        """Yield the files in the project that importing this module runs, its packages' included."""
        stem = folder.as_posix() + "/" if folder.parts else ""
        for part in module.split("."):
            stem += part
            yield from filter(self._source, (f"{stem}.py", f"{stem}/__init__.py"))
            stem += "/"

    def _read_source(self, file: str) -> bytes:
        """Return the file's text, or b"" if there is no such file. An empty file gives one line end."""
        path = self.path(file)
        return path.read_bytes() + b"\n" if path.is_file() else b""

    def _code(self, file: str) -> Code:
        try:  # a plug-in may use a docstring, for example as a prompt
            return read_module(self._source(file), with_docstrings=not _is_ours(file))
        except SyntaxError as error:
            raise GuessWhatError(f"{file}, line {error.lineno}: {error.msg}") from error


def users_file_hash(file: str, content: bytes) -> str:
    """Return what `Sources.users_code` gives for a file with this content."""
    if file.endswith(".py"):
        return read_module(content, with_docstrings=True).hash
    return hashlib.sha256(content).hexdigest()


def _is_ours(file: str) -> bool:
    return file.startswith(("guesswhat/", "stages/")) and file.endswith(".py")


def _is_mentioned(definition: str, names: set[str], calls: set[str]) -> bool:
    """The defaults of a class matter only to code that makes an instance of it."""
    if definition.endswith("()"):
        return definition.removesuffix("()") in calls
    return definition.rpartition(".")[2] in names


@cache
def _shipped() -> dict[str, str]:
    return read_json(MANIFEST, "manifest")["hashes"]


def manifest_of(checkout: Path) -> dict[str, str]:
    """Return the hash of all the code in a checkout that can be part of a key."""
    hashes: dict[str, str] = {}
    for path in sorted((*checkout.glob("guesswhat/**/*.py"), *checkout.glob("stages/*.py"))):
        file = path.relative_to(checkout).as_posix()
        if file == _SETTINGS:
            definitions = read_definitions(path.read_bytes())
            hashes |= {f"{file}:{name}": code.hash for name, code in definitions.items()}
        elif not file.startswith(PLUMBING):
            hashes[file] = read_module(path.read_bytes()).hash
    return hashes


if __name__ == "__main__":
    write_json(MANIFEST, "manifest", {"hashes": manifest_of(paths.PACKAGE.parent)})
