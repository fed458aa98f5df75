"""Find out which jobs are done, running, failed or waiting. `make` and `guesswhat run` both start here.

A *job* is one piece of work, such as one model for one seed. Its result is kept in the *store* under its
*key*, which is the hash of its *origin*: its settings, its code, and the content of the results that it
reads. So a job's key is known only once those inputs are finished, and a survey can follow the graph of jobs
only as far as the finished results reach.

The *workspace* is the project's folder, where results lie at the paths that DVC tracks, such as data/runs.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from guesswhat.config.params import Params
from guesswhat.jobs.attempt import Attempt, Hardware, present_keys
from guesswhat.storage.keys import workspace
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.recipes import Recipe, plan
from guesswhat.storage.store import OUTPUT


@dataclass
class JobProgress:
    """Where one job stands."""

    job: Job
    recipe: Recipe  # its settings, and the jobs whose results it reads
    state: Literal["done", "running", "failed", "waiting"] = "waiting"
    # All that is needed to run the job, including its key. It is None until the job's inputs are finished.
    attempt: Attempt | None = None
    failure: str = ""  # why it failed
    slurm_id: str = ""  # its number in Slurm's queue
    waiting_reason: str = ""  # why Slurm has not started it


class Survey:
    """The state of some jobs and of all the jobs that they need. Every job is "waiting" at first."""

    def __init__(self, params: Params, jobs: Iterable[Job]) -> None:
        self.params = params
        self.store = workspace.project_store()
        self.keys = present_keys()  # computes a job's origin from the project's files as they are now
        # `plan` adds the jobs that these jobs need, and lists each job after its inputs.
        self.progress = {job: JobProgress(job, recipe) for job, recipe in plan(params, jobs).items()}
        self.results: dict[Job, Origin] = {}  # the origin of each finished job's result

    def look(self) -> dict[Job, JobProgress]:
        """Find and return the state of every job, even if another command is running it. No job is run."""
        # Each job comes after its inputs, so one pass is enough.
        for job, progress in self.progress.items():
            if not self.is_ready(job):
                continue
            attempt = self.new_attempt(job)
            key = attempt.origin.key
            origin = self._result_in_workspace(job, key) or self.store.origin(key)
            if origin:
                self.mark_done(job, origin)
            elif self.store.is_locked(key):  # a process holds this lock while it works on the job
                progress.state = "running"
            elif attempt.failure:
                progress.state = "failed"
                progress.failure = attempt.failure
        return self.progress

    def is_ready(self, job: Job) -> bool:
        """Return whether all of the job's inputs are finished."""
        return all(needed in self.results for needed in self.progress[job].recipe.inputs)

    def new_attempt(self, job: Job) -> Attempt:
        """Compute the key of a job that is ready, and return the `Attempt` with which it can be run."""
        progress = self.progress[job]
        input_digests = {}
        input_paths = {}
        for needed in progress.recipe.inputs:
            result = self.results[needed]
            input_digests[needed] = result.output  # the hash of that result's files
            input_paths[needed] = self.store.result(result.key) / OUTPUT

        hardware = Hardware(
            device=self.params.device,
            is_large=self.params.is_large,
            workers=self.params.workers,
            pictures_at_once=self.params.features.batch_size,
        )
        progress.attempt = Attempt(
            job=job,
            recipe=progress.recipe,
            origin=self.keys.origin(job, progress.recipe, input_digests),
            inputs=input_paths,
            store=self.store,
            hardware=hardware,
        )
        return progress.attempt

    def mark_done(self, job: Job, origin: Origin) -> None:
        self.results[job] = origin
        self.progress[job].state = "done"

    def _result_in_workspace(self, job: Job, key: str) -> Origin | None:
        """Return the origin of the job's result in the workspace, if `make` would reuse it for this key.

        The store may lack a result that the workspace has, since `dvc pull` fills only the workspace.
        """
        origin = workspace.origin_in_workspace(job)
        if origin is None or origin.key != key or not job.tracked_output.exists():
            return None
        if self.store.is_rejected(origin):  # `guesswhat run --force` has thrown this result away
            return None
        return origin
