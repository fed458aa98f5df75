"""Any file of dialogues, as games that QGen can learn from."""

import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import torch

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.features import Features
from guesswhat.data.games.records import Game, Object, Picture, split_sizes
from guesswhat.data.games.table import to_table
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.games.wording import tokenize
from guesswhat.data.sources.layouts import read_dialogues

_FEWEST = 10


class Corpus(NamedTuple):
    train: Games
    valid: Games
    test: Games
    vocabulary: Vocabulary
    features: Features


def text_corpus(path: Path, min_word_count: int) -> Corpus:
    """Split the dialogues at random, 70 / 15 / 15. Only their text is used, so QGen is blind."""
    blank, nothing = Picture(0, "", 1, 1), [Object(0, "", 0, (0, 0, 1, 1))]
    games = [Game(0, "success", blank, nothing, 0, *turns) for turns in read_dialogues(path) if turns[0]]
    if len(games) < _FEWEST:
        raise GuessWhatError(f"{path}: {len(games)} dialogues hold a question, and the study needs {_FEWEST}")
    random.Random(0).shuffle(games)
    held_out = split_sizes(len(games))["test"]
    splits = games[2 * held_out :], games[held_out : 2 * held_out], games[:held_out]
    words = Counter(word for game in splits[0] for question in game.questions for word in tokenize(question))
    vocabulary = Vocabulary.build(words, [], min_word_count)
    train, valid, test = (Games.from_table(to_table(split), vocabulary) for split in splits)
    return Corpus(train, valid, test, vocabulary, Features(torch.tensor([0]), torch.zeros(1, 0), {}))
