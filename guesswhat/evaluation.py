"""Score agents on the held-out games, a chunk at a time, and write down what they played."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa
import torch

from guesswhat.data.features import Features
from guesswhat.data.games import Games
from guesswhat.data.layouts import layout_a
from guesswhat.data.records import ANSWERS, Game
from guesswhat.data.table import read_chunks, split_path, to_games
from guesswhat.data.vocabulary import PAD, YES, Vocabulary
from guesswhat.formats import replacing
from guesswhat.results import Run, played_path
from guesswhat.selfplay.batch import Batch, Played
from guesswhat.selfplay.engine import Engine
from guesswhat.selfplay.players import Players
from guesswhat.settings import GameSettings
from guesswhat.training.guesser import guesser_task
from guesswhat.training.oracle import oracle_task
from guesswhat.training.qgen import qgen_task
from guesswhat.training.supervised import measure


@dataclass(frozen=True)
class Evaluator:
    games: Path  # the folder of prepared games
    vocabulary: Vocabulary
    features: Features
    rules: GameSettings
    device: torch.device

    def _chunks(self, split: str) -> Iterator[tuple[pa.Table, Games]]:
        for table in read_chunks(split_path(self.games, split)):
            yield table, Games.from_table(table, self.vocabulary)

    def _play(self, engine: Engine, split: str) -> Iterator[tuple[pa.Table, Played]]:
        for table, games in self._chunks(split):
            yield table, engine.play(Batch.of(games, self.features, self.device))

    def score(self, players: Players, method: str, seed: int, folder: Path) -> Run:
        """Play every validation and test game greedily, with its recorded target. Keep the test games."""
        engine = Engine(players, self.rules)
        valid = [(len(table), int(played.won.sum())) for table, played in self._play(engine, "valid")]
        games = won = questions = 0
        with (
            replacing(played_path(folder, method, seed)) as scratch,
            scratch.open("wb") as raw,
            gzip.GzipFile("", "wb", 3, raw, mtime=0) as file,  # no name and no time: the same bytes each run
        ):
            for table, played in self._play(engine, "test"):
                file.write(b"".join(self._lines(to_games(table), played)))
                games += len(table)
                won += int(played.won.sum())
                questions += int((played.answers != PAD).sum())
        valid_games, valid_won = map(sum, zip(*valid, strict=True))
        return Run(method, seed, games, 100 * won / games, 100 * valid_won / valid_games, questions / games)

    def _lines(self, games: list[Game], played: Played) -> Iterator[bytes]:
        columns = played.questions.tolist(), played.answers.tolist(), played.guesses.tolist()
        for game, questions, answers, guess in zip(games, *columns, strict=True):
            replayed = game._replace(
                status="success" if guess == game.target else "failure",
                questions=[self.vocabulary.decode(words) for words in questions if words[0] != PAD],
                answers=[ANSWERS[answer - YES] for answer in answers if answer != PAD],
            )
            yield (
                msgspec.json.encode(layout_a(replayed) | {"guess_object_id": game.objects[guess].id}) + b"\n"
            )

    def score_models(self, players: Players) -> dict[str, dict[str, float]]:
        """Return each pretrained model's loss and accuracy on the recorded test dialogues."""
        oracle, qgen, guesser = players

        def test() -> Iterator[Games]:
            return (games for _, games in self._chunks("test"))

        return {
            "oracle": measure(oracle, (oracle_task(oracle, games, self.device) for games in test())),
            "guesser": measure(guesser, (guesser_task(guesser, games, self.device) for games in test())),
            "qgen": measure(qgen, (qgen_task(qgen, games, self.features, self.device) for games in test())),
        }
