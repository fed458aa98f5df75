"""Count games and what is odd about them, so that nothing is dropped or cut silently."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from guesswhat.data.records import ANSWERS, Game, Object, Picture
from guesswhat.data.wording import LONGEST_QUESTION, tokenize

LONGEST_DIALOGUE = 100
OVERHANGING, NO_AREA = "boxes that overhang the picture", "boxes with no area"


def odd_boxes(picture: Picture, objects: Iterable[Object]) -> Iterator[str]:
    right, bottom = picture.width + 1, picture.height + 1  # a pixel's grace, for rounding
    for _, _, _, (x, y, width, height) in objects:
        if width <= 0 or height <= 0:
            yield NO_AREA
        elif x < -1 or y < -1 or x + width > right or y + height > bottom:
            yield OVERHANGING


class Census:
    def __init__(self) -> None:
        self.statuses, self.answers, self.odd = Counter[str](), Counter[str](), Counter[str]()
        self.objects, self.pictures, self.silent = Counter[int](), set[int](), 0

    def admit(self, game: Game) -> Game:
        """Count a game, and return it with its dialogue cut to `LONGEST_DIALOGUE` questions."""
        self.statuses[game.status] += 1
        self.objects[len(game.objects)] += 1
        self.pictures.add(game.picture.id)
        self.silent += not game.questions
        for answer in game.answers:
            self.answers[answer] += 1
        for reason in odd_boxes(game.picture, game.objects):
            self.odd[reason] += 1
        for question in game.questions:
            if len(question) > 2 * LONGEST_QUESTION and len(tokenize(question, None)) > LONGEST_QUESTION + 1:
                self.odd[f"questions cut to {LONGEST_QUESTION} words"] += 1
        if len(game.questions) <= LONGEST_DIALOGUE:
            return game
        self.odd[f"dialogues cut to {LONGEST_DIALOGUE} questions"] += 1
        return game._replace(
            questions=game.questions[:LONGEST_DIALOGUE], answers=game.answers[:LONGEST_DIALOGUE]
        )

    def summary(self) -> dict[str, Any]:
        games = self.statuses.total()
        return {
            "games": games,
            "pictures": len(self.pictures),
            "questions": self.answers.total(),
            "status": dict(sorted(self.statuses.items())),
            "answers": {answer: self.answers[answer] for answer in ANSWERS},
            "games_without_questions": self.silent,
            "odd": dict(sorted(self.odd.items())),
            "chance": 100 * sum(count / objects for objects, count in sorted(self.objects.items())) / games,
        }
