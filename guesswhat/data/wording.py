"""Split questions into words, and choose the words by which questions name each category.

`tokenize` drops case and punctuation, so the categories `C` and `C++` would become the same word, and no
question could tell them apart. `spell_symbols` and `wordings` reword such names for the script that writes
training dialogues where no people have played (synthetic/scripted.py).
"""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

# In words. Longer questions are cut, because all questions are padded to the length of the longest.
LONGEST_QUESTION = 100

_ASCII_WORD = re.compile(r"\w+(?:['-]\w+)*")
# Phones and word processors put typographic apostrophes and hyphens, and invisible characters, into words.
# This table turns the apostrophes and hyphens into ASCII, and deletes the invisible characters.
_PLAIN_CHARACTERS = str.maketrans("\u2018\u2019\u02bc\u2010\u2011", "'''--", "\u00ad\u2060\ufeff")
_SIGNS = "#%&*@"  # Unicode classes these as punctuation, but they are spelled out like symbols


def tokenize(question: str, max_words: int | None = LONGEST_QUESTION) -> list[str]:
    """Return the lower-cased words and one closing `?`, however the question was punctuated."""
    question = plain_form(question)
    word_pattern = _ASCII_WORD if question.isascii() else _unicode_word()
    return [*word_pattern.findall(question.lower())[:max_words], "?"]


def plain_form(text: str) -> str:
    """Return the text in Unicode's normal form NFC, with ASCII apostrophes and hyphens."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_PLAIN_CHARACTERS)


def spell_symbols(name: str, with_punctuation: bool = False) -> str:
    """Write a name's symbols, which `tokenize` drops, as words: `C++` is `C plus-sign plus-sign`.

    Punctuation is spelled out too under `with_punctuation`, or if the name has no letters or digits, as `?!`.
    """
    text = name.replace("_", " ")
    if not _has_words(text):
        text = name
        with_punctuation = True
    text = "".join(_spelled_character(character, with_punctuation) for character in text)
    text = " ".join(text.split())
    return text if _has_words(text) else "unnamed"


def wordings(names: Iterable[str]) -> dict[str, str]:
    """Return a map from each category name to its wording in questions, such that no two tokenise alike.

    Names that would clash get their punctuation spelled out. If they still clash, as `A` and `a` do, the
    later name gets a number: `a-2`.
    """
    words_of = {name: _words(spell_symbols(name)) for name in sorted(set(names))}
    uses = Counter(words_of.values())
    unique = [name for name, words in words_of.items() if uses[words] == 1]
    clashing = [name for name, words in words_of.items() if uses[words] > 1]

    chosen = {name: spell_symbols(name) for name in unique}
    taken = {words_of[name] for name in unique}
    for name in clashing:
        unnumbered = spell_symbols(name, with_punctuation=True)
        text = unnumbered
        number = 1
        while _words(text) in taken:  # the names differ only in case or spacing
            number += 1
            text = f"{unnumbered}-{number}"
        chosen[name] = text
        taken.add(_words(text))
    return chosen


def _words(text: str) -> tuple[str, ...]:
    return tuple(tokenize(text))


def _has_words(text: str) -> bool:
    return tokenize(text) != ["?"]  # `tokenize` always appends a question mark


def _spelled_character(character: str, with_punctuation: bool) -> str:
    """Return a symbol's Unicode name as one word between spaces, and any other character as it is."""
    category = unicodedata.category(character)  # Unicode's general category, such as "Sm" for a maths symbol
    is_symbol = category.startswith("S") or character in _SIGNS
    is_punctuation = category.startswith("P")
    has_no_name = category in ("Cn", "Co")  # unassigned, or for private use
    if is_symbol or has_no_name or (with_punctuation and is_punctuation):
        name = unicodedata.name(character, f"u{ord(character):x}")
        return f" {name.lower().replace(' ', '-')} "
    return character


@cache
def _unicode_word() -> re.Pattern[str]:
    """Return the regex for a word in any writing system. It is slow to build, so ASCII text does not use it.

    `\\w` does not match combining marks (the vowel and tone signs of Hindi or Thai, for example), nor the
    zero-width joiner and non-joiner. All of those occur within words, so they are added.
    """
    characters = (chr(code) for code in range(sys.maxunicode))
    marks = "".join(character for character in characters if unicodedata.category(character)[0] == "M")
    letters = rf"\w[\w{marks}\u200c\u200d]*"
    return re.compile(f"{letters}(?:['-]{letters})*")
