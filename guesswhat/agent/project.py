"""The one way to load a project's games, image features and players.

Each result is saved with its *key*, a hash of the settings, code and inputs that made it (see storage/keys).
Before anything is loaded here, its key is compared with the one that the project's present state gives.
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
from guesswhat.data.table import VOCABULARY, has_unknown_words
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.players import Players
from guesswhat.models.guesser import Guesser, new_guesser
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.saving import load_model
from guesswhat.storage import layout
from guesswhat.storage.keys import job as jobs
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.workspace import KeyChecker
from guesswhat.storage.results import refuse_left_out

log = logging.getLogger(__name__)


class Project:
    """A folder with a pipeline's results. Use `Project.open` for a user's project.

    A job passes the folder of its inputs to the constructor instead, since `make` has checked those already.
    A model file can come from anyone, so it may import only the `plugins` that are named here.
    """

    def __init__(self, folder: Path, plugins: Collection[str] = (), params: Params | None = None) -> None:
        self.folder = folder
        self.plugins = plugins
        self._params = params
        self._checker = KeyChecker(folder, params) if params else None

    @classmethod
    def open(cls, folder: Path, plugins: Collection[str] | None = None) -> Self:
        """Open a project. Unless `plugins` are given, its models may import those that params.yaml names."""
        if (folder / paths.GAMES).exists() and not (folder / paths.PARAMS).exists():
            log.warning("%s: has no params.yaml, so its results cannot be checked", folder.absolute())
            params = None
        else:
            params = load_stored_params(folder)
        if plugins is None:
            plugins = params.model_plugins if params else []
        for name in plugins:  # from the project, which need not be the working folder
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

    def checked(self, job: Job) -> Path:
        """Return the path of a job's result, or raise an error if that result has another key."""
        if self._checker:
            self._checker.check(job)
        return self.folder / job.output

    @cached_property
    def games(self) -> Path:
        """The folder of the prepared games."""
        return self.checked(jobs.PREPARE)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.games / VOCABULARY)

    @cached_property
    def has_met_unknown_words(self) -> bool:
        """Whether any training question has a word that is too rare for the vocabulary."""
        return has_unknown_words(self.games, self.vocabulary.words)

    @cached_property
    def features(self) -> Features:
        return Features.load(self.checked(jobs.FEATURES))

    @cached_property
    def crops(self) -> Crops | None:
        """The image features of each object's crop, if `features.objects` is true."""
        self.checked(jobs.OBJECTS)
        return Crops.load(self.folder)

    @cached_property
    def detections(self) -> Detections:
        self.checked(jobs.DETECT)
        return Detections.load(self.folder)

    @property
    def pretrained_seeds(self) -> list[int]:
        return layout.pretrained_seeds(self.folder)

    @property
    def first_seed(self) -> int:
        """The first of `seeds` that has been pretrained, or else any seed that has."""
        pretrained = self.pretrained_seeds
        listed = [seed for seed in self.params.seeds if seed in pretrained]
        return (listed or pretrained or self.params.seeds)[0]

    def _pretrained(self, model: str, seed: int) -> Path:
        self.checked(Job(model, seed=seed))
        return layout.pretrained(self.folder, seed) / model

    def model_folders(self, method: str, seed: int, guesser: str = "guesser") -> tuple[Path, Path, Path]:
        """Return the folders of an agent's Oracle, its questioner and its Guesser.

        For the supervised agent, `guesser` is the kind of pretrained Guesser: `guesser` or `belief`.
        """
        if method == SUPERVISED:
            oracle = self._pretrained("oracle", seed)
            return oracle, self._pretrained("qgen", seed), self._pretrained(guesser, seed)
        # Without params.yaml a planner cannot be told from a run of RL, but both lie in the same place.
        job = jobs.training(self._params, method, seed) if self._params else Job("rl", method, seed)
        run = self.checked(job)
        refuse_left_out(run, f"{run}: {method}")
        return layout.oracle_of(self.folder, run), run, run

    def players(self, method: str, seed: int, guesser: str = "guesser") -> Players:
        """Load the supervised agent or a run of RL, with the Oracle that it learned with."""
        oracle_folder, qgen_folder, guesser_folder = self.model_folders(method, seed, guesser)
        return Players.load(self.vocabulary, oracle_folder, qgen_folder, guesser_folder, self.plugins)

    def has_oracle(self, seed: int) -> bool:
        return (layout.pretrained(self.folder, seed) / "oracle").is_dir()

    def oracle(self, seed: int) -> Oracle:
        return load_model(Oracle, self.vocabulary, self._pretrained("oracle", seed), new_oracle, self.plugins)

    def other_oracle(self) -> Oracle:
        """Load the Oracle that no agent has learned with."""
        return load_model(Oracle, self.vocabulary, self.checked(jobs.OTHER_ORACLE), new_oracle, self.plugins)

    def guesser(self, seed: int, kind: str = "guesser") -> Guesser:
        """Load a pretrained Guesser: the paper's, or with the kind `belief` the one that keeps a belief."""
        return load_model(Guesser, self.vocabulary, self._pretrained(kind, seed), new_guesser, self.plugins)
