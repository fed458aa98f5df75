"""Text as words, and the names of categories as text that keeps them apart."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

LONGEST_QUESTION = 100  # words; one longer would widen the padding of every other

_ASCII_WORD = re.compile(r"\w+(?:['-]\w+)*")
# Phones and word processors put typographic apostrophes and hyphens, and invisible characters, into words.
_PLAIN = str.maketrans("\u2018\u2019\u02bc\u2010\u2011", "'''--", "\u00ad\u2060\ufeff")
_SIGNS = "#%&*@"  # Unicode counts these as punctuation


@cache
def _any_word() -> re.Pattern[str]:
    """`\\w` lacks the vowel and tone marks, and the two joiners, that many scripts write within a word."""
    marks = "".join(c for c in map(chr, range(sys.maxunicode)) if unicodedata.category(c)[0] == "M")
    letters = rf"\w[\w{marks}\u200c\u200d]*"
    return re.compile(f"{letters}(?:['-]{letters})*")


def plain_form(text: str) -> str:
    """Return the text with one encoding for each accent, apostrophe and hyphen."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_PLAIN)


def tokenize(question: str, most: int | None = LONGEST_QUESTION) -> list[str]:
    """Return the lower-cased words and one closing `?`, however the question was punctuated."""
    question = plain_form(question)
    word = _ASCII_WORD if question.isascii() else _any_word()
    return [*word.findall(question.lower())[:most], "?"]


def spelled(name: str, with_punctuation: bool = False) -> str:
    """Write a name's symbols, which `tokenize` drops, as words: `C++` is `C plus-sign plus-sign`."""
    plain = name.replace("_", " ")
    if len(tokenize(plain)) == 1:
        with_punctuation, plain = True, name

    def said(character: str) -> str:
        kind = unicodedata.category(character)
        is_dropped = kind[0] == "S" or character in _SIGNS or (with_punctuation and kind[0] == "P")
        if is_dropped or kind in ("Cn", "Co"):
            return f" {unicodedata.name(character, f'u{ord(character):x}').lower().replace(' ', '-')} "
        return character

    text = " ".join("".join(map(said, plain)).split())
    return text if len(tokenize(text)) > 1 else "unnamed"


def wordings(names: Iterable[str]) -> dict[str, str]:
    """Return how questions say each name. No two come to the same words."""

    def words(text: str) -> tuple[str, ...]:
        return tuple(tokenize(text))

    plain = {name: spelled(name) for name in sorted(set(names))}
    alike, found, taken = Counter(map(words, plain.values())), {}, set[tuple[str, ...]]()
    for name in sorted(plain, key=lambda name: alike[words(plain[name])] > 1):
        base = text = spelled(name, with_punctuation=alike[words(plain[name])] > 1)
        number = 1
        while words(text) in taken:  # they differ only in case or spacing
            number += 1
            text = f"{base}-{number}"
        found[name] = text
        taken.add(words(text))
    return found
