"""The two kinds of team that the scorer can score. A team is a questioner and a guesser, with their Oracle.

In a `QGenTeam`, QGen writes tokens. In a `TextTeam`, a function writes text: the user's own, or the planner
of models/planner.py. Both kinds play through the game loop of game/rollout.py, and return a `PlayedChunk`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import pyarrow as pa
import torch
from PIL import Image
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.detections import Detection
from guesswhat.data.features import Features
from guesswhat.data.records import Dialogue, Game, Picture
from guesswhat.data.table import to_games
from guesswhat.data.tensors import Games, append_answers, as_text
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.batch import Batch
from guesswhat.game.engine import EVALUATION_BATCH, Engine
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.functions import FunctionGuesser, FunctionQuestioner
from guesswhat.game.noise import mix
from guesswhat.game.players import LearnedOracle, Players
from guesswhat.game.rollout import Dialogues, Sampler, stopping_rule
from guesswhat.game.text import TextOracle
from guesswhat.game.views import Ask, QuestionerView
from guesswhat.models.beam_search import Search
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen import QGen
from guesswhat.models.seeding import seed_globals
from guesswhat.models.tape_reader import taped
from guesswhat.storage.checkpoints import Checkpoints


@dataclass(frozen=True)
class Chunk:
    """A few thousand games of the dataset. A large split is played a chunk at a time, to limit memory use."""

    table: pa.Table  # a row for each game
    tensors: Games  # the same games as tensors
    vocabulary: Vocabulary
    seed: int  # with a game's id, this decides which answers a noisy Oracle flips
    name: str = ""  # tells the chunks of one scoring apart, also where the same games are played again

    @cached_property
    def games(self) -> list[Game]:
        return to_games(self.table)


@dataclass(frozen=True)
class PlayedChunk:
    """What happened in a chunk's games. The tensors are padded with zeros, and lie on the team's device."""

    chunk: Chunk
    questions: Tensor  # [games, turns, words]
    answers: Tensor  # [games, turns], as tokens
    guesses: Tensor  # [games], an index into each game's objects
    # Only a `TextTeam` fills in the last two fields.
    written: list[Dialogue] | None = None  # the dialogues as the questioner wrote them, before tokenizing
    cut_turns: int = 0  # how many turns held several questions, and were cut to the first

    @property
    def wins(self) -> int:
        return int((self.guesses.cpu() == self.chunk.tensors.targets).sum())

    @cached_property
    def dialogues(self) -> list[Dialogue]:
        return self.written or as_text(self.questions, self.answers, self.chunk.vocabulary)


@dataclass(frozen=True)
class Team(ABC):
    """What the scorer needs of a team. For another Oracle or other rules, use `dataclasses.replace`."""

    oracle: Oracle
    rules: GameSettings

    @abstractmethod
    def play(self, chunk: Chunk) -> PlayedChunk:
        """Play each game once, with the target that the dataset gives it."""

    @abstractmethod
    def wins_after_each_turn(self, played: PlayedChunk) -> list[int]:
        """Count the games that would be won if the guess came after 1, 2, ... of their questions."""

    @abstractmethod
    def answerer(self) -> LearnedOracle:
        """Return the Oracle model in the wrapper through which it answers this team's questions."""


@dataclass(frozen=True)
class QGenTeam(Team):
    """A QGen and a Guesser. They and the Oracle must lie on `device`."""

    qgen: QGen
    guesser: Guesser
    features: Features
    device: torch.device
    search: Search | None = None  # the settings of beam search; without them QGen writes greedily

    @cached_property
    def _engine(self) -> Engine:
        """The object that plays whole batches of games (see game/engine.py)."""
        return new_engine(Players(self.oracle, self.qgen, self.guesser), self.rules, search=self.search)

    def play(self, chunk: Chunk, sampler: Sampler | None = None) -> PlayedChunk:
        """Play each game once. With a `sampler`, QGen's words are sampled, and `search` is not used."""
        rollout = self._engine.play(self._batch(chunk), sampler)
        return PlayedChunk(chunk, rollout.questions, rollout.answers, rollout.guesses)

    @torch.no_grad()
    def wins_after_each_turn(self, played: PlayedChunk) -> list[int]:
        """Have the Guesser read the first turn of each dialogue, then the first two, and so on."""
        batch = self._batch(played.chunk)
        # A fact is a question's tokens followed by its answer's token.
        facts = append_answers(played.questions, played.answers)  # [games, turns, words + 1]
        wins = facts.new_zeros(self.rules.max_questions)
        for rows in torch.arange(len(facts), device=self.device).split(EVALUATION_BATCH):
            games = batch.take(rows)
            for turn in range(self.rules.max_questions):
                with taped(self.guesser):  # a faster way to run the model's LSTM
                    guesses = self.guesser(facts[rows, : turn + 1], games.objects).argmax(1)
                wins[turn] += (guesses == games.targets).sum()
        return wins.tolist()

    def answerer(self) -> LearnedOracle:
        return LearnedOracle(self.oracle)

    def _batch(self, chunk: Chunk) -> Batch:
        return Batch.of(chunk.tensors, self.features, self.device, chunk.seed)


