"""The results at their documented paths: place them there, take them into the store, and check them."""

import logging
from dataclasses import replace
from pathlib import Path

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.storage.hashing import ORIGIN, digest
from guesswhat.storage.keys.code import RESULTS_VERSION
from guesswhat.storage.keys.current import Keys, input_name
from guesswhat.storage.keys.job import Job, all_jobs, jobs_in_workspace
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.recipes import Recipe, plan
from guesswhat.storage.results import PLAYED
from guesswhat.storage.store import OUTPUT, TIMING, Store, mirror

log = logging.getLogger(__name__)


def project_store() -> Store:
    """Return the user's own project's store, also to an experiment that runs in a copy."""
    return Store(paths.at_home(paths.STORE))


def place(job: Job, result: Path) -> None:
    """Link a result from its folder in the store into the workspace."""
    for output in {job.tracked_output, job.output}:
        mirror(result / OUTPUT, output)
    if job.is_scoring:
        mirror(result / OUTPUT / PLAYED, job.played)
    if not job.holds_origin:
        mirror(result / ORIGIN, job.origin_of(job.output))
    mirror(result / TIMING, job.timing)


def origin_in_workspace(job: Job) -> Origin | None:
    try:
        return Origin.load(job.origin_of(job.tracked_output))
    except GuessWhatError:
        return None


def adopt(job: Job, store: Store) -> None:
    """Link the workspace's result of this job into the store, under the key that it records.

    DVC may have brought it, by `dvc pull` or from its cache. It replaces a result with the same key and other
    bytes, as another processor gives, because the report and the later jobs were made from the workspace's.
    """
    origin = origin_in_workspace(job)
    if origin is None or store.is_rejected(origin):
        return
    stored = store.origin(origin.key)
    if stored and stored.output == origin.output:
        return
    if job.timing.exists() and digest(job.tracked_output) == origin.output:
        store.discard(store.result(origin.key))
        store.add(origin, job.tracked_output, job.timing, job.holds_origin)


def adopt_all(params: Params) -> None:
    """Adopt every result here. Those that params.yaml asks for come last, so they win over any leftovers."""
    store = project_store()
    planned = set(all_jobs(params))
    for job in sorted(jobs_in_workspace(), key=lambda job: job in planned):
        adopt(job, store)


class KeyChecker:
    """Tells whether a project's results have the keys that its present settings and code give.

    The user's raw files are not read, since they may be huge or on another machine. The prepared games and
    the image features stand for them.
    """

    def __init__(self, folder: Path, params: Params) -> None:
        self.folder = folder
        self.params = params
        self._keys = Keys(folder, fingerprint=None)
        self._digests: dict[Job, str | None] = {}  # of the results that have passed; None if not recorded
        self._warnings: set[str] = set()

    def check(self, job: Job) -> None:
        """Raise an error if this job's result, or one that it was made from, has another key."""
        if job not in self._digests and self._recorded_origin(job):
            for each, recipe in plan(self.params, [job]).items():
                if each not in self._digests:
                    self._digests[each] = self._checked_digest(each, recipe)

    def _recorded_origin(self, job: Job) -> Origin | None:
        origin = Origin.load(self.folder / job.origin_of(job.output))
        if origin is None and (self.folder / job.output).exists():
            self._warn("have no keys, so they cannot be checked against params.yaml")
        return origin

    def _checked_digest(self, job: Job, recipe: Recipe) -> str | None:
        found = self._recorded_origin(job)
        if found is None:
            return None
        # An input without a record cannot be checked, so it is taken to be the one that was read.
        digests = {
            each: self._digests[each] or found.inputs.get(input_name(each), "") for each in recipe.inputs
        }
        expected = replace(self._keys.origin(job, recipe, digests), data=found.data)
        differences = found.differences(expected)
        if RESULTS_VERSION in differences:
            differences.remove(RESULTS_VERSION)  # what a release has stored opens in every later one
            self._warn("come from another release of guesswhat")
        output = self.folder / job.output
        if output.exists() and digest(output) != found.output:
            differences.append("its own files")
        if differences:
            raise GuessWhatError(
                f"{output}: was not made from the present settings, code and inputs. It differs in "
                f"{', '.join(differences)}. Undo that change, or bring it up to date with `guesswhat run`"
            )
        return found.output

    def _warn(self, what: str) -> None:
        if what not in self._warnings:
            self._warnings.add(what)
            advice = "`guesswhat update` and then `guesswhat run` bring them up to date"
            log.warning("%s: some results %s. %s", self.folder.absolute(), what, advice)
