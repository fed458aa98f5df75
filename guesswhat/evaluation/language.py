"""Measure the language of an agent's questions, for the report.

The measures are those of Shekhar et al. (2019): the length and the diversity of the questions, how often a
game repeats a question, and what follows a Yes. Two more test the claim of Zhao & Tresp (2018) that tempered
training makes dialogues go from coarse questions to fine ones.

Most measures rest on a question's *type*, which comes from its keywords (see keywords.py). The type is a kind
of attribute ("is it red?"), an object ("is it a dog?"), a super-category ("is it an animal?"), or other.
"""

import random
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from guesswhat.data.wording import tokenize, wordings
from guesswhat.evaluation import keywords

TYPES = (*keywords.ATTRIBUTES, "object", "super_category", "other")
_LONGEST_NAME = 3  # in words. A category with a longer name is not recognised in a question

Dialogue = Sequence[tuple[str, str]]  # each question with its answer


class Question(NamedTuple):
    """A question as `QuestionParser` reads it."""

    words: tuple[str, ...]  # without the question mark
    type: str  # one of TYPES
    location: Literal["region", "place"] | None  # a broad region ("left"), or a place within one ("far left")


class _ParsedTurn(NamedTuple):
    question: Question
    is_yes: bool


class QuestionParser:
    """Tells a question's type by its keywords.

    A question with keywords of several types gets the first in TYPES, so "a red car?" is about colour.
    """

    def __init__(self, categories: Iterable[str] = (), super_categories: Iterable[str] = ()) -> None:
        """Add the names of the data's categories and super-categories to the keywords.

        A keyword for an object stops being one if the data uses it as a super-category. A name that the data
        has both as a category and as a super-category, as COCO has "person", counts as an object.
        """
        group_names = _as_in_questions(super_categories)
        self._objects = (keywords.OBJECTS - group_names) | _as_in_questions(categories)
        self._super_categories = keywords.SUPER_CATEGORIES | group_names
        self._cache: dict[str, Question] = {}  # agents ask the same few questions many times

    def __call__(self, text: str) -> Question:
        if text not in self._cache:
            words = _words_of(text)
            question_type = self._type(words)
            location = _location(words) if question_type == "location" else None
            self._cache[text] = Question(words, question_type, location)
        return self._cache[text]

    def _type(self, words: tuple[str, ...]) -> str:
        """Return the first of TYPES that the question has a keyword of."""
        # "An orange?" names an object, whereas "orange?" names a colour.
        ends_with_object = len(words) >= 2 and words[-2] in ("a", "an") and words[-1] in self._objects
        describing_words = set(words[:-1] if ends_with_object else words)
        for attribute, attribute_words in keywords.ATTRIBUTES.items():
            if describing_words & attribute_words:
                return attribute
        phrases = _phrases(words)
        if phrases & self._objects:
            return "object"
        if phrases & self._super_categories:
            return "super_category"
        return "other"


def _words_of(text: str) -> tuple[str, ...]:
    """Return the tokens without the question mark, which `tokenize` always puts last."""
    return tuple(tokenize(text)[:-1])


def _as_in_questions(names: Iterable[str]) -> set[str]:
    """Return the names of categories as they are written in a tokenized question."""
    return {" ".join(_words_of(text)) for text in wordings(names).values()}


def _phrases(words: tuple[str, ...]) -> set[str]:
    """Return every n-gram of up to _LONGEST_NAME words, each also with a plural's "s" or "es" removed."""
    phrases: set[str] = set()
    for start in range(len(words)):
        for length in range(1, _LONGEST_NAME + 1):
            phrase = " ".join(words[start : start + length])
            phrases.update((phrase, phrase.removesuffix("s"), phrase.removesuffix("es")))
    return phrases


def _location(words: tuple[str, ...]) -> Literal["region", "place"] | None:
    if keywords.PLACES.intersection(words):
        return "place"
    if keywords.REGIONS.intersection(words):
        return "region"
    return None


def measure_questions(
    questions: Sequence[str], parse: QuestionParser, count: int, seed: int
) -> dict[str, float]:
    """Draw `count` questions at random. Return their mean length, their diversity, and each type's share.

    Lexical diversity is the type-token ratio: distinct words over all words. Question diversity is the same
    for whole questions. Both fall as a corpus grows, so agents can be compared only at the same `count`.
    All values but the length are in percent.
    """
    drawn = [parse(text) for text in random.Random(seed).sample(questions, count)]
    words = [word for question in drawn for word in question.words]
    measures = {
        "words": len(words) / count,
        "lexical_diversity": 100 * len(set(words)) / max(1, len(words)),
        "question_diversity": 100 * len({question.words for question in drawn}) / count,
    }
    for question_type in TYPES:
        measures[question_type] = 100 * sum(question.type == question_type for question in drawn) / count
    return measures


def measure_dialogues(dialogues: Sequence[Dialogue], parse: QuestionParser) -> dict[str, float]:
    """Return the measures of whole dialogues, in percent. A measure with no case to count is left out.

    Each is a share of games or of questions:

    - `repeats`: of all games, those in which a question is asked twice.
    - `after_super_category`: of the questions that follow a Yes to a super-category, those that are about
      an object or an attribute.
    - `after_object`: of the questions that follow a Yes to an object, those that are about an attribute.
    - `narrows_category`: of all games, those with a Yes to a super-category, and later a Yes to an object.
    - `narrows_position`: of all games, those with a Yes to a region ("left"), and later a Yes to a place
      within a region ("far left").
    """
    games = []
    for dialogue in dialogues:
        games.append([_ParsedTurn(parse(question), answer.lower() == "yes") for question, answer in dialogue])
    attributes = keywords.ATTRIBUTES
    # For each game: the questions that got a Yes, their types, and their locations.
    confirmed = [_confirmed_questions(turns) for turns in games]
    types = [[question.type for question in questions] for questions in confirmed]
    locations = [[question.location for question in questions] for questions in confirmed]
    # For each measure: a boolean for every game or question that it counts.
    cases = {
        "repeats": [len({turn.question.words for turn in turns}) < len(turns) for turns in games],
        "after_super_category": [
            next_type == "object" or next_type in attributes
            for next_type in _types_after_yes(games, "super_category")
        ],
        "after_object": [next_type in attributes for next_type in _types_after_yes(games, "object")],
        "narrows_category": [_comes_before("super_category", "object", of_game) for of_game in types],
        "narrows_position": [_comes_before("region", "place", of_game) for of_game in locations],
    }
    return {name: 100 * sum(outcomes) / len(outcomes) for name, outcomes in cases.items() if outcomes}


def _types_after_yes(games: Sequence[Sequence[_ParsedTurn]], question_type: str) -> list[str]:
    """Return the type of every question that directly follows a Yes to a question of `question_type`."""
    next_types = []
    for turns in games:
        for turn, next_turn in pairwise(turns):
            if turn.is_yes and turn.question.type == question_type:
                next_types.append(next_turn.question.type)
    return next_types


def _confirmed_questions(turns: Sequence[_ParsedTurn]) -> list[Question]:
    """Return the questions that got a Yes, in order and without repeats.

    Only these can show that a dialogue narrows. A fine question that gets a No need not lie within the coarse
    question before it: "animal? Yes", "car? No".
    """
    return list(dict.fromkeys(turn.question for turn in turns if turn.is_yes))


def _comes_before(coarse: str, fine: str, sequence: Sequence[str | None]) -> bool:
    """Tell whether `fine` occurs anywhere after the first `coarse`."""
    return coarse in sequence and fine in sequence[sequence.index(coarse) :]
