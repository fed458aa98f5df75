"""The work that is timed: the paper's sizes, 8 questions a game, and questions as long as people's.

An untrained QGen runs on to 12 words. So each word is drawn as in training, at its full cost, and is then
replaced by the word of a script.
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

S = TypeVar("S", bound=PretrainSettings)

RULES = GameSettings()
# How many of 66,542 human questions have each length, the `?` included; 12 stands for 12 or more. Mean 5.6.
LENGTHS = {3: 4062, 4: 14301, 5: 22783, 6: 10123, 7: 5309, 8: 3522, 9: 2528, 10: 1881, 11: 974, 12: 1059}


class Workload:
    """`shrink` divides every size, to try a benchmark out. `questions` is a file with one on each line."""

    def __init__(self, device: str = "cpu", shrink: int = 1, questions: Path | None = None) -> None:
        self.device, self.shrink = torch.device(device), shrink
        self.sizes = Sizes(words=4900 // shrink, categories=81, features=1000 // shrink)
        self.settings = RLSettings(batch_size=max(2, 64 // shrink))
        self.generator = torch.Generator().manual_seed(0)
        self.pool = None if questions is None else self._read(questions)

    def players(self) -> Players:
        torch.manual_seed(0)
        return Players(
            Oracle(self._shrunk(OracleSettings()), self.sizes),
            Seq2SeqQGen(self._shrunk(QGenSettings()), self.sizes),
            MemoryGuesser(self._shrunk(GuesserSettings()), self.sizes),
        ).to(self.device)

    def _shrunk(self, settings: S) -> S:
        sizes = {name: size // self.shrink for name, size in vars(settings).items() if name.endswith("_size")}
        return replace(settings, **sizes, dropout=0.0)

    def batch(self, games: int) -> Batch:
        """Games of 3 to 20 objects, padded to 20."""
        generator = self.generator
        objects = (
            2 * torch.rand(games, 20, 8, generator=generator) - 1,
            torch.randint(self.sizes.categories, (games, 20), generator=generator),
            torch.arange(20) < torch.randint(3, 21, (games, 1), generator=generator),
        )
        features = torch.randn(games, self.sizes.features, generator=generator)
        targets = torch.randint(3, (games,), generator=generator)
        return Batch(features, Objects(*objects), targets, torch.arange(games)).to(self.device)

    def script(self, targets: Tensor) -> Replay:
        """Fresh questions for these games, and guesses that win 70% of them."""
        count, generator = len(targets) * RULES.max_questions, self.generator
        if self.pool is None:
            words = self._invent(count)
        else:
            words = self.pool[torch.randint(len(self.pool), (count,), generator=generator)]
        lost = (torch.rand(len(targets), generator=generator) > 0.7).to(self.device)
        return Replay(words.view(len(targets), RULES.max_questions, -1).to(self.device), (targets + lost) % 3)

    def _invent(self, count: int) -> Tensor:
        """Independent words by Zipf's law. Few questions repeat or begin alike: the engine's worst case."""
        shares = torch.tensor(list(LENGTHS.values()), dtype=torch.float)
        lengths = min(LENGTHS) + torch.multinomial(shares, count, True, generator=self.generator)[:, None]
        zipf = 1 / torch.arange(1, self.sizes.words - len(SPECIAL) + 1)
        words = len(SPECIAL) + torch.multinomial(
            zipf, count * RULES.max_words, True, generator=self.generator
        )
        words = words.view(count, -1).masked_fill(torch.arange(RULES.max_words) >= lengths, PAD)
        return words.scatter(1, lengths - 1, MARK)

    def _read(self, path: Path) -> Tensor:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            questions = [tokenize(line)[:-1][: RULES.max_words - 1] for line in file if line.strip()]
        common = Counter(word for words in questions for word in words).most_common(
            self.sizes.words - len(SPECIAL)
        )
        number = {word: n for n, (word, _) in enumerate(common, len(SPECIAL))}
        rows = [[*(number.get(word, UNKNOWN) for word in words), MARK] for words in questions]
        return torch.tensor([row + [PAD] * (RULES.max_words - len(row)) for row in rows])
