"""Move results between the store and the workspace, and check the workspace's results before they are read.

The *store*, data/store, keeps every finished result under its *key*, which is the hash of its *origin*: the
record of all that it was made from. The *workspace* is the set of ordinary paths, such as
data/runs/dynamic/0, which DVC tracks and users read. Both hold hard links to the same files.

`place` links a result from the store into the workspace, and `adopt` links it the other way. `KeyChecker`
serves the code that loads results. A *job* (job.py) is the piece of work that makes one result. A *digest* is
the hash of a result's own files, and an origin records it as `origin.output`.
"""

import logging
from dataclasses import replace
from pathlib import Path

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.storage.hashing import ORIGIN, digest
from guesswhat.storage.keys.code import RESULTS_VERSION
from guesswhat.storage.keys.current import KeyCalculator, input_name
from guesswhat.storage.keys.job import Job, all_jobs, jobs_in_workspace
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.recipes import Recipe, plan
from guesswhat.storage.results import PLAYED
from guesswhat.storage.store import OUTPUT, TIMING, Store, mirror

log = logging.getLogger(__name__)


def project_store() -> Store:
    """Return the project's store. A DVC experiment that runs in a copy gets the original project's store."""
    return Store(paths.path_in_users_project(paths.STORE))


def place(job: Job, result: Path) -> None:
    """Link a job's result into the workspace. `result` is its folder in the store."""
    mirror(result / OUTPUT, job.tracked_output)
    if job.output != job.tracked_output:  # a pretrained model lies in both data/pretrained and data/models
        mirror(result / OUTPUT, job.output)
    if job.is_scoring:
        mirror(result / OUTPUT / PLAYED, job.played)
    if not job.holds_origin:  # the origin is not inside the output, so it goes to data/origins
        mirror(result / ORIGIN, job.origin_file(job.output))
    mirror(result / TIMING, job.timing)


def origin_in_workspace(job: Job) -> Origin | None:
    """Return the origin of the workspace's result of this job, or None if it is missing or unreadable."""
    try:
        return Origin.load(job.origin_file(job.tracked_output))
    except GuessWhatError:
        return None


def adopt(job: Job, store: Store) -> None:
    """Link the workspace's result of this job into the store, under the key that the result records.

    The store may lack the result, if `dvc pull` or DVC's cache brought it. The store may also hold a slightly
    different result under the same key, because two machines round differently. The workspace's result then
    replaces the stored one, because the report and the later jobs were made from it.
    """
    origin = origin_in_workspace(job)
    if origin is None or store.is_rejected(origin):  # rejected: thrown away by `guesswhat run --force`
        return
    stored_origin = store.origin(origin.key)
    if stored_origin and stored_origin.output == origin.output:
        return  # the store has these very files already
    is_whole = job.timing.exists() and digest(job.tracked_output) == origin.output
    if is_whole:
        store.discard(store.result(origin.key))
        store.add(origin, job.tracked_output, job.timing, job.holds_origin)


def adopt_all(params: Params) -> None:
    """Adopt every result in the workspace.

    A *leftover* is a result that params.yaml no longer asks for, such as a run under a method's old name. It
    can have the same key as a wanted result. The wanted results are adopted last, so that they are kept.
    """
    store = project_store()
    planned = set(all_jobs(params))
    present = list(jobs_in_workspace())
    leftovers = [job for job in present if job not in planned]
    wanted = [job for job in present if job in planned]
    for job in leftovers + wanted:
        adopt(job, store)


class KeyChecker:
    """Checks that a project's results have the keys that its present settings and code give.

    The user's raw files are not read, since they may be huge or on another machine. The prepared games and
    the image features, which were made from those files, are checked instead.
    """

    def __init__(self, folder: Path, params: Params) -> None:
        self.folder = folder
        self.params = params
        self._keys = KeyCalculator(folder, fingerprint=None)
        # The digest of each result that has passed the check. It is None for a result without an origin.
        self._digests: dict[Job, str | None] = {}
        self._warnings_given: set[str] = set()

    def check(self, job: Job) -> None:
        """Raise an error if this job's result, or any result that it was made from, has another key."""
        if job in self._digests or self._saved_origin(job) is None:
            return
        for planned_job, recipe in plan(self.params, [job]).items():  # each job comes after its inputs
            if planned_job not in self._digests:
                self._digests[planned_job] = self._checked_digest(planned_job, recipe)

    def _saved_origin(self, job: Job) -> Origin | None:
        """Return the origin that was saved with the job's result. Warn if the result has none."""
        origin = Origin.load(self.folder / job.origin_file(job.output))
        if origin is None and (self.folder / job.output).exists():
            self._warn_once("have no keys, so they cannot be checked against params.yaml")
        return origin

    def _checked_digest(self, job: Job, recipe: Recipe) -> str | None:
        """Check one result, whose inputs have passed, and return its digest if it records one."""
        saved = self._saved_origin(job)
        if saved is None:
            return None
        differences = saved.differences(self._expected_origin(job, recipe, saved))
        # The results version (versions.py) changes with some upgrades. That only draws a warning, because
        # what one release has stored must open in every later release.
        if RESULTS_VERSION in differences:
            differences.remove(RESULTS_VERSION)
            self._warn_once("come from another release of guesswhat")
        output = self.folder / job.output
        if output.exists() and digest(output) != saved.output:
            differences.append("its own files")
        if differences:
            raise GuessWhatError(
                f"{output}: was not made from the present settings, code and inputs. It differs in "
                f"{', '.join(differences)}. Undo that change, or bring it up to date with `guesswhat run`"
            )
        return saved.output

    def _expected_origin(self, job: Job, recipe: Recipe, saved: Origin) -> Origin:
        """Return the origin that the job would have now.

        Two things cannot be checked, and are taken from the `saved` origin: the user's raw files, and any
        input that has no origin of its own.
        """
        digests = {}
        for input_job in recipe.inputs:
            saved_digest = saved.inputs.get(input_name(input_job), "")
            digests[input_job] = self._digests[input_job] or saved_digest
        return replace(self._keys.origin(job, recipe, digests), data=saved.data)

    def _warn_once(self, problem: str) -> None:
        """Warn that some results have this problem, unless that has been said already."""
        if problem in self._warnings_given:
            return
        self._warnings_given.add(problem)
        log.warning(
            "%s: some results %s. `guesswhat update` and then `guesswhat run` bring them up to date",
            self.folder.absolute(),
            problem,
        )
