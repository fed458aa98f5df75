"""The numbering of words and of object categories, which all models of a project share.

The stage `prepare` builds it from the training split. A word's number is called its *token*.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

from guesswhat.data.typed_text import read_turn
from guesswhat.data.wording import LONGEST_QUESTION, plain_form, spell_symbols, tokenize
from guesswhat.storage.formats import read_json, write_json

# Other modules rely on this order. QGen, the model that asks, can say only the tokens from STOP on.
# STOP ends the dialogue, MARK (the question mark) ends a question, and every later token is an ordinary word.
SPECIAL = ("<pad>", "<start>", "<yes>", "<no>", "<n/a>", "<stop>", "?", "<unk>")
PAD, START, YES, NO, NA, STOP, MARK, UNKNOWN = range(len(SPECIAL))

UNKNOWN_CATEGORY = 0  # the number of any category that training never saw


@dataclass(frozen=True)
class Vocabulary:
    """Turns typed questions and category names into numbers, and tokens back into text."""

    words: list[str]  # SPECIAL, and then the words from the most frequent to the rarest
    categories: list[str]  # "<unk>", and then the names in alphabetical order
    ordinals: bool = False  # whether questions ask such things as "the second from the left?" (ordinals.py)

    @classmethod
    def build(
        cls, word_counts: Mapping[str, int], categories: Iterable[str], min_count: int, ordinals: bool = False
    ) -> Self:
        """Number the categories, and the words that occur at least `min_count` times."""
        kept = [word for word, count in word_counts.items() if count >= min_count and word not in SPECIAL]
        kept.sort(key=lambda word: (-word_counts[word], word))
        return cls([*SPECIAL, *kept], ["<unk>", *sorted(categories)], ordinals)

    def words_of(self, text: str) -> list[str]:
        """Return the words of the first question in a typed text, and a closing `?`.

        Splitting into words would drop the symbols of a category name such as `C++`. So the name is spelled
        out, as `c plus-sign plus-sign`, provided that the vocabulary has those words.
        """
        question = read_turn(text).question.strip().removesuffix("?")
        spelled_out = " ".join([self._category_spellings.get(part, part) for part in question.split()])
        words = []
        for word in tokenize(spelled_out)[:-1]:  # without the `?`
            words += self._split_if_unknown(word)
        return [*words[:LONGEST_QUESTION], "?"]

    def encode(self, question: str) -> list[int]:
        return [self._tokens.get(word, UNKNOWN) for word in self.words_of(question)]

    def decode(self, tokens: Iterable[int]) -> str:
        return " ".join(self.words[token] for token in tokens if token != PAD).replace(" ?", "?")

    def unknown_words(self, question: str) -> list[str]:
        return [word for word in self.words_of(question) if word not in self._tokens]

    def category(self, name: str) -> int:
        """Return the number of the category with exactly this name."""
        return self.categories.index(name) if name in self.categories else UNKNOWN_CATEGORY

    def known_as(self, name: str) -> str:
        """Return the category that a person or a detector means: `cat` for `Cat`.

        A name that fits no category, or several, is returned unchanged.
        """
        return self._categories_by_folded_name.get(_folded(name), name)

    @property
    def digest(self) -> str:
        """A hash of the numbering. Saved models record it, so that a wrong vocabulary can be refused."""
        return hashlib.sha256(json.dumps([self.words, self.categories]).encode()).hexdigest()[:16]

    def save(self, path: Path) -> None:
        """Write the vocabulary as JSON."""
        content: dict[str, Any] = {"words": self.words, "categories": self.categories}
        if self.ordinals:
            content["ordinals"] = True
        else:
            # Without ordinals, write version 1 of the format, which has no such field. The jobs that read
            # this file rerun if its bytes change, so a newer format would retrain every existing project.
            content["version"] = 1
        write_json(path, "vocabulary", content)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "vocabulary"))

    def _split_if_unknown(self, word: str) -> list[str]:
        """Split an unknown word such as `teddy-bear` or `_cat_`, if the vocabulary has all of its parts."""
        if word in self._tokens:
            return [word]
        # NFKC normalisation turns variants such as full-width letters into plain ones.
        parts = re.findall(r"[^'_-]+", normalize("NFKC", word))
        return parts if all(part in self._tokens for part in parts) else [word]

    @cached_property
    def _tokens(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.words)}

    @cached_property
    def _category_spellings(self) -> dict[str, str]:
        """A map from a category's name to its spelled-out form, if the vocabulary has all of its words."""
        spellings = {name: spell_symbols(name) for name in self.categories}
        return {name: text for name, text in spellings.items() if set(tokenize(text)) <= self._tokens.keys()}

    @cached_property
    def _categories_by_folded_name(self) -> dict[str, str]:
        """A map from `_folded(name)` to the name. Names that fold alike, like `A` and `a`, are left out."""
        names = self.categories[1:]  # without "<unk>"
        counts = Counter(_folded(name) for name in names)
        return {_folded(name): name for name in names if counts[_folded(name)] == 1}


def _folded(name: str) -> str:
    """Return a name in lower case with single spaces between its words: `Teddy_Bear` is `teddy bear`."""
    words = plain_form(name).casefold().replace("_", " ").replace("-", " ").split()
    return " ".join(words) or name
