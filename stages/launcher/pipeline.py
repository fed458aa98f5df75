"""All that the launcher asks of DVC: the graph, what is stale, the run cache, and recording a stage.

It uses DVC's own classes in one process. Each command of DVC reads dvc.lock, and each stage rewrites it,
which takes longer than a small run trains once there are hundreds.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo
from dvc.stage import PipelineStage
from dvc.stage.cache import RunCacheNotFoundError

from guesswhat.config.errors import GuessWhatError


class Pipeline:
    """Use it within `locked`. Stages go by DVC's names."""

    def __init__(self) -> None:
        logging.getLogger("dvc").propagate = False  # it prints its own lines
        # The stages call `python`, which must be this one.
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        with _plain_errors():
            self._repo = Repo(_wait_for_lock=True)
        with self.locked():
            graph = self._repo.index.graph
        own = [
            stage
            for stage in graph
            if isinstance(stage, PipelineStage) and Path(stage.path).samefile("dvc.yaml")
        ]
        self._stages = {stage.name: stage for stage in own}
        self.upstream: dict[str, set[str]] = {
            stage.name: {other.name for other in graph[stage] if other in own and not stage.frozen}
            for stage in own
        }
        self._changed: dict[object, bool] = {}
        self._unwritten: set[str] = set()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Between these blocks, other commands of DVC can work in the project."""
        self._changed = {}
        with _plain_errors(), lock_repo(self._repo):
            yield

    def is_stale(self, name: str) -> bool:
        """Give DVC's answer, but look just once at a dependency that many stages share."""
        stage = self._stages[name]
        if name not in self._changed:
            is_always = stage.always_changed or stage.is_callback
            self._changed[name] = not stage.frozen and bool(
                is_always
                or stage.changed_stage()
                or any(map(self._has_changed, stage.deps))
                or stage.changed_outs()
            )
        return self._changed[name]

    def _has_changed(self, dep: Any) -> bool:
        key = dep.fs_path, repr(getattr(dep, "params", None)), repr(dep.hash_info.value)
        if key not in self._changed:
            self._changed[key] = bool(dep.status())
        return self._changed[key]

    def restore(self, name: str) -> bool:
        """Take the stage's outputs from DVC's cache, if it has run like this before."""
        try:
            self._repo.stage_cache.restore(self._stages[name])
        except RunCacheNotFoundError:
            return False
        self.record(name)
        return True

    def remove_outputs(self, name: str) -> None:
        self._stages[name].remove_outs()

    def record(self, name: str) -> None:
        """Put the stage's present outputs into the cache, as the result of its present inputs."""
        self._stages[name].save()
        self._stages[name].commit()
        self._note(name)

    def reproduce(self, name: str) -> None:
        """Run the stage here, as `dvc repro` does."""
        self._stages[name].reproduce()
        self._note(name)

    def _note(self, name: str) -> None:
        self._unwritten.add(name)
        self._changed = {}

    def write_lock(self) -> None:
        """Bring dvc.lock up to date. Until then, what was recorded is in the run cache alone."""
        if stages := [stage for name, stage in self._stages.items() if name in self._unwritten]:
            with self._repo.scm_context(quiet=True):
                stages[0].dvcfile.dump_stages(stages, update_pipeline=False)
            self._unwritten.clear()


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except DvcException as error:
        raise GuessWhatError(f"DVC: {error}") from error
