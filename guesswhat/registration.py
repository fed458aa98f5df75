"""Register the game with Gymnasium, whichever of the two packages a program imports first.

Training must run on machines without Gymnasium, so this package does not import it. It waits for the program
to do that.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

ENVIRONMENT_ID = "GuessWhat-v0"


def register_environment() -> None:
    """Register the game now if Gymnasium has been imported, and otherwise as soon as it is."""
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium is None:
        sys.meta_path.insert(0, _GymnasiumFinder())
    elif ENVIRONMENT_ID not in gymnasium.registry:
        gymnasium.register(ENVIRONMENT_ID, "guesswhat:make_env", vector_entry_point="guesswhat:make_env")


class _GymnasiumFinder:
    """Finds Gymnasium as Python would, and adds the registration to the end of its import."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "gymnasium" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                register_environment()

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec
