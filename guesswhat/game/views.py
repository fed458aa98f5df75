"""What a questioner or a guesser of your own is shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from guesswhat.data.detections import Detection


@dataclass(frozen=True)
class QuestionerView:
    """One game so far. It holds neither the target nor the objects."""

    dialogue: list[tuple[str, str]]  # each question with its answer: Yes, No or N/A
    picture: Callable[[], Image.Image] = field(repr=False)  # call it to open the picture
    unknown_words: list[str] = field(default_factory=list, kw_only=True)  # those of the last question
    detections: Sequence[Detection] = field(default=(), kw_only=True, repr=False)  # if the project has them


@dataclass(frozen=True)
class GuesserView(QuestionerView):
    """One finished dialogue, and the objects to choose from."""

    objects: list[tuple[str, tuple[float, float, float, float]]]  # a category, and x, y, width and height
    size: tuple[int, int]  # the picture's width and height, in the boxes' pixels
    # With features.objects, a tensor [objects, size].
    crops: Any = field(default=None, kw_only=True, repr=False)


Ask = Callable[[list[QuestionerView]], Sequence[str | None]]
"""Returns the next question of each game, or None or an empty one to end its dialogue."""

Guess = Callable[[list[GuesserView]], Sequence[int]]
"""Returns, for each game, the index of one of its objects."""
