"""The *views* of a game: what a questioner or a guesser that the user has written is allowed to see.

Such a player is a plain function (`Ask` or `Guess`, below), which is given a list with a view of each game.
This module must not import torch, because `guesswhat.notebook` imports it and should load without torch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from guesswhat.data.detections import Detection


@dataclass(frozen=True)
class QuestionerView:
    """A game in progress. The questioner is told neither the target nor the candidate objects."""

    dialogue: list[tuple[str, str]]  # each question with its answer: Yes, No or N/A
    picture: Callable[[], Image.Image] = field(repr=False)  # call it to open the picture
    # The words of the last question that are not in the Oracle's vocabulary.
    unknown_words: list[str] = field(default_factory=list, kw_only=True)
    # What an object detector found in the picture. It is empty unless the player is given detections.
    detections: Sequence[Detection] = field(default=(), kw_only=True, repr=False)
    # Each distinct question that the Oracle was trained on, the commonest first. A prompt can show some.
    oracle_questions: Sequence[str] = field(default=(), kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class GuesserView(QuestionerView):
    """One finished dialogue, and the objects to choose from."""

    # Each object's category, and its box as x, y, width and height in pixels.
    objects: list[tuple[str, tuple[float, float, float, float]]]
    size: tuple[int, int]  # the picture's width and height in pixels
    # The image features of each object's box, as a tensor [objects, feature size]. It is None unless
    # `features.objects` is set in params.yaml.
    crops: Any = field(default=None, kw_only=True, repr=False)


Ask = Callable[[list[QuestionerView]], Sequence[str | None]]
"""A questioner. It returns the next question of each game. None or an empty text ends that dialogue."""

Guess = Callable[[list[GuesserView]], Sequence[int]]
"""A guesser. It returns, for each game, the index of one of its objects."""
