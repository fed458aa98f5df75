"""The language measures of Shekhar et al. (2019), and two for the paper's "coarse to fine"."""

import random
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from guesswhat.data.wording import tokenize, wordings
from guesswhat.evaluation import keywords

TYPES = (*keywords.ATTRIBUTES, "object", "super_category", "other")

Dialogue = Sequence[tuple[str, str]]  # questions with their answers


class Question(NamedTuple):
    words: tuple[str, ...]  # without the `?`
    type: str
    precision: int  # of a location: 1 for a broad region, 2 for a place within one; else 0


class QuestionParser:
    """Tells a question's type by keyword: attribute before object before super-category."""

    def __init__(self, categories: Iterable[str] = (), super_categories: Iterable[str] = ()) -> None:
        objects, groups = (
            {" ".join(tokenize(text)[:-1]) for text in wordings(names).values()}
            for names in (categories, super_categories)
        )
        # The data's own names outrank the lists. In COCO, person is both, and counts as an object.
        self._objects = keywords.OBJECTS - groups | objects
        self._groups = keywords.SUPER_CATEGORIES | groups
        self._read: dict[str, Question] = {}

    def __call__(self, text: str) -> Question:
        if text not in self._read:
            words = tuple(tokenize(text)[:-1])
            kind, have = self._type(words), set(words)
            precision = 2 if have & keywords.PLACES else 1 if have & keywords.REGIONS else 0
            self._read[text] = Question(words, kind, precision * (kind == "location"))
        return self._read[text]

    def _type(self, words: tuple[str, ...]) -> str:
        phrases = {" ".join(words[i : i + n]) for i in range(len(words)) for n in (1, 2, 3)}
        phrases |= {phrase.removesuffix(plural) for phrase in phrases for plural in ("s", "es")}
        # "An orange?" names an object, and "orange?" a colour.
        describing = set(
            words[:-1] if words[-2:-1] in (("a",), ("an",)) and words[-1] in self._objects else words
        )
        for kind, known in keywords.ATTRIBUTES.items():
            if describing & known:
                return kind
        return (
            "object" if phrases & self._objects else "super_category" if phrases & self._groups else "other"
        )


def _percent(hits: Iterable[bool]) -> float | None:
    hits = list(hits)
    return 100 * sum(hits) / len(hits) if hits else None


def measure_questions(
    questions: Sequence[str], read: QuestionParser, count: int, seed: int
) -> dict[str, float]:
    """Measure `count` of the questions, drawn at random. Diversity falls as a corpus grows."""
    drawn = [read(text) for text in random.Random(seed).sample(questions, count)]
    words = [word for question in drawn for word in question.words]
    return {
        "words": len(words) / count,
        "lexical_diversity": 100 * len(set(words)) / max(1, len(words)),
        "question_diversity": 100 * len({question.words for question in drawn}) / count,
    } | {kind: 100 * sum(question.type == kind for question in drawn) / count for kind in TYPES}


def measure_dialogues(dialogues: Sequence[Dialogue], read: QuestionParser) -> dict[str, float]:
    """Return shares in percent. One of no cases is left out."""
    games = [[(read(question), answer.lower() == "yes") for question, answer in turns] for turns in dialogues]
    after_yes = [(a.type, b.type) for turns in games for (a, yes), (b, _) in pairwise(turns) if yes]
    measures = {
        "repeats": _percent(len({question.words for question, _ in turns}) < len(turns) for turns in games),
        "after_super_category": _percent(
            then == "object" or then in keywords.ATTRIBUTES
            for was, then in after_yes
            if was == "super_category"
        ),
        "after_object": _percent(then in keywords.ATTRIBUTES for was, then in after_yes if was == "object"),
        "narrows_category": _percent(_narrows(turns, "type", "super_category", "object") for turns in games),
        "narrows_position": _percent(_narrows(turns, "precision", 1, 2) for turns in games),
    }
    return {name: value for name, value in measures.items() if value is not None}


def _narrows(turns: Sequence[tuple[Question, bool]], field: str, coarse: object, fine: object) -> bool:
    """Tell whether a Yes to a coarse question is followed, at any later turn, by a Yes to a new, fine one.

    A fine question that gets a No need not lie within the coarse one: "animal? Yes", "car? No".
    """
    confirmed = [getattr(question, field) for question in dict.fromkeys(q for q, yes in turns if yes)]
    return coarse in confirmed and fine in confirmed[confirmed.index(coarse) :]
