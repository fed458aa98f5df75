"""One game as plain Python values, whichever file or script it came from.

In a game, one object of a picture is the secret *target*. One player asks yes-or-no questions about the
target, another answers them, and the game is a success if the first player then picks the target.
"""

from typing import NamedTuple

SPLITS = ("train", "valid", "test")
ANSWERS = ("Yes", "No", "N/A")
STATUSES = ("success", "failure", "incomplete")
_HELD_OUT_SHARE = 0.15  # the size of the validation split, and also of the test split

Dialogue = list[tuple[str, str]]  # each question with its answer
Box = tuple[float, float, float, float]  # the x and y of the top left corner, the width and the height


class Picture(NamedTuple):
    """What the annotations say about a picture. The pixels stay in their file."""

    id: int
    file_name: str
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


class Object(NamedTuple):
    id: int
    category: str
    category_id: int  # as in the raw files. The models use the vocabulary's numbers instead
    bbox: Box  # in pixels


class Scene(NamedTuple):
    """A picture with its objects, on which games can be played."""

    picture: Picture
    objects: list[Object]


class Game(NamedTuple):
    """A game of the dataset, played by people or by our script: its picture, objects, target and dialogue."""

    id: int
    status: str  # one of STATUSES
    picture: Picture
    objects: list[Object]
    target: int  # an index into `objects`
    questions: list[str]
    answers: list[str]  # each is one of ANSWERS


def split_sizes(total: int) -> dict[str, int]:
    """Return how many of `total` items go to each split: 70, 15 and 15 percent, as in the real dataset."""
    held_out = max(1, round(_HELD_OUT_SHARE * total))
    return {"train": total - 2 * held_out, "valid": held_out, "test": held_out}
