"""One game as plain values, whichever file or script it came from."""

from typing import NamedTuple

SPLITS = ("train", "valid", "test")
ANSWERS = ("Yes", "No", "N/A")
STATUSES = ("success", "failure", "incomplete")

Dialogue = list[tuple[str, str]]  # each question with its answer
Box = tuple[float, float, float, float]  # x, y, width and height, from the top left


class Picture(NamedTuple):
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
    category_id: int
    bbox: Box  # in pixels


class Scene(NamedTuple):
    picture: Picture
    objects: list[Object]


class Game(NamedTuple):
    id: int
    status: str
    picture: Picture
    objects: list[Object]
    target: int  # an index into `objects`
    questions: list[str]
    answers: list[str]


def split_sizes(total: int) -> dict[str, int]:
    """Share out `total` as the real dataset's splits do: 70, 15 and 15 percent."""
    held_out = max(1, round(0.15 * total))
    return {"train": total - 2 * held_out, "valid": held_out, "test": held_out}