class EarlyStop(NamedTuple):
    """Ends a dialogue once `guesser` gives one object the probability `stop_at`."""

    guesser: Guesser
    stop_at: float


@dataclass(frozen=True)
class TextTeam(Team):
    """An `ask` and a `guess` function (see game/views.py). They play on the CPU, in batches of games."""

    has_met_unknown_words: bool  # whether the Oracle saw `<unk>` in training. If not, it answers N/A to it
    ask: Ask
    guesser: FunctionGuesser
    batch_size: int
    open_picture: Callable[[Picture], Image.Image]
    detections: Mapping[int, Sequence[Detection]]  # those that `ask` is shown, by the picture's id
    oracle_questions: Sequence[str] = ()  # those that the Oracle was trained on, which `ask` is shown
    early_stop: EarlyStop | None = None
    # Where each finished batch is saved, so that `ask` need not be asked for it again after an interruption.
    checkpoints: Checkpoints | None = None

    def play(self, chunk: Chunk) -> PlayedChunk:
        """Play the batches one after the other, and join what happened in them."""
        checkpoints = self.checkpoints or Checkpoints()
        batches = []
        for start in range(0, len(chunk.games), self.batch_size):
            name = f"{chunk.name}-{start}"
            batch = checkpoints.load(name)
            if batch is None:
                batch = self._play_batch(chunk, slice(start, start + self.batch_size))
                checkpoints.save(name, batch)
            batches.append(batch)

        written: list[Dialogue] = []
        for batch in batches:  # a checkpoint gives each turn back as a list, and not as a tuple
            written += [[(question, answer) for question, answer in turns] for turns in batch["dialogues"]]
        return PlayedChunk(
            chunk,
            questions=torch.cat([batch["questions"] for batch in batches]),
            answers=torch.cat([batch["answers"] for batch in batches]),
            guesses=torch.cat([batch["guesses"] for batch in batches]),
            written=written,
            cut_turns=sum(batch["cut_turns"] for batch in batches),
        )

    def _play_batch(self, chunk: Chunk, rows: slice) -> dict[str, Any]:
        """Play these rows of the chunk to their end, and return what happened."""
        games = chunk.games[rows]
        noise_seeds = mix(chunk.tensors.ids[rows], chunk.seed)
        # Each batch has its own seed, so that a function which samples does the same in a resumed scoring.
        seed_globals(int(noise_seeds[0]))

        initial_views = [self._initial_view(game.picture) for game in games]
        game_ids = [game.id for game in games]
        questioner = FunctionQuestioner(self.ask, chunk.vocabulary, self.rules, initial_views, game_ids)
        objects = chunk.tensors.objects_with_crops(rows)
        oracle = self.answerer()
        oracle.begin(objects, chunk.tensors.targets[rows])
        is_sure = None
        if self.early_stop:
            is_sure = stopping_rule(self.early_stop.guesser, objects, self.early_stop.stop_at)
        loop = Dialogues(questioner, questioner.rules, is_sure, noise_seeds)
        loop.finish(oracle)
        # The loop hands the questioner each answer before the next question, so the last answer is still due.
        questioner.record(loop.answers[:, loop.turn - 1])
        return {
            "questions": loop.questions,
            "answers": loop.answers,
            "guesses": torch.tensor(self.guesser(games, questioner.dialogues)),
            "dialogues": questioner.dialogues,
            "cut_turns": questioner.cut_turns,
        }

    def _initial_view(self, picture: Picture) -> QuestionerView:
        """Return what `ask` is shown of a game before its first question."""
        return QuestionerView(
            dialogue=[],
            picture=partial(self.open_picture, picture),
            detections=self.detections.get(picture.id, ()),
            oracle_questions=self.oracle_questions,
        )

    def wins_after_each_turn(self, played: PlayedChunk) -> list[int]:
        games = played.chunk.games
        wins = []
        for turns in range(1, self.rules.max_questions + 1):
            beginnings = [dialogue[:turns] for dialogue in played.dialogues]
            guesses = self.guesser.in_batches(games, beginnings, self.batch_size)
            wins.append(sum(guess == game.target for guess, game in zip(guesses, games, strict=True)))
        return wins

    def answerer(self) -> TextOracle:
        return TextOracle(self.oracle, self.has_met_unknown_words)
