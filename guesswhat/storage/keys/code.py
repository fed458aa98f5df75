"""Find the code that a job runs, and hash it for the job's key.

A job is one piece of work, and it runs again when its *key* changes. The key covers two kinds of code:

- *Our code* is the job's script in `stages/`, with all that the script imports from the library, directly or
  not. The *manifest*, guesswhat/manifest.json, lists the hash of each such file as we shipped it. While the
  files match the manifest, the key holds no hash of them, but only the script's *results version*, its number
  in versions.py. So an upgrade that changes no result retrains nothing, but a user's edit does retrain.
- *The user's code* is the job's *plug-ins*, which are functions and classes that params.yaml names, with the
  project's modules that they import and the data files that they may read.

Files are named as POSIX paths relative to the project, such as "guesswhat/tempering.py".

`python -m guesswhat.storage.keys.code` rewrites the manifest. Call it through `make manifest`, which first
tests that the seeded results have not changed.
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
# The name of the results version's entry in a key. It is a phrase, because error messages print these names.
RESULTS_VERSION = "the results version"
# The *plumbing* is the code that only schedules jobs and moves their files. It is in no key, so editing it
# retrains nothing, and the search for imports stops at it. None of these modules may therefore compute a
# value that a job uses, unless that value is itself hashed, as the settings are.
PLUMBING = (
    "guesswhat/__init__.py",
    "guesswhat/config/errors.py",
    "guesswhat/config/params.py",
    "guesswhat/config/paths.py",
    "guesswhat/config/schema.py",
    "guesswhat/jobs/",
    "guesswhat/report/terminal.py",
    "guesswhat/storage/formats.py",
    "guesswhat/storage/hashing.py",
    "guesswhat/storage/keys/",
    "guesswhat/storage/locks.py",
    "guesswhat/storage/timing.py",
)
# Every job imports settings.py. If the file were hashed whole, an edit to a setting of RL would even download
# the data again. So a job's key covers only those definitions in the file that the job's code mentions.
_SETTINGS = "guesswhat/config/settings.py"


class Sources:
    """A project's source files. Each is read once, so all the keys from one instance see the same text.

    In its methods, `script` names a module of `stages/`, and `sections` are the sections of params.yaml whose
    plug-ins the job runs.
    """

    def __init__(self, project: Path = Path()) -> None:
        self.project = project
        # Cached versions of three methods. Unlike with `@cache` on the methods, each cache lasts only as long
        # as its instance.
        self._source = cache(self._read_source)
        self._imports = cache(self._find_imports)
        self._library_hashes = cache(self._hash_library)

    def files(self, script: str, sections: Iterable[Pluggable]) -> list[str]:
        """Return every source file and every plug-in's data file that a job depends on."""
        return self._reached_from([f"stages/{script}.py"]) + self._plugin_files(sections)

    def our_code(self, script: str, sections: Iterable[Pluggable]) -> dict[str, Any]:
        """Return the part of a key that stands for the script and the library.

        It holds the results version, and an entry for each file that is not as we shipped it.
        """
        imported_by_plugins = [file for file in self._plugin_files(sections) if _is_ours(file)]
        hashes = self._library_hashes((f"stages/{script}.py", *imported_by_plugins))
        shipped_hashes = {name: _manifest().get(name) for name in hashes}
        # Scoring and exporting are quick, and have no results version. The hash of their shipped code takes
        # its place, so they run again after any upgrade that touches them.
        code: dict[str, Any] = {RESULTS_VERSION: VERSIONS.get(script) or value_hash(shipped_hashes)}
        # Only the edited files get an entry, so that an error message can name them. The entry's value is the
        # hash of all the job's code, not of that file alone. An upgrade may change the other files without
        # raising the results version, and the edited file may use them in a way that the change does affect.
        hash_of_all = value_hash(hashes)
        for name in hashes:  # a file, or a definition in settings.py
            if hashes[name] != shipped_hashes[name]:
                code[name] = hash_of_all
        return code

    def users_code(self, sections: Iterable[Pluggable]) -> dict[str, str]:
        """Return the part of a key that stands for the plug-ins: the hash of each module and data file."""
        hashes = {}
        for file in self._plugin_files(sections):
            if _is_ours(file):
                continue
            hashes[file] = self._code(file).hash if file.endswith(".py") else file_hash(self._path(file))
        return hashes

    def plugins_mention(self, section: Pluggable, name: str) -> bool:
        """Return whether the user's code behind this section's plug-ins has a variable of this name."""
        modules = [file for file in self._plugin_files([section]) if file.endswith(".py")]
        return any(name in self._code(file).names for file in modules if not _is_ours(file))

    # Which files a plug-in depends on

    def _plugin_files(self, sections: Iterable[Pluggable]) -> list[str]:
        """Return the plug-ins' modules, all that those import, and the data files that they may read.

        We cannot know which files a plug-in will open. So every data file in `plugins/` counts, and so does
        every file that one of the plug-in's arguments names.
        """
        sections_with_plugins = [section for section in sections if section.plugins]
        if not sections_with_plugins:
            return []
        modules: list[str] = []
        data_files: list[str] = []
        for section in sections_with_plugins:
            for plugin in section.plugins.values():  # such as "plugins.mine:loss"
                module_name = plugin.partition(":")[0]
                modules += self._files_of_module(Path(), module_name)
            data_files += self._files_named_in(section.arguments)
        for path in files_of(self.project / "plugins"):
            if path.suffix != ".py":
                data_files.append(path.relative_to(self.project).as_posix())
        return sorted(set(self._reached_from(modules) + data_files))

    def _files_named_in(self, argument: Any) -> Iterator[str]:
        """Yield each string in an argument that names a file. The pipeline's own outputs do not count."""
        if isinstance(argument, dict):
            yield from self._files_named_in(list(argument.values()))
        elif isinstance(argument, list):
            for item in argument:
                yield from self._files_named_in(item)
        elif isinstance(argument, str):
            # This uses os.path, because Path's methods raise an error for some strings, such as long prompts.
            name = os.path.expanduser(argument)  # noqa: PTH111
            is_file = os.path.isfile(self.project / name)  # noqa: PTH113
            if is_file and not paths.output_containing(self.project / name, self.project):
                yield name

    # Hashing the library

    def _hash_library(self, start: tuple[str, ...]) -> dict[str, str]:
        """Return the hashes of these files, of all that they import, and of what they use of settings.py."""
        modules = {file: self._code(file) for file in self._reached_from(start) if file != _SETTINGS}
        hashes = {file: code.hash for file, code in modules.items()}
        for name, code in self._settings_used_by(modules.values()).items():
            hashes[f"{_SETTINGS}:{name}"] = code.hash
        return hashes

    def _settings_used_by(self, modules: Iterable[Code]) -> dict[str, Code]:
        """Return the definitions of settings.py that the modules mention, directly or through each other."""
        definitions = read_definitions(self._source(_SETTINGS))
        used: dict[str, Code] = {}
        names: set[str] = set()
        calls: set[str] = set()
        # A definition that is used may mention further ones, so repeat until a round finds nothing new.
        newly_reached = list(modules)
        while newly_reached:
            for code in newly_reached:
                names |= code.names
                calls |= code.calls
            newly_reached = []
            for name, code in definitions.items():
                if name not in used and _is_mentioned(name, names, calls):
                    used[name] = code
                    newly_reached.append(code)
        return used

    # Following imports

    def _reached_from(self, start: Iterable[str]) -> list[str]:
        """Return these files and all that they import, directly or not, except the plumbing."""
        reached = set()
        waiting = list(start)
        while waiting:
            file = waiting.pop()
            if file not in reached and not file.startswith(PLUMBING):
                reached.add(file)
                waiting += self._imports(file)
        return sorted(reached)

    def _find_imports(self, file: str) -> list[str]:
        """Return the project's files that this file imports, also from inside its functions."""
        folder = Path(file).parent
        files: list[str] = []
        for name in self._code(file).imports:
            module = name.lstrip(".")
            dots = len(name) - len(module)
            if dots:  # a relative import: one dot is the file's folder, and each further dot goes one up
                depth = len(folder.parts) - (dots - 1)
                package = Path("/".join(folder.parts[:depth]))
                files += self._files_of_module(package, module)
            else:
                files += self._files_of_module(Path(), module)
                if not _is_ours(file):  # a user's script often puts its own folder on Python's path
                    files += self._files_of_module(folder, module)
        return files

    def _files_of_module(self, folder: Path, module: str) -> Iterator[str]:
        """Yield the project's files that Python runs when it imports the dotted name `module` from `folder`.

        For "a.b" those can be a.py, a/__init__.py, a/b.py and a/b/__init__.py. An installed package such as
        torch has no file in the project, and yields nothing.
        """
        stem = f"{folder.as_posix()}/" if folder.parts else ""
        for part in module.split("."):
            stem += part
            for file in (f"{stem}.py", f"{stem}/__init__.py"):
                if self._source(file):
                    yield file
            stem += "/"

    # Reading one file

    def _code(self, file: str) -> Code:
        """Parse a file. Docstrings count in the user's files, since a plug-in may use one as a prompt."""
        try:
            return read_module(self._source(file), with_docstrings=not _is_ours(file))
        except SyntaxError as error:
            raise GuessWhatError(f"{file}, line {error.lineno}: {error.msg}") from error

    def _read_source(self, file: str) -> bytes:
        """Return the file's text, or b"" if there is no such file."""
        path = self._path(file)
        if not path.is_file():
            return b""
        return path.read_bytes() + b"\n"  # the newline keeps an empty file from looking like a missing one

    def _path(self, file: str) -> Path:
        """Return where a file is on disk.

        A project normally has a symbolic link `guesswhat` to the library. A fresh clone lacks that link, and
        the library's files are then read from the installed package.
        """
        if file.startswith("guesswhat/") and not (self.project / "guesswhat").exists():
            return paths.PACKAGE.parent / file
        return self.project / file


