"""The user's own code: a class or function in `plugins/`, named as `plugins.MODULE:NAME`."""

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
from typing import Any

from guesswhat.config.errors import GuessWhatError

FORM = "plugins.MODULE:NAME"


def is_plugin(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"plugins(\.\w+)+:\w+", name))


def import_plugin(name: str, project: Path = Path()) -> Any:
    """Import what `name` stands for. Call this only with a name that the user gave."""
    if not is_plugin(name):
        raise GuessWhatError(f"{name!r} is not allowed; name a plug-in as {FORM}")
    module, _, attribute = name.partition(":")
    sys.path.insert(0, str(project.resolve()))  # only `python -m` has the working folder there already
    importlib.invalidate_caches()  # in a notebook, the file may be new
    try:
        found = importlib.import_module(module)
    except Exception as error:  # it is the user's code, and can fail in any way
        raise GuessWhatError(f"{name} cannot be imported: {_explain(error)}") from error
    finally:
        sys.path.remove(str(project.resolve()))
    if (here := project.joinpath(*module.split(".")).with_suffix(".py")).is_file() and not filecmp.cmp(
        here, str(found.__file__), shallow=False
    ):
        raise GuessWhatError(
            f"{name}: Python has already imported {found.__file__}, which differs from {here}; restart it"
        )
    if not callable(getattr(found, attribute, None)):
        own = [key for key, value in vars(found).items() if getattr(value, "__module__", "") == module]
        raise GuessWhatError(f"{name}: {module} has no {attribute}; it defines {', '.join(own) or 'nothing'}")
    return getattr(found, attribute)


def _explain(error: Exception) -> str:
    """Word an error, with the last line of a plug-in that it passed through."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if "/plugins/" in each.filename]
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def accepted(plugin: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that the plug-in takes. An entry's plug-ins share one set.

    They are copies, so a plug-in that changes a list among them cannot alter the settings that are recorded.
    """
    own = inspect.signature(plugin).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in own.values())
    return {key: copy.deepcopy(value) for key, value in arguments.items() if key in own or takes_any}


def build(name: str, arguments: Mapping[str, Any], *first: Any) -> Any:
    """Make an instance of the class `name`. `first` come before its own arguments."""
    plugin = import_plugin(name)
    try:
        return plugin(*first, **accepted(plugin, arguments))
    except Exception as error:
        raise GuessWhatError(f"{name} cannot be built: {_explain(error)}") from error


def bound(name: str, arguments: Mapping[str, Any]) -> Callable[..., Any]:
    """Return the function `name`, with those of the arguments that it takes."""
    plugin = import_plugin(name)
    return partial(plugin, **accepted(plugin, arguments))
