"""One attempt at a job: all that its `work` function is handed, and the checks around that function."""

import importlib
import logging
import shutil
import traceback
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.jobs.processes import hide_gpus
from guesswhat.storage.formats import write_text, writing
from guesswhat.storage.hashing import digest, file_hash, stamp_of
from guesswhat.storage.keys.current import Keys
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.recipes import Recipe, UsersFiles
from guesswhat.storage.store import INPUTS, OUTPUT, TIMING, Store
from guesswhat.storage.timing import timed

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guesswhat").setLevel(logging.INFO)


class Hardware(NamedTuple):
    """The settings that describe the machine. They are in no key."""

    device: str
    is_large: bool  # whether the models would take days on a CPU
    workers: int
    pictures_at_once: int


class _FileState(NamedTuple):
    stamp: tuple[int, ...]  # it changes with every write
    content: str


def _state_of(file: str) -> _FileState:
    path = Path(file)
    return _FileState(stamp_of(path), file_hash(path)) if path.exists() else _FileState((), "")


@dataclass
class Attempt:
    job: Job
    recipe: Recipe
    origin: Origin
    inputs: dict[Job, Path]  # the output of each input, in the store
    store: Store
    hardware: Hardware
    is_alone: bool = True  # false if its time includes the steps of other jobs
    _watched: dict[str, _FileState] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        return self.recipe.settings

    @property
    def plugins(self) -> list[str]:
        """The plug-ins that the job may import."""
        return [name for section in self.recipe.pluggable for name in section.plugins.values()]

    @property
    def folder(self) -> Path:
        """The folder of its unfinished work. It is named by the key, so it never serves other settings."""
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
        return self.folder / "result" / TIMING

    @property
    def failure_file(self) -> Path:
        return self.folder / "failure.txt"

    @property
    def failure(self) -> str | None:
        """Why the last attempt failed. A process that was killed leaves no reason."""
        with suppress(FileNotFoundError):
            return self.failure_file.read_text(encoding="utf-8")
        return None

    @property
    def is_finished(self) -> bool:
        return self.store.result(self.origin.key).exists()

    def device(self) -> "torch.device":
        from guesswhat.device import pick_device  # torch takes seconds to import

        return pick_device(self.hardware.device, self.hardware.is_large)

    def steps(self) -> Iterator[None]:
        """Do the job and store its result, unless another process has. It yields whenever `work` does."""
        if self.store.is_locked(self.origin.key):
            log.info("%s: another process is at work on it; waiting for that one", self.job.name)
        with self.store.lock(self.origin.key), writing(self.folder):
            if self.is_finished:
                return
            self._prepare_folder()
            files = present_keys().sources.files(self.job.script, self.recipe.pluggable)
            self._watched = {file: _state_of(file) for file in files}
            self._check_key()
            work = importlib.import_module(f"stages.{self.job.script}").work
            # A job that runs apart times itself, so that loading torch and its inputs does not count.
            with timed(self.timing) if self.recipe.in_place else nullcontext():
                yield from work(self) or ()
            self.check_files()
            self._check_key()
            origin = replace(self.origin, output=digest(self.output))
            self.store.add(origin, self.output, self.timing, self.job.holds_origin)
            self.store.discard(self.folder)

    def _prepare_folder(self) -> None:
        self.failure_file.unlink(missing_ok=True)
        for folder in (self.project, self.output.parent):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        for job, stored in self.inputs.items():
            link = self.project / job.output
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(stored.absolute())

    def _check_key(self) -> None:
        digests = {job: digest(stored) for job, stored in self.inputs.items()}
        self._refuse(self.origin.differences(present_keys().origin(self.job, self.recipe, digests)))

    def check_files(self) -> None:
        """Refuse to save anything after an edit, even one that has been undone. An edited comment is fine.

        Python reads a module once, so after the first save only the data files are still watched here.
        """
        now = {file: _state_of(file) for file in self._watched}
        written = [file for file, then in self._watched.items() if now[file] != then]
        # A file that was written to and yet has its old content may have had another while it was read.
        self._refuse([file for file in written if now[file].content == self._watched[file].content])
        if written or self.recipe.users_files:
            self._check_key()
        self._watched = {file: state for file, state in now.items() if not file.endswith(".py")}

    def _refuse(self, changed: list[str]) -> None:
        if changed:
            raise GuessWhatError(f"{self.job.name}: {', '.join(changed)} changed meanwhile; run it again")

    def record_failure(self, reason: str) -> None:
        with suppress(GuessWhatError):  # on a full disk, which `make` finds out for itself
            write_text(self.failure_file, reason)


@dataclass
class Progress:
    """Where one job stands."""

    job: Job
    recipe: Recipe
    state: Literal["done", "running", "failed", "waiting"] = "waiting"
    attempt: Attempt | None = None  # None until its inputs are there, since they are part of its key
    failure: str = ""
    slurm_job: str = ""
    reason: str = ""  # why Slurm has not started it


def work_on(attempts: Sequence[Attempt], needs_gpu: bool = False) -> None:
    """Do these jobs in this process. Several take turns on one GPU. Each failure is left in its folder."""

    def steps(attempt: Attempt) -> Iterator[None]:
        try:
            yield from attempt.steps()
        except GuessWhatError as error:
            attempt.record_failure(str(error))
        except Exception as error:  # a plug-in can fail in any way, and the other jobs must go on
            traceback.print_exc()
            attempt.record_failure(f"{type(error).__name__}: {error}")

    show_progress()
    for attempt in attempts:
        attempt.is_alone = len(attempts) == 1
        if attempt.hardware.device == "cpu" and not attempt.recipe.in_place:
            hide_gpus()
        if needs_gpu and attempt.hardware.device == "auto":  # it must never fall back to the CPU
            attempt.hardware = attempt.hardware._replace(device="cuda")
    runs = map(steps, attempts)
    if len(attempts) > 1:
        from guesswhat.jobs.interleave import interleave

        try:
            device = attempts[0].device()
        except GuessWhatError:
            pass  # each job says so itself
        else:
            return interleave(runs, len(attempts), device)
    for _ in chain.from_iterable(runs):
        pass


def present_keys() -> Keys:
    """Return the keys of the project in the working folder as it is now, with the user's data in them."""
    return Keys(Path(), _fingerprint)


def _fingerprint(files: UsersFiles) -> str:
    from guesswhat.data.sources.coco_export import Export  # these are slow to import
    from guesswhat.data.sources.fingerprints import Fingerprints

    path = paths.at_home(files.path)
    with Fingerprints(paths.at_home(paths.HASHES)) as fingerprints:
        if files.what == "weights":
            return fingerprints.of_file(path)
        if files.what == "pictures":
            return fingerprints.of_pictures(Export.find(path).folder if files.is_export else path)
        return fingerprints.of_export(Export.find(path)) if files.is_export else fingerprints.of_games(path)