def users_file_hash(file: str, content: bytes) -> str:
    """Return the hash that `Sources.users_code` gives to a file with this name and content."""
    if file.endswith(".py"):
        return read_module(content, with_docstrings=True).hash
    return hashlib.sha256(content).hexdigest()


def manifest_of(checkout: Path) -> dict[str, str]:
    """Hash each file of a checkout that can be part of a key, and each definition in settings.py."""
    hashes: dict[str, str] = {}
    for path in sorted([*checkout.glob("guesswhat/**/*.py"), *checkout.glob("stages/*.py")]):
        file = path.relative_to(checkout).as_posix()
        if file == _SETTINGS:
            for name, code in read_definitions(path.read_bytes()).items():
                hashes[f"{file}:{name}"] = code.hash
        elif not file.startswith(PLUMBING):
            hashes[file] = read_module(path.read_bytes()).hash
    return hashes


@cache
def _manifest() -> dict[str, str]:
    """Return the hashes of the code as we shipped it."""
    return read_json(MANIFEST, "manifest")["hashes"]


def _is_ours(file: str) -> bool:
    """Return whether the file is a module of the library or a stage's script, rather than the user's."""
    return file.startswith(("guesswhat/", "stages/")) and file.endswith(".py")


def _is_mentioned(definition: str, names: set[str], calls: set[str]) -> bool:
    """Return whether code that mentions `names` and calls `calls` may use this definition of settings.py.

    `definition` is a name from `read_definitions`: "function", "CONSTANT", "Class.method" or "Class()".
    """
    if definition.endswith("()"):  # a class's fields and defaults, which matter only to code that calls it
        return definition.removesuffix("()") in calls
    name_without_class = definition.rpartition(".")[2]
    return name_without_class in names


if __name__ == "__main__":
    write_json(MANIFEST, "manifest", {"hashes": manifest_of(paths.PACKAGE.parent)})
