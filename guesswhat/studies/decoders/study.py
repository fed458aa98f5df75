"""Train and measure one decoder at one seed."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from guesswhat.config.settings import GameSettings, MethodSettings, QGenSettings, RLSettings, rules_of
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.models.qgen.search import Search
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen
from guesswhat.storage.curve import Curve
from guesswhat.studies.decoders.corpus import Corpus
from guesswhat.studies.decoders.measures import by_position, clock, free_decoding
from guesswhat.training.pretraining.qgen import train_qgen
from guesswhat.training.rl.run import one_game_a_picture, train_rl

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
