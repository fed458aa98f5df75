"""All that an environment takes from a project."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from PIL import Image

from guesswhat.agent.inputs import read_list
from guesswhat.agent.project import Project
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.schema import one_of
from guesswhat.config.settings import GameSettings
from guesswhat.data.detections import Detections
from guesswhat.data.features import Crops
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS, Dialogue, Game, Picture
from guesswhat.data.sources.source import Source
from guesswhat.data.table import has_unknown_words, read_table, split_path
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.text import as_batch, as_objects, candidates, read_dialogues
from guesswhat.game.views import Ask, Guess, GuesserView
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.planner import Planner
from guesswhat.storage import layout


class Pictures:
    """Opens a project's pictures. A questioner can reach this, so it knows nothing of the games."""

    def __init__(self, project: Path, home: Path) -> None:
        self.project, self.home = project, home

    @cached_property
    def _folder(self) -> PictureFolder:
        return PictureFolder(Path(Source.load(layout.acquired(self.project), self.home).folder))

    def open(self, picture: Picture) -> Image.Image:
        """Return it at its full size, so that the game's boxes fit it."""
        return self._folder.open(picture, reduce=False)

    def open_reduced(self, picture: Picture) -> Image.Image:
        return self._folder.open(picture)


@dataclass(frozen=True)
class Setup:
    games: pa.Table  # the recorded games of one split
    rules: GameSettings
    seed: int  # the replicate's
    vocabulary: Vocabulary
    oracle: Oracle
    has_met_unknown_words: bool
    guess: Guess
    pictures: Pictures
    crops: Crops | None
    detections: Detections

    @classmethod
    def of(
        cls,
        project: Project,
        rules: GameSettings,
        split: str,
        seed: int,
        guess: Guess | None = None,
        home: Path | None = None,
    ) -> Self:
        """Take the seed's Oracle, and its supervised Guesser unless there is a `guess`.

        The user's own pictures are found from `home`, which for a job is not the folder of its inputs.
        """
        if split not in SPLITS:
            raise GuessWhatError(f"split: {split!r} is not allowed; use {one_of(split, SPLITS)}")
        vocabulary = project.vocabulary
        return cls(
            _recorded(project.folder, split),
            rules,
            seed,
            vocabulary,
            project.oracle(seed),
            has_unknown_words(project.games, vocabulary.words),
            guessing(project.guesser(seed), vocabulary) if guess is None else guess,
            Pictures(project.folder, home or project.folder),
            project.crops,
            project.detections,
        )

    def on_split(self, split: str) -> Self:
        return replace(self, games=_recorded(self.pictures.project, split))

    @cached_property
    def tensors(self) -> Games:
        return Games.from_table(self.games, self.vocabulary, self.crops)

    def guesses(self, games: Sequence[Game], dialogues: Sequence[Dialogue]) -> list[int]:
        views = [
            GuesserView(
                list(own),
                partial(self.pictures.open, game.picture),
                candidates(game.objects),
                game.picture.size,
                detections=copy(self.detections.found.get(game.picture.id, ())),
                crops=self.crops.of(game) if self.crops else None,
            )
            for game, own in zip(games, dialogues, strict=True)
        ]
        guesses = call_player("guess", self.guess, views)
        for game, index in zip(games, guesses, strict=True):
            if type(index) is not int or not 0 <= index < len(game.objects):
                raise GuessWhatError(
                    f"guess: returned {index!r} for game {game.id}; "
                    f"return an index from 0 to {len(game.objects) - 1}"
                )
        return guesses


def _recorded(project: Path, split: str) -> pa.Table:
    return read_table(split_path(project / paths.GAMES, split)).combine_chunks()


def asking(planner: Planner) -> Ask:
    return lambda games: [planner.ask(game.dialogue, game.detections) for game in games]


def guessing(guesser: Guesser, vocabulary: Vocabulary) -> Guess:
    return partial(_likeliest, guesser, vocabulary)


def _likeliest(guesser: Guesser, vocabulary: Vocabulary, games: list[GuesserView]) -> list[int]:
    objects = as_batch([as_objects(game.objects, game.size, vocabulary, game.crops) for game in games])
    if objects.boxes.shape[2] != guesser.sizes.box and guesser.sizes.crop:
        raise GuessWhatError("guess: this agent sees objects, and needs a project with its features.objects")
    return read_dialogues(guesser, vocabulary, [game.dialogue for game in games], objects).argmax(1).tolist()


def call_player(name: str, player: Callable[[Any], Any], views: Sequence[object]) -> list[Any]:
    """Return a plain value for each game, also from an array or a tensor."""
    requirement = f"{name}: was given {len(views)} games, and must return a list of as many values"
    return read_list(player(list(views)), len(views), requirement)
