"""Run one job: call the `work` function of its script in stages/, check its key, and store its result.

A *job* is one piece of work, such as one model for one seed. Its *recipe* lists its settings and the jobs
whose results it reads. Its *origin* records those settings, the content of those inputs, and the code that it
runs. The hash of the origin is the job's *key*, and the *store* keeps each finished result under its key.

An `Attempt` is one execution of a job. It is the only argument of `work`, and tells `work` its settings,
where its inputs are, and where to write. `work_on` runs attempts in the present process, which may be the
user's command itself (make.py), a worker on this machine (local.py) or a job on a cluster (slurm.py).
"""

import importlib
import logging
import shutil
import traceback
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.jobs.processes import hide_gpus
from guesswhat.storage.formats import reporting_full_disk, write_text
from guesswhat.storage.hashing import digest, file_hash, file_state
from guesswhat.storage.keys.current import KeyCalculator
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.recipes import Recipe, UsersFiles
from guesswhat.storage.store import INPUTS, OUTPUT, TIMING, Store
from guesswhat.storage.timing import timed

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


class Hardware(NamedTuple):
    """The settings that describe the machine. No key includes them, so a change retrains nothing."""

    device: str  # "auto", "cpu", "cuda", or a GPU such as "cuda:2"
    has_large_models: bool  # whether the models would take days on a CPU
    workers: int  # processes that read pictures
    pictures_at_once: int  # the batch size for computing image features


class _FileState(NamedTuple):
    """A file at one moment. Both fields are empty if the file does not exist."""

    last_write: tuple[int, ...]  # from `stat`; it changes even with a write that restores the old content
    content_hash: str


@dataclass
class Attempt:
    """One execution of a job whose inputs are all finished, and whose key is therefore known."""

    job: Job
    recipe: Recipe
    origin: Origin
    inputs: dict[Job, Path]  # where the store keeps the result of each job that this job reads
    store: Store
    hardware: Hardware
    is_alone: bool = True  # false if other jobs share the process; their steps then count in this job's time
    _watched_files: dict[str, _FileState] = field(default_factory=dict)  # see `check_files`

    @property
    def settings(self) -> dict[str, Any]:
        return self.recipe.settings

    @property
    def plugins(self) -> list[str]:
        """The names of the plug-ins (the user's own classes and functions) that the job may import."""
        return [name for section in self.recipe.pluggable for name in section.plugins.values()]

    @property
    def folder(self) -> Path:
        """The folder for unfinished work. It is named after the key, so its checkpoints fit the settings."""
        return self.store.work(self.origin.key)

    @property
    def project(self) -> Path:
        """A folder that is laid out like a project, and holds the job's inputs and nothing else."""
        return self.folder / INPUTS

    @property
    def output(self) -> Path:
        """The file or folder that the job must write."""
        return self.folder / "result" / OUTPUT

    @property
    def timing(self) -> Path:
        """The file that records how long the job took."""
        return self.folder / "result" / TIMING

    @property
    def failure_file(self) -> Path:
        """The file in which a failed job leaves its error message for the scheduler's process to read."""
        return self.folder / "failure.txt"

    @property
    def failure(self) -> str | None:
        """Why the last attempt at this job failed, or None. A process that was killed leaves no reason."""
        try:
            return self.failure_file.read_text(encoding="utf-8")
        except FileNotFoundError:
            return None

    @property
    def is_finished(self) -> bool:
        return self.store.result(self.origin.key).exists()

    def device(self) -> "torch.device":
        from guesswhat.device import pick_device  # torch takes seconds to import

        return pick_device(self.hardware.device, self.hardware.has_large_models)

    def steps(self) -> Iterator[None]:
        """Do the job and store its result, unless another process has done so.

        A script's `work` is either a plain function, or a generator that yields after each training step.
        This generator yields whenever `work` does, so that several jobs can take turns on one GPU.
        """
        key = self.origin.key
        if self.store.is_locked(key):
            log.info("%s: another process is at work on it; waiting for that one", self.job.name)
        # `reporting_full_disk` turns a full disk into a plain error message.
        with self.store.lock(key), reporting_full_disk(self.folder):
            if self.is_finished:  # the process that held the lock has stored the result
                return
            self._prepare_folder()

            # The job may have waited for hours since its key was computed, so check the key again. The order
            # matters: note the files' states, check the key, and only then import the code. An edit before
            # the first step then shows in the key, and any later edit shows in `check_files`.
            files = present_key_calculator().sources.files(self.job.script, self.recipe.pluggable)
            self._watched_files = {file: _state_of(file) for file in files}
            self._check_key()
            work = importlib.import_module(f"stages.{self.job.script}").work

            # A job that is short or needs the network (`in_main_process`) is timed here. Any other job times
            # itself inside `work`, so that importing torch and loading its inputs do not count.
            timer = timed(self.timing) if self.recipe.in_main_process else nullcontext()
            with timer:
                training_steps = work(self)
                if training_steps:
                    yield from training_steps

            # A result must never be stored under a key that does not describe how it was made.
            self.check_files()
            self._check_key()
            origin = replace(self.origin, output=digest(self.output))
            self.store.add(origin, self.output, self.timing, self.job.holds_origin)
            self.store.discard(self.folder)

    def check_files(self) -> None:
        """Raise an error if the job's code or data was edited while it ran. An edited comment is allowed.

        This is called before a checkpoint or the result is saved, so that neither comes from edited files.
        """
        before = self._watched_files
        now = {file: _state_of(file) for file in before}
        written = [file for file in now if now[file] != before[file]]

        # The key cannot show an edit that has been undone, yet the job may have read the edited version.
        restored = [file for file in written if now[file].content_hash == before[file].content_hash]
        self._fail_if_changed(restored)

        # Any other edit matters only if it changes the key, which an edited comment does not. The user's
        # games and pictures are not watched, so a job that reads them has its key checked every time.
        if written or self.recipe.users_files:
            self._check_key()

        # Python has imported the modules by now, so later edits to them cannot affect this job. From here
        # on, watch only the data files.
        self._watched_files = {file: state for file, state in now.items() if not file.endswith(".py")}

    def record_failure(self, reason: str) -> None:
        """Write the reason to `failure_file`. If that fails too, as on a full disk, raise no error."""
        with suppress(GuessWhatError):
            write_text(self.failure_file, reason)

    def _prepare_folder(self) -> None:
        """Clear what an earlier attempt left, except its checkpoints, and link the inputs into `project`."""
        self.failure_file.unlink(missing_ok=True)
        for folder in (self.project, self.output.parent):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        for job, stored in self.inputs.items():
            link = self.project / job.output
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(stored.absolute())

    def _check_key(self) -> None:
        """Raise an error if the files as they are now would give the job another key."""
        digests = {job: digest(stored) for job, stored in self.inputs.items()}
        present_origin = present_key_calculator().origin(self.job, self.recipe, digests)
        self._fail_if_changed(self.origin.differences(present_origin))

    def _fail_if_changed(self, changed: list[str]) -> None:
        if changed:
            raise GuessWhatError(f"{self.job.name}: {', '.join(changed)} changed meanwhile; run it again")


