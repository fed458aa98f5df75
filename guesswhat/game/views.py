"""What a questioner or a guesser that the user has written is shown of a game.

Such a player is a plain function, which is given a list of these views. `guesswhat.notebook` exports the
types, so this module must not import torch.
"""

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
    # The words of the last question that are not in the Oracle's vocabulary.
    unknown_words: list[str] = field(default_factory=list, kw_only=True)
    # What an object detector found in the picture, if this player is given that.
    detections: Sequence[Detection] = field(default=(), kw_only=True, repr=False)


@dataclass(frozen=True)
class GuesserView(QuestionerView):
    """One finished dialogue, and the objects to choose from."""

    objects: list[tuple[str, tuple[float, float, float, float]]]  # a category, and x, y, width and height
    size: tuple[int, int]  # the picture's width and height, in the boxes' pixels
    # With features.objects, the image features of each object's crop, as a tensor [objects, size].
    crops: Any = field(default=None, kw_only=True, repr=False)


Ask = Callable[[list[QuestionerView]], Sequence[str | None]]
"""A questioner. It returns the next question of each game. None or an empty text ends that dialogue."""

Guess = Callable[[list[GuesserView]], Sequence[int]]
"""A guesser. It returns, for each game, the index of one of its objects."""
