"""Count games as they are read, for the summaries of `prepare` and of `guesswhat inspect`.

Whatever is *odd*, that is unusual but usable, is counted by its reason, so that nothing is cut silently.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from guesswhat.data.records import ANSWERS, Game, Object, Picture
from guesswhat.data.wording import LONGEST_QUESTION, tokenize

LONGEST_DIALOGUE = 100  # a dialogue with more questions is cut to this many
# Two reasons for which a box is odd. To overhang is to reach beyond an edge of the picture.
OVERHANGING = "boxes that overhang the picture"
NO_AREA = "boxes with no area"
EDGE_TOLERANCE_PIXELS = 1  # an overhang up to this size is not counted


class Census:
    """The running counts of one split."""

    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._answers: Counter[str] = Counter()
        self._odd: Counter[str] = Counter()
        self._games_by_object_count: Counter[int] = Counter()
        self._picture_ids: set[int] = set()
        self._games_without_questions = 0

    def admit(self, game: Game) -> Game:
        """Count a game, and return it with its dialogue cut to `LONGEST_DIALOGUE` questions."""
        self._statuses[game.status] += 1
        self._games_by_object_count[len(game.objects)] += 1
        self._picture_ids.add(game.picture.id)
        if not game.questions:
            self._games_without_questions += 1
        for answer in game.answers:
            self._answers[answer] += 1
        for reason in odd_boxes(game.picture, game.objects):
            self._odd[reason] += 1
        for question in game.questions:
            if _is_too_long(question):  # only counted here; `tokenize` cuts it when the game is stored
                self._odd[f"questions cut to {LONGEST_QUESTION} words"] += 1

        if len(game.questions) <= LONGEST_DIALOGUE:
            return game
        self._odd[f"dialogues cut to {LONGEST_DIALOGUE} questions"] += 1
        return game._replace(
            questions=game.questions[:LONGEST_DIALOGUE], answers=game.answers[:LONGEST_DIALOGUE]
        )

    def summary(self) -> dict[str, Any]:
        """Return the counts, and as `chance` the percentage of games that a random guess would win."""
        games = self._statuses.total()
        # A random guess wins a game with n objects with probability 1 / n.
        random_wins = sum(count / n for n, count in sorted(self._games_by_object_count.items()))
        return {
            "games": games,
            "pictures": len(self._picture_ids),
            "questions": self._answers.total(),
            "status": dict(sorted(self._statuses.items())),
            "answers": {answer: self._answers[answer] for answer in ANSWERS},
            "games_without_questions": self._games_without_questions,
            "odd": dict(sorted(self._odd.items())),
            "chance": 100 * random_wins / games,
        }


def odd_boxes(picture: Picture, objects: Iterable[Object]) -> Iterator[str]:
    """Yield the reason for each box that has no area or overhangs its picture."""
    right_edge = picture.width + EDGE_TOLERANCE_PIXELS
    bottom_edge = picture.height + EDGE_TOLERANCE_PIXELS
    for obj in objects:
        x, y, width, height = obj.bbox
        if width <= 0 or height <= 0:
            yield NO_AREA
        elif (
            x < -EDGE_TOLERANCE_PIXELS
            or y < -EDGE_TOLERANCE_PIXELS
            or x + width > right_edge
            or y + height > bottom_edge
        ):
            yield OVERHANGING


def _is_too_long(question: str) -> bool:
    """Return whether a question has more than `LONGEST_QUESTION` words."""
    # Each word takes at least a letter and a space, so a question this short need not be tokenized.
    if len(question) <= 2 * LONGEST_QUESTION:
        return False
    words = tokenize(question, max_words=None)[:-1]  # without the `?` that `tokenize` appends
    return len(words) > LONGEST_QUESTION