def work_on(attempts: Sequence[Attempt], needs_gpu: bool = False) -> None:
    """Do these jobs in this process. If there are several, they take turns, a training step at a time.

    A job that fails raises no error here: it leaves its reason in `Attempt.failure`, and the others go on.
    `needs_gpu` says that the jobs were given a GPU, so they must fail rather than fall back to the CPU.
    """
    log_to_terminal()
    for attempt in attempts:
        attempt.is_alone = len(attempts) == 1
        # `hide_gpus` sets an environment variable. An `in_main_process` job runs in the scheduler's own
        # process, so it must not set that variable, which every process that is started later would inherit.
        if attempt.hardware.device == "cpu" and not attempt.recipe.in_main_process:
            hide_gpus()
        if needs_gpu and attempt.hardware.device == "auto":
            attempt.hardware = attempt.hardware._replace(device="cuda")

    runs = [_steps_recording_failure(attempt) for attempt in attempts]
    if len(attempts) > 1:
        from guesswhat.jobs.interleave import interleave  # it imports torch

        try:
            device = attempts[0].device()
        except GuessWhatError:
            pass  # run the jobs one by one below, so that each meets this error and records it
        else:
            interleave(runs, len(attempts), device)
            return
    for run in runs:
        for _ in run:  # exhausting the generator does the job
            pass


def log_to_terminal() -> None:
    """Print the library's log messages, such as the line after each epoch, as plain lines."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guesswhat").setLevel(logging.INFO)


def present_key_calculator() -> KeyCalculator:
    """Return an object that computes keys from the working folder as it is now, the user's data included."""
    return KeyCalculator(Path(), _hash_users_files)


def _steps_recording_failure(attempt: Attempt) -> Iterator[None]:
    """Yield the attempt's steps. If it raises an error, record that as its failure, and stop."""
    try:
        yield from attempt.steps()
    except GuessWhatError as error:  # its message is written for the user, who needs no traceback
        attempt.record_failure(str(error))
    except Exception as error:  # a plug-in can fail in any way, and the other jobs must go on
        traceback.print_exc()
        attempt.record_failure(f"{type(error).__name__}: {error}")


def _state_of(file: str) -> _FileState:
    path = Path(file)
    if not path.exists():
        return _FileState(last_write=(), content_hash="")
    return _FileState(last_write=file_state(path), content_hash=file_hash(path))


def _hash_users_files(files: UsersFiles) -> str:
    """Return the hash of the user's own weights, pictures, games or dialogues, to which a setting points."""
    from guesswhat.data.sources.coco_export import Export  # these two imports are slow
    from guesswhat.data.sources.fingerprints import Fingerprints

    # A queued DVC experiment runs in a copy that lacks these files, so read them from the project.
    path = paths.path_in_users_project(files.path)
    # `Fingerprints` caches the hashes on disk, so that unchanged files are not read again.
    with Fingerprints(paths.path_in_users_project(paths.HASHES)) as fingerprints:
        if files.what in ("weights", "dialogues"):
            return fingerprints.of_file(path)
        # An *export* is a folder of pictures with their annotations in COCO's format.
        if files.what == "pictures":
            folder = Export.find(path).folder if files.is_export else path
            return fingerprints.of_pictures(folder)
        if files.is_export:
            return fingerprints.of_export(Export.find(path))
        return fingerprints.of_games(path)
