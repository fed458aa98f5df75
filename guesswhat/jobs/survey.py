"""Follow the graph of jobs as far as finished results reach, to learn each job's key and state."""

from collections.abc import Iterable

from guesswhat.config.params import Params
from guesswhat.jobs.attempt import Attempt, Hardware, Progress, present_keys
from guesswhat.storage.keys import workspace
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.recipes import plan
from guesswhat.storage.store import OUTPUT


class Survey:
    def __init__(self, params: Params, jobs: Iterable[Job]) -> None:
        self.params = params
        self.store = workspace.project_store()
        self.keys = present_keys()
        self.progress = {job: Progress(job, recipe) for job, recipe in plan(params, jobs).items()}
        self.results: dict[Job, Origin] = {}

    def new_attempt(self, job: Job) -> Attempt:
        """Work out the key of a job whose inputs are all done."""
        params = self.params
        progress = self.progress[job]
        inputs = {each: self.results[each] for each in progress.recipe.inputs}
        digests = {each: origin.output for each, origin in inputs.items()}
        progress.attempt = Attempt(
            job,
            progress.recipe,
            origin=self.keys.origin(job, progress.recipe, digests),
            inputs={each: self.store.result(origin.key) / OUTPUT for each, origin in inputs.items()},
            store=self.store,
            hardware=Hardware(params.device, params.is_large, params.workers, params.features.batch_size),
        )
        return progress.attempt

    def mark_done(self, job: Job, origin: Origin) -> None:
        self.results[job] = origin
        self.progress[job].state = "done"

    def is_ready(self, job: Job) -> bool:
        return all(each in self.results for each in self.progress[job].recipe.inputs)

    def look(self) -> dict[Job, Progress]:
        """Find the state of every job, whichever command has started it. This runs and changes nothing."""
        for job, progress in self.progress.items():
            if not self.is_ready(job):
                continue
            attempt = self.new_attempt(job)
            key = attempt.origin.key
            origin = self._in_workspace(job, key) or self.store.origin(key)
            if origin:
                self.mark_done(job, origin)
            elif self.store.is_locked(key):
                progress.state = "running"
            elif attempt.failure:
                progress.state = "failed"
                progress.failure = attempt.failure
        return self.progress

    def _in_workspace(self, job: Job, key: str) -> Origin | None:
        """Return the record of the workspace's result, if `make` would adopt that for this key."""
        origin = workspace.origin_in_workspace(job)
        if (
            origin
            and origin.key == key
            and job.tracked_output.exists()
            and not self.store.is_rejected(origin)
        ):
            return origin
        return None
