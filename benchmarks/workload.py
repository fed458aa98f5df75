"""The models and games that the benchmarks time. They have the paper's sizes, and are untrained and random.

An untrained QGen would run on to the longest question, of 12 words. So the benchmarks give it a *script* of 8
questions for each game, as long as people's. Each word is drawn as in training, at its full cost, and is then
replaced by the script's word.
"""

import gzip
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from guesswhat.config.settings import (
    GameSettings,
    GuesserSettings,
    OracleSettings,
    PretrainSettings,
    QGenSettings,
    RLSettings,
)
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import MARK, PAD, SPECIAL, UNKNOWN
from guesswhat.data.wording import tokenize
from guesswhat.game.batch import Batch
from guesswhat.game.players import Players
from guesswhat.game.replay import Replay
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import MemoryGuesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.seq2seq import Seq2SeqQGen

Settings = TypeVar("Settings", bound=PretrainSettings)

RULES = GameSettings()
# How many of 66,542 human questions have each length, the `?` included; 12 stands for 12 or more. Mean 5.6.
LENGTHS = {3: 4062, 4: 14301, 5: 22783, 6: 10123, 7: 5309, 8: 3522, 9: 2528, 10: 1881, 11: 974, 12: 1059}
MIN_OBJECTS = 3
MAX_OBJECTS = 20
SUCCESS_RATE = 0.7


class Workload:
    """Makes the players, the games and their scripts, all from one seed."""

    def __init__(self, device: str = "cpu", shrink: int = 1, questions: Path | None = None) -> None:
        """`shrink` divides every size, to try a benchmark out.

        `questions` is a file with a question on each line, for the scripts. Without it they are random words.
        """
        self.device = torch.device(device)
        self.shrink = shrink
        self.sizes = Sizes(words=4900 // shrink, categories=81, features=1000 // shrink)
        self.settings = RLSettings(batch_size=max(2, 64 // shrink))
        self.generator = torch.Generator().manual_seed(0)
        self.given_questions = None if questions is None else self._read_questions(questions)

    def players(self) -> Players:
        """Return three new models, with the same weights at every call."""
        torch.manual_seed(0)
        return Players(
            Oracle(self.shrunk(OracleSettings()), self.sizes),
            Seq2SeqQGen(self.shrunk(QGenSettings()), self.sizes),
            MemoryGuesser(self.shrunk(GuesserSettings()), self.sizes),
        ).to(self.device)

    def shrunk(self, settings: Settings) -> Settings:
        """Return a model's settings with every size divided by `shrink`, and with no dropout."""
        sizes = {name: size // self.shrink for name, size in vars(settings).items() if name.endswith("_size")}
        return replace(settings, **sizes, dropout=0.0)

    def batch(self, games: int) -> Batch:
        """Return that many random games."""
        generator = self.generator
        boxes = 2 * torch.rand(games, MAX_OBJECTS, 8, generator=generator) - 1
        categories = torch.randint(self.sizes.categories, (games, MAX_OBJECTS), generator=generator)
        object_counts = torch.randint(MIN_OBJECTS, MAX_OBJECTS + 1, (games, 1), generator=generator)
        batch = Batch(
            features=torch.randn(games, self.sizes.features, generator=generator),
            objects=Objects(boxes, categories, present=torch.arange(MAX_OBJECTS) < object_counts),
            targets=torch.randint(MIN_OBJECTS, (games,), generator=generator),
            noise_seeds=torch.arange(games),
        )
        return batch.to(self.device)

    def script(self, targets: Tensor) -> Replay:
        """Return fresh questions for the games with these targets, and guesses that win most of them."""
        games = len(targets)
        count = games * RULES.max_questions
        if self.given_questions is None:
            questions = self._random_questions(count)
        else:
            rows = torch.randint(len(self.given_questions), (count,), generator=self.generator)
            questions = self.given_questions[rows]
        is_lost = (torch.rand(games, generator=self.generator) > SUCCESS_RATE).to(self.device)
        guesses = torch.where(is_lost, (targets + 1) % MIN_OBJECTS, targets)
        return Replay(questions.view(games, RULES.max_questions, -1).to(self.device), guesses)

    def _random_questions(self, count: int) -> Tensor:
        """Return padded questions [count, words] of independent words, drawn by Zipf's law.

        Few of them repeat or begin alike, which is the worst case for the fast engine's caches.
        """
        length_counts = torch.tensor(list(LENGTHS.values()), dtype=torch.float)
        lengths = min(LENGTHS) + self._draw(length_counts, count)[:, None]
        frequencies = 1 / torch.arange(1, self.sizes.words - len(SPECIAL) + 1)
        words = len(SPECIAL) + self._draw(frequencies, count * RULES.max_words)
        questions = words.view(count, -1).masked_fill(torch.arange(RULES.max_words) >= lengths, PAD)
        return questions.scatter(1, lengths - 1, MARK)

    def _draw(self, weights: Tensor, count: int) -> Tensor:
        return torch.multinomial(weights, count, replacement=True, generator=self.generator)

    def _read_questions(self, path: Path) -> Tensor:
        """Return the file's questions as padded tokens [questions, words]. Its commonest words are known."""
        open_file = gzip.open if path.suffix == ".gz" else open
        with open_file(path, "rt", encoding="utf-8") as file:
            # Without their question marks, and cut to leave room for one.
            questions = [tokenize(line)[:-1][: RULES.max_words - 1] for line in file if line.strip()]
        counts = Counter(word for words in questions for word in words)
        commonest = counts.most_common(self.sizes.words - len(SPECIAL))
        token_of = {word: token for token, (word, _) in enumerate(commonest, start=len(SPECIAL))}

        rows = []
        for words in questions:
            tokens = [token_of.get(word, UNKNOWN) for word in words] + [MARK]
            rows.append(tokens + [PAD] * (RULES.max_words - len(tokens)))
        return torch.tensor(rows)
