"""Words and object categories, and their numbers."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from unicodedata import normalize

from guesswhat.data.typed_text import read_turn
from guesswhat.data.wording import LONGEST_QUESTION, plain_form, spelled, tokenize
from guesswhat.storage.formats import read_json, write_json

# The order matters. QGen can say the tokens from STOP on, and goes on speaking after those past MARK.
SPECIAL = ("<pad>", "<start>", "<yes>", "<no>", "<n/a>", "<stop>", "?", "<unk>")
PAD, START, YES, NO, NA, STOP, MARK, UNKNOWN = range(len(SPECIAL))


def _folded(name: str) -> str:
    return " ".join(plain_form(name).casefold().replace("_", " ").replace("-", " ").split()) or name


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    categories: list[str]  # 0 stands for a category that training never saw
    ordinals: bool = False  # whether questions ask about an object's place among its kind

    @classmethod
    def build(
        cls, word_counts: Mapping[str, int], categories: Iterable[str], min_count: int, ordinals: bool = False
    ) -> Self:
        kept = [word for word, count in word_counts.items() if count >= min_count and word not in SPECIAL]
        kept.sort(key=lambda word: (-word_counts[word], word))
        return cls([*SPECIAL, *kept], ["<unk>", *sorted(categories)], ordinals)

    def words_of(self, text: str) -> list[str]:
        """Return the words of the first question in a typed text, and a closing `?`.

        A category such as `+` or `C++` is spelled out, if the training questions did that.
        """
        parts = read_turn(text).question.strip().removesuffix("?").split()
        words = tokenize(" ".join([self._spellings.get(part, part) for part in parts]))
        known = [form for word in words[:-1] for form in self._known_form(word)]
        return [*known[:LONGEST_QUESTION], "?"]

    def _known_form(self, word: str) -> list[str]:
        """Split an unknown word such as `teddy-bear` or `_cat_`, if the vocabulary has all of its parts."""
        if word in self._numbers:
            return [word]
        parts = re.findall(r"[^'_-]+", normalize("NFKC", word))
        return parts if all(part in self._numbers for part in parts) else [word]

    def encode(self, question: str) -> list[int]:
        return [self._numbers.get(word, UNKNOWN) for word in self.words_of(question)]

    def unknown_words(self, question: str) -> list[str]:
        return [word for word in self.words_of(question) if word not in self._numbers]

    def category(self, name: str) -> int:
        return self.categories.index(name) if name in self.categories else 0

    def known_as(self, name: str) -> str:
        """Return the category that a person or a detector means: `cat` for `Cat`. Any other name stays."""
        return self._unambiguous.get(_folded(name), name)

    @cached_property
    def _unambiguous(self) -> dict[str, str]:
        counts = Counter(map(_folded, self.categories[1:]))
        return {_folded(name): name for name in self.categories[1:] if counts[_folded(name)] == 1}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        said = {name: spelled(name) for name in self.categories}
        return {name: text for name, text in said.items() if set(tokenize(text)) <= self._numbers.keys()}

    def decode(self, tokens: Iterable[int]) -> str:
        return " ".join(self.words[token] for token in tokens if token != PAD).replace(" ?", "?")

    @property
    def digest(self) -> str:
        """Ties a saved model to the numbering that it was trained with."""
        return hashlib.sha256(json.dumps([self.words, self.categories]).encode()).hexdigest()[:16]

    def save(self, path: Path) -> None:
        # Without ordinals it is written as version 1, so that its hash stays the same.
        version = {"ordinals": True} if self.ordinals else {"version": 1}
        write_json(path, "vocabulary", {"words": self.words, "categories": self.categories} | version)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "vocabulary"))
