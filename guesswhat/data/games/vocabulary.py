"""Words and object categories, and their numbers."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self
from unicodedata import normalize

from guesswhat.storage.formats import read_json, write_json

# The order matters. QGen can say the tokens from STOP on, and goes on speaking after those past MARK.
SPECIAL = ("<pad>", "<start>", "<yes>", "<no>", "<n/a>", "<stop>", "?", "<unk>")
PAD, START, YES, NO, NA, STOP, MARK, UNKNOWN = range(len(SPECIAL))

LONGEST_QUESTION = 100  # words; one longer would widen the padding of every other

_WORD = re.compile(r"\w+(?:['-]\w+)*")


def tokenize(question: str, most: int | None = LONGEST_QUESTION) -> list[str]:
    """Return the lower-cased words and one closing `?`, however the question was punctuated."""
    return [*_WORD.findall(normalize("NFC", question).lower())[:most], "?"]


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    categories: list[str]  # 0 stands for a category that training never saw

    @classmethod
    def build(cls, word_counts: Mapping[str, int], categories: Iterable[str], min_count: int) -> Self:
        kept = [word for word, count in word_counts.items() if count >= min_count and word not in SPECIAL]
        kept.sort(key=lambda word: (-word_counts[word], word))
        return cls([*SPECIAL, *kept], ["<unk>", *sorted(categories)])

    def encode(self, question: str) -> list[int]:
        return [self.words.index(word) if word in self.words else UNKNOWN for word in tokenize(question)]

    def decode(self, tokens: Iterable[int]) -> str:
        return " ".join(self.words[token] for token in tokens if token != PAD).replace(" ?", "?")

    @property
    def digest(self) -> str:
        """Ties a saved model to the numbering that it was trained with."""
        return hashlib.sha256(json.dumps([self.words, self.categories]).encode()).hexdigest()[:16]

    def save(self, path: Path) -> None:
        write_json(path, "vocabulary", asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "vocabulary"))
