"""Find out which jobs are done, running, failed or waiting. The scheduler, in make.py, starts from this.

A *job* is one piece of work, such as one model for one seed. Its *origin* records what its result is made
from: settings, code, and the hashes of the results that the job reads. The hash of these three is the job's
*key*. So a key is known only once the job's inputs are finished, and a survey can follow the graph of jobs
only as far as the finished results reach.

A finished result lies in two places. The *store*, data/store, keeps every result under its key. The
*workspace* has the present results at the paths that DVC tracks, such as data/runs.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from guesswhat.config.params import Params
from guesswhat.jobs.attempt import Attempt, Hardware, present_key_calculator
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
    # All that is needed to run the job, including its key, whether or not it has been started.
    # It is None until the job's inputs are finished.
    attempt: Attempt | None = None
    failure: str = ""  # why it failed
    slurm_id: str = ""  # its number in Slurm's queue
    waiting_reason: str = ""  # why Slurm has not started it


class Survey:
    """The state of some jobs and of all the jobs that they need. Every job is "waiting" at first."""

    def __init__(self, params: Params, jobs: Iterable[Job]) -> None:
        self.params = params
        self.store = workspace.project_store()
        self.key_calculator = present_key_calculator()  # it sees the project's files as they are now
        # `plan` adds the jobs that these jobs need, and lists each job after its inputs.
        self.progress = {job: JobProgress(job, recipe) for job, recipe in plan(params, jobs).items()}
        self.finished: dict[Job, Origin] = {}  # the origin of each finished job's result

    def find_states(self) -> dict[Job, JobProgress]:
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
            elif attempt.failure:  # this reads the message that an earlier try with this key left on disk
                progress.state = "failed"
                progress.failure = attempt.failure
        return self.progress

    def is_ready(self, job: Job) -> bool:
        """Return whether all of the job's inputs are finished."""
        return all(needed in self.finished for needed in self.progress[job].recipe.inputs)

    def new_attempt(self, job: Job) -> Attempt:
        """Compute the key of a job that is ready, and record and return the `Attempt` that can run it."""
        progress = self.progress[job]
        input_digests = {}
        input_paths = {}
        for needed in progress.recipe.inputs:
            origin = self.finished[needed]
            # A finished job's origin also notes the hash of the files that it wrote, as `output`.
            input_digests[needed] = origin.output
            input_paths[needed] = self.store.result(origin.key) / OUTPUT  # those files, in the store

        hardware = Hardware(
            device=self.params.device,
            has_large_models=self.params.has_large_models,
            workers=self.params.workers,
            pictures_at_once=self.params.features.batch_size,
        )
        progress.attempt = Attempt(
            job=job,
            recipe=progress.recipe,
            origin=self.key_calculator.origin(job, progress.recipe, input_digests),
            inputs=input_paths,
            store=self.store,
            hardware=hardware,
        )
        return progress.attempt

    def mark_done(self, job: Job, origin: Origin) -> None:
        self.finished[job] = origin
        self.progress[job].state = "done"

    def _result_in_workspace(self, job: Job, key: str) -> Origin | None:
        """Return the origin of the job's result in the workspace, if it can be reused for this key.

        The store may lack a result that the workspace has, since `dvc pull` fills only the workspace.
        """
        origin = workspace.origin_in_workspace(job)
        if origin is None or origin.key != key or not job.tracked_output.exists():
            return None
        if self.store.is_rejected(origin):  # `guesswhat run --force` has thrown this result away
            return None
        return origin
