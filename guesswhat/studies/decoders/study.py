"""Train and measure one decoder at one seed, on the project's games or on any file of dialogues."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import GameSettings, MethodSettings, QGenSettings, RLSettings, rules_of
from guesswhat.data.games.features import Features
from guesswhat.data.games.records import Game, Object, Picture, split_sizes
from guesswhat.data.games.table import to_table
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.games.wording import tokenize
from guesswhat.data.sources.layouts import read_dialogues
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.models.qgen.search import Search
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen
from guesswhat.storage.curve import Curve
from guesswhat.studies.decoders.measures import by_position, clock, free_decoding
from guesswhat.training.pretraining.qgen import train_qgen
from guesswhat.training.rl.run import one_game_a_picture, train_rl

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


DECODERS = ("left-to-right", "right-to-left", "bidirectional", "bidirectional, second pass")


class Measured(NamedTuple):
    beams: list[dict[str, Any]]  # the measures of free decoding and of play, for each width of beam
    positions: list[dict[str, Any]]


def equal_budget(settings: QGenSettings, decoder: str, seed: int, epochs: int) -> QGenSettings:
    """Give every decoder `epochs` passes over the data. The second pass takes the last third of them."""
    second = epochs // 3 if decoder == DECODERS[-1] else 0
    budget: dict[str, Any] = {"epochs": epochs - second, "second_pass": second, "patience": epochs}
    budget["decoder"] = decoder.split(",")[0]
    return replace(settings, model="seq2seq", arguments={}, seed=seed, **budget)


@dataclass(frozen=True)
class Study:
    corpus: Corpus
    qgen: QGenSettings
    epochs: int
    searches: list[Search]
    rules: GameSettings
    method: MethodSettings
    rl: RLSettings
    device: torch.device

    def run(self, decoder: str, seed: int, others: Players | None) -> Measured:
        """With the `others`' Oracle and Guesser, it plays the test games too, before RL and after it."""
        train, valid, test, vocabulary, features = self.corpus
        began, settings = clock(self.device), equal_budget(self.qgen, decoder, seed, self.epochs)
        qgen, _ = train_qgen(train, valid, vocabulary, features, settings, self.device)
        assert isinstance(qgen, Seq2SeqQGen)
        name = {"decoder": decoder, "seed": seed}
        cost = {
            "training_s": clock(self.device) - began,
            "weights": sum(x.numel() for x in qgen.parameters()),
        }
        beams = [
            name | {"beam": search.beam} | free_decoding(qgen, test, features, search) | cost
            for search in self.searches
        ]
        positions = [name | row for row in by_position(qgen, test, features)]
        if others:
            players = others._replace(qgen=qgen).to(self.device)
            self._play(players, self.rules, beams, "before_rl")
            games = one_game_a_picture(train, features, self.device), Batch.of(valid, features, self.device)
            rl = replace(self.rl, cuda_graph=False)
            list(
                train_rl(
                    players, *games, self.method, self.rules, rl, seed, Curve(), f"{decoder}, seed {seed}"
                )
            )
            self._play(players, rules_of(self.method, self.rules), beams, "after_rl")
        return Measured(beams, positions)

    def _play(self, players: Players, rules: GameSettings, beams: list[dict[str, Any]], key: str) -> None:
        test = Batch.of(self.corpus.test, self.corpus.features, self.device)
        for row, search in zip(beams, self.searches, strict=True):
            row[key] = 100 * float(new_engine(players, rules, search=search).play(test).won.double().mean())
