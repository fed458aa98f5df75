"""Read a question or an answer as a person or a chat model types it."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import ANSWERS
from guesswhat.data.wording import tokenize

# An English yes-or-no question begins with one of these verbs.
_VERB = r"(?:is|are|was|were|do|does|did|has|have|can|could|would|will|should|might|isn.t|aren.t|doesn.t)\b"
_DECORATION = r"""[\s*_`"'“”«»#>•(\[{-]*+"""  # Markdown, quotes and bullets
_MARKS = "?？؟"  # noqa: RUF001 - the question marks of Latin, East Asian and Arabic scripts

# A reasoning model's thoughts, and tags such as </s> or <|im_end|>. QGen itself can say <unk>.
_MARKUP = re.compile(r"<think>.*?(?:</think>|\Z)|<(?!unk>)[/|]?\w+\|?>", re.DOTALL)
# "(Yes/No)", ", yes or no?", "Please answer with yes, no or N/A."
_HINT = re.compile(
    rf"(?:^|(?<=[{_MARKS}.,:;(\[\n*–—-])|(?=\b\w+/))[ \t]*"  # noqa: RUF001
    r"(?:(?:please )?(?:answer|reply|respond)(?: with| only| just)*:? )?"
    r"\W?\b(?:yes|y)\W?\s*(?:[/|,]|or)\s*\W?(?:no|n)\b(?:\W?\s*(?:[/|]|,? ?or|,)\s*\W?n/?a\b)?",
    re.IGNORECASE,
)
# A sentence ends with its question mark. Other punctuation ends it only where a new question begins,
# so "Is it a St. Bernard?" stays whole.
_SENTENCE_END = re.compile(
    rf"(?<=[{_MARKS}])(?![{_MARKS}])|(?:[.!:;\n]|\s[–—-]\s)(?={_DECORATION}(?:\d+[.)])?{_DECORATION}{_VERB})",  # noqa: RUF001
    re.IGNORECASE,
)
# In "Is it a cat, and is it on the left?", a second question begins after the comma.
_JOINT = re.compile(rf",\s*(?:(?:and|or|but)\s+)?(?={_VERB} (?:it|the object)\b)", re.IGNORECASE)
# "Question 2:", "Q:", "1.", "(a)", "Okay,", or a bullet.
_LABEL = re.compile(
    rf"{_DECORATION}(?:(?:(?:my |the )?(?:first |next |last |final )?question|q|turn|assistant|questioner)"
    r"\s*#?\d*[*_]*\s*[:.)：]"  # noqa: RUF001
    r"|(?:\d+|[a-h])(?:[)\]:]|\.)(?!\w)|\d+\.(?=[^\W\d])"
    r"|(?:ok|okay|so|now|next|then|well|great|alright|sure|thanks|hmm+|first|finally)\s*,)"
    r"|\s*[*•-]\s+",
    re.IGNORECASE,
)
_BEGINS_A_QUESTION = re.compile(rf"{_DECORATION}{_VERB} (?:it|this|that|there|the)\b", re.IGNORECASE)
# Punctuation and empty brackets at the end. The look back keeps the search linear in the text's length.
_LOOSE_END = re.compile(r"(?<![\s.,:;!])(?:[(\[]\s*[)\]]|[\s.,:;!])*$")
_ACCENT_AS_APOSTROPHE = re.compile(r"(?<=\w)[´`](?=\w)")  # noqa: RUF001


class Turn(NamedTuple):
    question: str  # what the Oracle is asked
    ignored: tuple[str, ...] = ()  # any further questions in the same text


@lru_cache(4096)  # a turn's text is read again by the Oracle, the Guesser and the counts
def read_turn(text: str) -> Turn:
    """Return the first question of a text, without labels, hints such as "(Yes/No)", or remarks around it.

    A text that holds nothing else is returned as it was written.
    """
    if re.fullmatch(r"[\w ']*\??", text):  # nearly every question, and nothing in it can be cut
        return Turn(text)
    plain = _ACCENT_AS_APOSTROPHE.sub("'", _MARKUP.sub(" ", text))
    sentences: list[str] = []
    for part in _SENTENCE_END.split(_HINT.sub(" ", plain)):
        sentence = _without_labels(part)
        sentences += _JOINT.split(sentence) if _BEGINS_A_QUESTION.match(sentence) else [sentence]
    questions = list(filter(_is_question, sentences))
    if not questions:
        questions = [" ".join(sentences)]
    if len(questions) == 1 and tokenize(questions[0]) == tokenize(text) and not _LABEL.match(text):
        return Turn(text)
    first, *ignored = map(_tidied, questions)
    return Turn(first, tuple(ignored))


def _without_labels(sentence: str) -> str:
    while label := _LABEL.match(sentence):
        sentence = sentence[label.end() :]
    return sentence


def _is_question(sentence: str) -> bool:
    has_words = len(tokenize(sentence)) > 1
    return has_words and (sentence[-1] in _MARKS or bool(_BEGINS_A_QUESTION.match(sentence)))


def _tidied(question: str) -> str:
    """Remove what the cuts have left at the question's ends, and close it with one question mark."""
    start = re.sub(f"^[)\\]]*{_DECORATION}", "", question)
    return _LOOSE_END.sub("", start.strip().removesuffix("?")) + "?"


_SPELLINGS = {
    **dict.fromkeys(("yes", "y", "yeah", "yep", "true"), "Yes"),
    **dict.fromkeys(("no", "n", "nope", "false"), "No"),
    **dict.fromkeys(("n/a", "na", "not applicable"), "N/A"),
}


def read_answer(answer: object) -> str:
    """Return Yes, No or N/A. "**Yes**, it is." is an answer, but "No idea" and "Yes, no" are not."""
    if isinstance(answer, bool | np.bool_):
        return "Yes" if answer else "No"
    if isinstance(answer, str):
        if answer.lower() in _SPELLINGS:
            return _SPELLINGS[answer.lower()]
        text = unicodedata.normalize("NFKC", _MARKUP.sub(" ", answer)).lower()
        text = re.sub(r"\bn[./] ?a\b", "na", re.sub(r"^\W*(?:answer|oracle|a)\W*:", "", text))
        clauses = [re.sub(r"^[\W_]+|[\W_]+$", "", clause) for clause in re.split(r"[.,;:!(\n–—]| - ", text)]  # noqa: RUF001
        meanings = [_SPELLINGS.get(clause) for clause in clauses if clause]
        if meanings and meanings[0] and set(meanings) <= {meanings[0], None}:
            return meanings[0]
    raise GuessWhatError(f"answer {answer!r} is not one of {', '.join(ANSWERS)}")
