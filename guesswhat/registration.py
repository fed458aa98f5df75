"""Make `gymnasium.make("GuessWhat-v0")` work, whether a program imports guesswhat or Gymnasium first.

`import guesswhat` calls `register_environment`. Training must run on machines without Gymnasium, so this
module never imports it. Instead it installs an import hook, which registers the game if the program
imports Gymnasium later.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

ENVIRONMENT_ID = "GuessWhat-v0"


def register_environment() -> None:
    """Register the game now if Gymnasium has been imported, and otherwise as soon as it is."""
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium is None:
        # Python asks the finders in `sys.meta_path`, in order, where to find each module that is imported.
        sys.meta_path.insert(0, _GymnasiumFinder())
    elif ENVIRONMENT_ID not in gymnasium.registry:
        gymnasium.register(ENVIRONMENT_ID, "guesswhat:make_env", vector_entry_point="guesswhat:make_env")


class _GymnasiumFinder:
    """An import hook, with the interface of `importlib.abc.MetaPathFinder`.

    It finds Gymnasium as Python normally would, and wraps the loader's `exec_module`, which runs the module's
    code. The wrapper registers the game as soon as that code has run.
    """

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        """Python calls this for every import. Returning None leaves the import to the usual finders."""
        if name != "gymnasium":
            return None
        spec = PathFinder.find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                register_environment()

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec
