"""The data that `guesswhat doctor` times its steps on.

The doctor estimates the cost of each job with a *probe* (probes.py), which runs a few of the job's steps. If
the stage `prepare` has run with the present settings, the probes use the project's own games. Otherwise
random tensors stand in for the games, in the sizes that params.yaml suggests. The image features are always
random.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.data.features import Features
from guesswhat.data.published import GAMES, PICTURES, WORDS
from guesswhat.data.records import SPLITS, split_sizes
from guesswhat.data.tensors import Games, Objects
from guesswhat.data.vocabulary import MARK, NO, PAD, SPECIAL, YES, Vocabulary
from guesswhat.models.base import Sizes
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import PREPARE
from guesswhat.storage.keys.origin import hashable_settings
from guesswhat.storage.keys.recipes import plan
from guesswhat.storage.keys.workspace import origin_in_workspace

# The shape of a random game, which is about that of a game of the real GuessWhat?! set.
_CATEGORIES = 80
_MIN_OBJECTS = 3
_MAX_OBJECTS = 14
_MAX_QUESTIONS = 9
_MIN_WORDS = 3  # in a question, counting its question mark
_MAX_WORDS = 8
_SUCCESS_RATE = 0.85
# For pictures on which no people have played, rule-based players write the games. They use few words.
_SCRIPTED_VOCABULARY_SIZE = 100


class SplitSize(NamedTuple):
    games: int
    pictures: int


@dataclass(frozen=True)
class ProbeInputs:
    """The settings and the data of a probe. It holds no tensor, so it is cheap to send to another process."""

    params: Params
    is_prepared: bool  # whether the games are the project's own
    vocabulary: Vocabulary
    splits: dict[str, SplitSize]
    feature_size: int = 0  # the length of a picture's image features; doctor.py fills it in later

    @classmethod
    def of(cls, params: Params) -> Self:
        """Describe the data of the project in the working folder."""
        if not _has_prepared_games(params):
            vocabulary = _stand_in_vocabulary(params)
            return cls(params, is_prepared=False, vocabulary=vocabulary, splits=_expected_splits(params))
        summaries = read_json(paths.SUMMARY, "summary")["splits"]
        splits = {name: SplitSize(summaries[name]["games"], summaries[name]["pictures"]) for name in SPLITS}
        return cls(params, is_prepared=True, vocabulary=Vocabulary.load(paths.VOCABULARY), splits=splits)

    @property
    def pictures(self) -> int:
        """The number of pictures in all the splits."""
        return sum(split.pictures for split in self.splits.values())

    @property
    def model_sizes(self) -> Sizes:
        return Sizes.of(self.vocabulary, self.feature_size)

    def games(self, split: str) -> Games:
        """Return all the games of one split, real or random."""
        if self.is_prepared:
            return Games.load(paths.GAMES, split, self.vocabulary)
        return _random_games(self.splits[split], self.model_sizes)

    def features(self, *splits: Games) -> Features:
        """Return random image features for the pictures of these games."""
        picture_ids = torch.cat([games.picture_ids for games in splits]).unique()
        return Features(picture_ids, torch.randn(len(picture_ids), self.feature_size), recipe={})


def _has_prepared_games(params: Params) -> bool:
    """Tell whether the prepared games are there, and are not left over from other settings under `data`."""
    # A result's *origin* records the settings that it was made with. `hashable_settings` puts the present
    # settings of the job `prepare` into the same form, so that the two can be compared.
    origin = origin_in_workspace(PREPARE)
    recipe = plan(params, [PREPARE])[PREPARE]
    present_settings = hashable_settings(recipe.settings)
    return origin is not None and origin.settings == present_settings and paths.SUMMARY.exists()


def _expected_splits(params: Params) -> dict[str, SplitSize]:
    """Return the sizes of the splits, as far as they can be told without reading the user's files.

    Games in the GuessWhat?! format are assumed to be as many as the published dataset has, up to
    `data.max_games`. Any other source is assumed to have `data.scenes` pictures. That is exact for generated
    pictures, and only a guess for the user's own.
    """
    data = params.data
    if data.source != "guesswhat":
        pictures = split_sizes(data.scenes)
        return {name: SplitSize(count * data.games_per_picture, count) for name, count in pictures.items()}
    pictures_per_game = sum(PICTURES.values()) / GAMES
    games = split_sizes(min(GAMES, data.max_games or GAMES))
    return {name: SplitSize(count, max(1, round(count * pictures_per_game))) for name, count in games.items()}


def _stand_in_vocabulary(params: Params) -> Vocabulary:
    """Return a vocabulary of made-up words, about as large as the project's will be."""
    size = WORDS if params.data.source == "guesswhat" else _SCRIPTED_VOCABULARY_SIZE
    word_counts = {f"word{number}": 1 for number in range(size - len(SPECIAL))}
    categories = [f"category{number}" for number in range(_CATEGORIES)]
    return Vocabulary.build(word_counts, categories, min_count=1, ordinals=params.data.ordinals)


def _random_games(split: SplitSize, sizes: Sizes) -> Games:
    """Return games of random numbers, in the shapes and ranges that real ones have."""
    count = split.games
    object_counts = torch.randint(_MIN_OBJECTS, _MAX_OBJECTS + 1, (count, 1))
    objects = Objects(
        boxes=torch.rand(count, _MAX_OBJECTS, sizes.box),
        categories=torch.randint(sizes.categories, (count, _MAX_OBJECTS)),
        present=torch.arange(_MAX_OBJECTS) < object_counts,  # [games, objects], false for padding
    )
    # `Games` stores the turns of all games end to end, with the index of each game's first turn.
    turns = torch.randint(1, _MAX_QUESTIONS + 1, (count,))  # [games], the number of questions in each
    all_turns = int(turns.sum())
    return Games(
        ids=torch.arange(count),
        picture_ids=torch.arange(count) % split.pictures,
        objects=objects,
        targets=torch.randint(_MIN_OBJECTS, (count,)),  # among the first objects, which every game has
        won=torch.arange(count) < _SUCCESS_RATE * count,
        turns=turns,
        first_turn=turns.cumsum(0) - turns,
        questions=_random_questions(all_turns, sizes.words),
        answers=torch.randint(YES, NO + 1, (all_turns,)),
    )


def _random_questions(count: int, vocabulary_size: int) -> Tensor:
    """Return padded questions [count, words], whose words follow Zipf's law as people's do."""
    # The special tokens, such as padding and the answers, come first in the vocabulary, and are not drawn.
    ranks = torch.arange(1, vocabulary_size - len(SPECIAL) + 1)
    words = len(SPECIAL) + torch.multinomial(1 / ranks, count * _MAX_WORDS, replacement=True)
    lengths = torch.randint(_MIN_WORDS, _MAX_WORDS + 1, (count, 1))
    is_padding = torch.arange(_MAX_WORDS) >= lengths  # [count, words]
    questions = words.view(count, _MAX_WORDS).masked_fill(is_padding, PAD)
    return questions.scatter(1, lengths - 1, MARK)  # the last word of each becomes the question mark
