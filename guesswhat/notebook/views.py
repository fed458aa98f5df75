"""What a questioner or a guesser of your own is shown, and what it scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd
from PIL import Image


@dataclass(frozen=True)
class QuestionerView:
    """One game so far. It holds neither the target nor the objects."""

    dialogue: list[tuple[str, str]]  # each question with its answer: Yes, No or N/A
    picture: Callable[[], Image.Image] = field(repr=False)  # call it to open the picture


@dataclass(frozen=True)
class GuesserView(QuestionerView):
    """One finished dialogue, and the objects to choose from."""

    objects: list[tuple[str, tuple[float, float, float, float]]]  # a category, and x, y, width and height
    size: tuple[int, int]  # the picture's width and height, in the boxes' pixels


Ask = Callable[[list[QuestionerView]], Sequence[str | None]]
"""Returns the next question of each game, or None to end its dialogue."""

Guess = Callable[[list[GuesserView]], Sequence[int]]
"""Returns, for each game, the index of one of its objects."""


@dataclass(frozen=True, eq=False)
class Score:
    success: float  # in percent
    interval: tuple[float, float]  # 95%, for other pictures like these
    games: pd.DataFrame = field(repr=False)
