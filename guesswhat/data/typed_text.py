"""Find the question or the answer in what a person or a chat model typed.

Our own models say plain questions. People and chat models add labels, Markdown, remarks and further
questions, which the Oracle (the model that answers) would take for part of the question. `read_turn` extracts
"Is it a cat?" from

    **Question 2:** Is it a cat? (Yes/No)

and `read_answer` extracts "Yes" from "**Yes**, it is."

The functions at the end of the file are the place to start. The regular expressions come first, each with
what it matches. (`noqa: RUF001` tells the linter that a look-alike Unicode character is intended.)
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import ANSWERS
from guesswhat.data.wording import tokenize

# Parts of the patterns below.
# An English yes-or-no question begins with one of these verbs.
_VERB = r"(?:is|are|was|were|do|does|did|has|have|can|could|would|will|should|might|isn.t|aren.t|doesn.t)\b"
_DECORATION = r"""[\s*_`"'“”«»#>•(\[{-]*+"""  # any run of Markdown, quotes and bullets
_QUESTION_MARKS = "?？؟"  # noqa: RUF001 - those of Latin, East Asian and Arabic scripts

# Only words and a question mark. Nearly every question is like this, and needs no cleaning.
_PLAIN_QUESTION = re.compile(r"[\w ']*\??")
# An acute or grave accent that was typed for an apostrophe, as in "isn`t".
_ACCENT_AS_APOSTROPHE = re.compile(r"(?<=\w)[´`](?=\w)")  # noqa: RUF001
# A reasoning model's thoughts, and tags such as </s> or <|im_end|>. <unk> is no tag, but our unknown word.
_MARKUP = re.compile(r"<think>.*?(?:</think>|\Z)|<(?!unk>)[/|]?\w+\|?>", re.DOTALL)
# A hint on how to answer: "(Yes/No)", ", yes or no?", "Please answer with yes, no or N/A."
_HINT = re.compile(
    # A hint begins at the start of the text, after punctuation, or at a word with a slash such as "yes/".
    rf"(?:^|(?<=[{_QUESTION_MARKS}.,:;(\[\n*–—-])|(?=\b\w+/))[ \t]*"  # noqa: RUF001
    r"(?:(?:please )?(?:answer|reply|respond)(?: with| only| just)*:? )?"  # perhaps "Please answer with"
    r"\W?\b(?:yes|y)\W?\s*(?:[/|,]|or)\s*\W?(?:no|n)\b"  # "yes or no"
    r"(?:\W?\s*(?:[/|]|,? ?or|,)\s*\W?n/?a\b)?",  # perhaps "or N/A"
    re.IGNORECASE,
)
# A sentence ends with its question mark. Other punctuation ends it only where a new question begins,
# so "Is it a St. Bernard?" stays whole.
_SENTENCE_END = re.compile(
    rf"(?<=[{_QUESTION_MARKS}])(?![{_QUESTION_MARKS}])"  # after the last of its question marks
    r"|(?:[.!:;\n]|\s[–—-]\s)"  # noqa: RUF001 - or at other punctuation,
    rf"(?={_DECORATION}(?:\d+[.)])?{_DECORATION}{_VERB})",  # if a verb follows, perhaps after a number
    re.IGNORECASE,
)
# "Is it", "Does the" and the like, which mark a question even if it has no question mark.
_QUESTION_START = re.compile(rf"{_DECORATION}{_VERB} (?:it|this|that|there|the)\b", re.IGNORECASE)
# In "Is it a cat, and is it on the left?", a second question begins after the comma.
_COMMA_BETWEEN_QUESTIONS = re.compile(
    rf",\s*(?:(?:and|or|but)\s+)?(?={_VERB} (?:it|the object)\b)", re.IGNORECASE
)
# What may stand before a question without being part of it.
_LABEL = re.compile(
    rf"{_DECORATION}(?:"
    r"(?:(?:my |the )?(?:first |next |last |final )?question|q|turn|assistant|questioner)"  # "Question", "Q"
    r"\s*#?\d*[*_]*\s*[:.)：]"  # noqa: RUF001 - and then " 2:"
    r"|(?:\d+|[a-h])(?:[)\]:]|\.)(?!\w)|\d+\.(?=[^\W\d])"  # or "1." or "(a)"
    r"|(?:ok|okay|so|now|next|then|well|great|alright|sure|thanks|hmm+|first|finally)\s*,"  # or "Okay,"
    r")|\s*[*•-]\s+",  # or a bullet
    re.IGNORECASE,
)
# Closing brackets and decoration at the start of a question.
_LOOSE_START = re.compile(rf"^[)\]]*{_DECORATION}")
# Punctuation and empty brackets at the end. The lookbehind lets a match start only where such a run
# starts. Without it, the search would take quadratic time on a long run of punctuation.
_LOOSE_END = re.compile(r"(?<![\s.,:;!])(?:[(\[]\s*[)\]]|[\s.,:;!])*$")

# The patterns for answers, which are applied to lower-cased text.
_ANSWER_LABEL = re.compile(r"^\W*(?:answer|oracle|a)\W*:")
_NOT_APPLICABLE = re.compile(r"\bn[./] ?a\b")
_CLAUSE_END = re.compile(r"[.,;:!(\n–—]| - ")  # noqa: RUF001
_OUTER_PUNCTUATION = re.compile(r"^[\W_]+|[\W_]+$")
_ANSWER_SPELLINGS = {
    **dict.fromkeys(("yes", "y", "yeah", "yep", "true"), "Yes"),
    **dict.fromkeys(("no", "n", "nope", "false"), "No"),
    **dict.fromkeys(("n/a", "na", "not applicable"), "N/A"),
}


class Turn(NamedTuple):
    question: str  # what the Oracle is asked
    ignored: tuple[str, ...] = ()  # any further questions in the same text


@lru_cache(4096)  # the same text is parsed for the Oracle, for the Guesser and for the statistics
def read_turn(text: str) -> Turn:
    """Return the first question of a text, without labels, hints such as "(Yes/No)", or remarks around it.

    A text that holds nothing but one question is returned as it was written.
    """
    if _PLAIN_QUESTION.fullmatch(text):
        return Turn(text)
    sentences = _sentences(text)
    questions = [sentence for sentence in sentences if _is_question(sentence)]
    if not questions:  # nothing looks like a question, so the whole text is taken as one
        questions = [" ".join(sentences)]
    # If the cleaning removed no word, keep the original spelling and punctuation.
    lost_no_word = len(questions) == 1 and tokenize(questions[0]) == tokenize(text)
    if lost_no_word and not _LABEL.match(text):
        return Turn(text)
    first, *ignored = [_tidied(question) for question in questions]
    return Turn(first, tuple(ignored))


def read_answer(answer: object) -> str:
    """Return "Yes", "No" or "N/A" for a typed answer or a truth value, and refuse anything else.

    "**Yes**, it is." is an answer, but "No idea" and "Yes, no" are not.
    """
    if isinstance(answer, bool | np.bool_):
        return "Yes" if answer else "No"
    if isinstance(answer, str):
        meaning = _ANSWER_SPELLINGS.get(answer.lower()) or _answer_in_sentence(answer)
        if meaning:
            return meaning
    raise GuessWhatError(f"answer {answer!r} is not one of {', '.join(ANSWERS)}")


def _sentences(text: str) -> list[str]:
    """Split a text into sentences, without markup, hints and labels."""
    text = _MARKUP.sub(" ", text)
    text = _ACCENT_AS_APOSTROPHE.sub("'", text)
    text = _HINT.sub(" ", text)
    sentences = []
    for part in _SENTENCE_END.split(text):
        sentence = _without_labels(part)
        if _QUESTION_START.match(sentence):
            sentences += _COMMA_BETWEEN_QUESTIONS.split(sentence)
        else:
            sentences.append(sentence)
    return sentences


def _without_labels(sentence: str) -> str:
    while label := _LABEL.match(sentence):
        sentence = sentence[label.end() :]
    return sentence


def _is_question(sentence: str) -> bool:
    has_words = tokenize(sentence) != ["?"]  # `tokenize` always appends a question mark
    return has_words and (sentence[-1] in _QUESTION_MARKS or bool(_QUESTION_START.match(sentence)))


def _tidied(question: str) -> str:
    """Strip leftover punctuation and Markdown from both ends, and close with one question mark."""
    question = _LOOSE_START.sub("", question).strip().removesuffix("?")
    return _LOOSE_END.sub("", question) + "?"


def _answer_in_sentence(text: str) -> str | None:
    """Return the answer that the text's first clause gives, unless a later clause gives another."""
    text = unicodedata.normalize("NFKC", _MARKUP.sub(" ", text)).lower()
    text = _ANSWER_LABEL.sub("", text)
    text = _NOT_APPLICABLE.sub("na", text)  # or the dot of "n.a." would end a clause
    clauses = [_OUTER_PUNCTUATION.sub("", clause) for clause in _CLAUSE_END.split(text)]
    meanings = [_ANSWER_SPELLINGS.get(clause) for clause in clauses if clause]
    # A clause that is no answer, such as "it is", has the meaning None.
    if meanings and set(meanings) <= {meanings[0], None}:
        return meanings[0]
    return None
