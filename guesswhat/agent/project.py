"""Load a project's games, image features and players. All code that reads them goes through `Project`.

A *job* is one piece of the pipeline's work, such as training one model. Each job's result is saved with its
*key*, a hash of the settings, code and inputs that made it (see storage/keys). Before a result is loaded, its
key is compared with the key that the job would have now, so that an outdated result is refused.
"""

import logging
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Self

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_stored_params
from guesswhat.config.plugins import import_plugin
from guesswhat.config.settings import SUPERVISED
from guesswhat.data.detections import Detections
from guesswhat.data.features import Crops, Features
from guesswhat.data.table import VOCABULARY, has_unknown_words, oracle_questions
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.players import Players
from guesswhat.models.guesser import Guesser, new_guesser
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.qgen import QGen
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.models.saving import load_model
from guesswhat.storage import layout
from guesswhat.storage.keys import job as jobs
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.workspace import KeyChecker
from guesswhat.storage.results import refuse_left_out

log = logging.getLogger(__name__)


class Project:
    """A folder with a pipeline's results. Use `Project.open` for a user's project.

    A job calls the constructor instead, with the folder of its inputs and no `params`. No keys are checked
    then, because jobs/make.py has already checked them.

    `plugins` are the user's modules that a saved model may import. A model file can come from anyone, so it
    must not be able to import any other module.
    """

    def __init__(self, folder: Path, plugins: Collection[str] = (), params: Params | None = None) -> None:
        self.folder = folder
        self.plugins = plugins
        self._params = params
        self._checker = KeyChecker(folder, params) if params else None

    @classmethod
    def open(cls, folder: Path, plugins: Collection[str] | None = None) -> Self:
        """Open a project. Unless `plugins` are given, params.yaml says which plug-ins are allowed."""
        if (folder / paths.GAMES).exists() and not (folder / paths.PARAMS).exists():
            log.warning("%s: has no params.yaml, so its results cannot be checked", folder.absolute())
            params = None
        else:
            params = load_stored_params(folder)
        if plugins is None:
            plugins = params.model_plugins if params else []
        # Import the plug-ins from the project's folder, which need not be the working directory.
        for name in plugins:
            import_plugin(name, folder)
        return cls(folder, plugins, params)

    @property
    def has_params(self) -> bool:
        return self._params is not None

    @property
    def params(self) -> Params:
        if self._params is None:
            raise GuessWhatError(f"{self.folder / paths.PARAMS}: does not exist, and its settings are needed")
        return self._params

    def checked_path(self, job: Job) -> Path:
        """Return the path of a job's result, or raise an error if that result is out of date."""
        if self._checker:
            self._checker.check(job)
        return self.folder / job.output

    @cached_property
    def games(self) -> Path:
        """The folder of the prepared games."""
        return self.checked_path(jobs.PREPARE)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.games / VOCABULARY)

    @cached_property
    def has_met_unknown_words(self) -> bool:
        """Whether any training question has `<unk>`, the token for a word too rare for the vocabulary."""
        return has_unknown_words(self.games, self.vocabulary.words)

    @cached_property
    def oracle_questions(self) -> tuple[str, ...]:
        """Each distinct question that the Oracle was trained on, the commonest first."""
        return oracle_questions(self.games)

    @cached_property
    def features(self) -> Features:
        return Features.load(self.checked_path(jobs.FEATURES))

    @cached_property
    def crops(self) -> Crops | None:
        """The image features of each object's crop, or None if the setting `features.objects` is false."""
        self.checked_path(jobs.OBJECTS)
        return Crops.load(self.folder)

    @cached_property
    def detections(self) -> Detections:
        self.checked_path(jobs.DETECT)
        return Detections.load(self.folder)

    @property
    def pretrained_seeds(self) -> list[int]:
        return layout.pretrained_seeds(self.folder)

    @property
    def first_seed(self) -> int:
        """The default seed: the first of `seeds` in params.yaml whose models have been pretrained.

        If there is none, it is the lowest pretrained seed, and failing that the first of `seeds`.
        """
        pretrained = self.pretrained_seeds
        listed = [seed for seed in self.params.seeds if seed in pretrained]
        return (listed or pretrained or self.params.seeds)[0]

    def _pretrained(self, model: str, seed: int) -> Path:
        self.checked_path(Job(model, seed=seed))
        return layout.pretrained_folder(self.folder, seed) / model

    def model_folders(self, method: str, seed: int, guesser: str = "guesser") -> tuple[Path, Path, Path]:
        """Return the folders of an agent's Oracle, its questioner and its Guesser.

        The method `supervised` means the pretrained models, before any RL. Only for that method, `guesser`
        chooses between the two kinds of pretrained Guesser (see the method `guesser` below).
        """
        if method == SUPERVISED:
            oracle = self._pretrained("oracle", seed)
            return oracle, self._pretrained("qgen", seed), self._pretrained(guesser, seed)
        # Only params.yaml tells whether the method trains by RL or is a planner (models/planner.py). Without
        # that file, assuming RL does no harm: both kinds of job write to the same folder.
        job = jobs.training_job(self._params, method, seed) if self._params else Job("rl", method, seed)
        run = self.checked_path(job)
        # If the method could not be trained, its folder holds only the reason, which is raised as an error.
        refuse_left_out(run, f"{run}: {method}")
        return layout.oracle_of(self.folder, run), run, run

    def players(self, method: str, seed: int, guesser: str = "guesser") -> Players:
        """Load the supervised agent or a run of RL, with the Oracle that it learned with."""
        oracle_folder, qgen_folder, guesser_folder = self.model_folders(method, seed, guesser)
        return Players.load(self.vocabulary, oracle_folder, qgen_folder, guesser_folder, self.plugins)

    def qgen(self, job: Job) -> QGen:
        """Load the QGen that this job has pretrained or fine-tuned."""
        return load_model(QGen, self.vocabulary, self.checked_path(job), new_qgen, self.plugins)

    def has_oracle(self, seed: int) -> bool:
        return (layout.pretrained_folder(self.folder, seed) / "oracle").is_dir()

    def oracle(self, seed: int) -> Oracle:
        return load_model(Oracle, self.vocabulary, self._pretrained("oracle", seed), new_oracle, self.plugins)

    def other_oracle(self) -> Oracle:
        """Load a second Oracle that no agent trained with. It shows if an agent relies on its own Oracle."""
        return load_model(
            Oracle, self.vocabulary, self.checked_path(jobs.OTHER_ORACLE), new_oracle, self.plugins
        )

    def guesser(self, seed: int, kind: str = "guesser") -> Guesser:
        """Load a pretrained Guesser of models/guesser.py.

        The kind `guesser` is the paper's. The kind `belief` updates a belief over the objects at each answer.
        """
        return load_model(Guesser, self.vocabulary, self._pretrained(kind, seed), new_guesser, self.plugins)
