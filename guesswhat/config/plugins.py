"""Import and call plug-ins.

A *plug-in* is a class or function of the user's, in the project's folder `plugins/`. params.yaml names it as
`plugins.MODULE:NAME`, with its arguments beside the name. One section can name several plug-ins, such as a
schedule and a reward. They share the section's arguments, and each is given those that it accepts.
"""

import copy
import filecmp
import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from guesswhat.config.errors import GuessWhatError

FORM = "plugins.MODULE:NAME"  # how a plug-in is named, for error messages


def is_plugin(name: object) -> bool:
    """Return whether this value of params.yaml has the form of a plug-in's name."""
    return isinstance(name, str) and bool(re.fullmatch(r"plugins(\.\w+)+:\w+", name))


def import_plugin(name: str, project: Path = Path()) -> Any:
    """Return the class or function with this name.

    Importing runs code. So call this only with a name that the user gave, and never with a name read from a
    model's file, which may come from a stranger.
    """
    if not is_plugin(name):
        raise GuessWhatError(f"{name!r} is not allowed; name a plug-in as {FORM}")
    module_name, _, attribute = name.partition(":")
    try:
        module = _import_from(project, module_name)
    except Exception as error:  # it is the user's code, and can fail in any way
        raise GuessWhatError(f"{name} cannot be imported: {_explain(error)}") from error

    # Python caches modules by name. In a notebook that has opened two projects, the import above may thus
    # have returned the other project's module.
    file = project / f"{module_name.replace('.', '/')}.py"
    if file.is_file() and not filecmp.cmp(file, str(module.__file__), shallow=False):
        raise GuessWhatError(
            f"{name}: Python has already imported {module.__file__}, which differs from {file}; restart it"
        )
    plugin = getattr(module, attribute, None)
    if not callable(plugin):
        defined = ", ".join(_names_defined_in(module)) or "nothing"
        raise GuessWhatError(f"{name}: {module_name} has no {attribute}; it defines {defined}")
    return plugin


def accepted_arguments(plugin: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the arguments that the plug-in's signature accepts.

    The values are deep copies, so a plug-in that modifies a list cannot alter the settings that are saved
    with its results.
    """
    parameters = inspect.signature(plugin).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {key: copy.deepcopy(value) for key, value in arguments.items() if key in parameters or takes_any}


def declared_arguments(name: str) -> set[str]:
    """Return the names of the plug-in's parameters."""
    return set(inspect.signature(import_plugin(name)).parameters)


def build(name: str, arguments: Mapping[str, Any], *positional: Any) -> Any:
    """Return an instance of the class `name`. It is given `positional`, and the arguments that it accepts."""
    plugin = import_plugin(name)
    try:
        return plugin(*positional, **accepted_arguments(plugin, arguments))
    except Exception as error:
        raise GuessWhatError(f"{name} cannot be built: {_explain(error)}") from error


def bind_arguments(name: str, arguments: Mapping[str, Any]) -> Callable[..., Any]:
    """Return the function `name`, with the arguments that it accepts already filled in."""
    plugin = import_plugin(name)
    return partial(plugin, **accepted_arguments(plugin, arguments))


def _import_from(project: Path, module_name: str) -> ModuleType:
    """Import a module, with the project's folder on Python's path for that time only."""
    folder = str(project.resolve())
    sys.path.insert(0, folder)
    importlib.invalidate_caches()  # or Python may miss a file that was created after it started
    try:
        return importlib.import_module(module_name)
    finally:
        sys.path.remove(folder)


def _names_defined_in(module: ModuleType) -> list[str]:
    """Return the names of the module's classes and functions, without those that it imports."""
    return [
        name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__
    ]


def _explain(error: Exception) -> str:
    """Return the error as text, with the file and line of the innermost plug-in code in its traceback."""
    text = f"{type(error).__name__}: {error}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "/plugins/" in frame.filename]
    if frames:
        text += f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return text
