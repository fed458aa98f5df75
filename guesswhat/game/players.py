"""The three models that play together, and the interfaces through which rollout.py's game loop uses them.

QGen generates the questions, the Oracle knows the target and answers, and the Guesser picks an object.
The loop accepts any `Questioner` and any `Answerer`, so that a person or a faster implementation can take
a model's place.

A *turn* is one question and its answer, and a *fact* is the question's tokens followed by the answer's.
An argument called `games` is a tensor of row numbers in the batch, usually of the unfinished games. In a
shape, "rows" means one row for each of `games`, and "all games" means the whole batch.
"""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor

from guesswhat.data.tensors import Objects, trim
from guesswhat.data.vocabulary import PAD, Vocabulary
from guesswhat.models.guesser import Guesser, new_guesser
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.qgen import QGen
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.models.reader import State
from guesswhat.models.saving import load_model


class Players(NamedTuple):
    """The three models of one game."""

    oracle: Oracle
    qgen: QGen
    guesser: Guesser

    @classmethod
    def load(
        cls, vocabulary: Vocabulary, oracle: Path, qgen: Path, guesser: Path, plugins: Collection[str] = ()
    ) -> Self:
        """Load each model from its folder. `plugins` names the user's model classes that may be imported."""
        return cls(
            oracle=load_model(Oracle, vocabulary, oracle, build=new_oracle, plugins=plugins),
            qgen=load_model(QGen, vocabulary, qgen, build=new_qgen, plugins=plugins),
            guesser=load_model(Guesser, vocabulary, guesser, build=new_guesser, plugins=plugins),
        )

    def to(self, device: torch.device) -> Self:
        """Move the models to `device`, in place."""
        for player in self:
            player.to(device)
        return self


class Questioner(Protocol):
    """Asks the questions of one batch of games, and keeps its own memory of the dialogues."""

    # [all games, turns, tokens]: every token written so far, `<stop>` included.
    words: Tensor
    # If false, the loop drops ended games from `games`. If true, `games` always lists the whole batch, so
    # that no shape depends on the words, which is faster on a GPU.
    fixed_shapes: bool

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        """Return the padded tokens [rows, max_words] of a question for each of `games`.

        The words run from left to right, even if they were written in the opposite order. A question that
        is empty or holds `<stop>` ends its dialogue.

        `going` [all games] is true for the dialogues that have not ended. Only a questioner with
        `fixed_shapes` needs this mask, since any other finds only those dialogues in `games`.
        """

    def encode(self, facts: Tensor) -> None:
        """Remember the last turn's facts [all games, max_words + 1]. An ended game's row is all padding."""


class Answerer(Protocol):
    """Plays the Oracle's role in one batch of games at a time."""

    def begin(self, objects: Objects, targets: Tensor) -> None:
        """Start a new batch of games. `targets` [all games] holds the index of each game's secret object."""

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        """Return the logits [rows, 3] of Yes, No and N/A, for one question from each of `games`."""


class LearnedOracle:
    """The `Answerer` that puts each question to the Oracle model."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle

    def begin(self, objects: Objects, targets: Tensor) -> None:
        self.objects = objects
        self.targets = targets

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        targets = self.targets[games]
        boxes = self.objects.boxes[games, targets]
        categories = self.objects.categories[games, targets]
        return self.oracle(trim(questions), boxes, categories)


class QGenQuestioner:
    """The base of the `Questioner`s that use QGen. It keeps QGen's *memory*: its encoder's LSTM states.

    A subclass adds `ask`. engine.Decoder samples the words, and search.BeamDecoder searches for them.
    """

    fixed_shapes = False

    def __init__(self, qgen: QGen, features: Tensor, turns: int, words: int) -> None:
        """Start a dialogue for each row of image `features`. `words` is the number of tokens in a turn."""
        self.qgen = qgen
        self.features = features.clone()  # copied, since a user's own QGen could change the tensor in place
        self.memory = qgen.first_memory(self.features)
        self.words = torch.full((len(features), turns, words), PAD, device=features.device)

    def memory_of(self, games: Tensor) -> State:
        h, c = self.memory
        return h[games], c[games]

    def encode(self, facts: Tensor) -> None:
        self.memory = self.qgen.encode(self.memory, facts, self.features)
