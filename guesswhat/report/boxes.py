"""Draw a game: each object numbered, the target in black and white, each guess with its agent's letter."""

from collections import defaultdict
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from guesswhat.data.games.records import Game

_SIDE, _MARGIN, _TAG, _DASH = 448, 26, 15, 9

_Box = tuple[float, float, float, float]  # left, top, right, bottom


class Guess(NamedTuple):
    index_of_object: int
    letter: str
    colour: str


def draw_boxes(game: Game, photo: Image.Image | None, guesses: list[Guess]) -> Image.Image:
    """An object that several agents guess gets one frame, with dashes in each of their colours."""
    scale = _SIDE / max(game.picture.width, game.picture.height)
    size = max(1, round(scale * game.picture.width)), max(1, round(scale * game.picture.height))
    image = Image.new("RGB", (size[0] + 2 * _MARGIN, size[1] + 2 * _MARGIN), "white")
    image.paste(photo.resize(size) if photo else Image.new("RGB", size, "#eeeeee"), (_MARGIN, _MARGIN))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(13)

    def bounds(index: int, out: int) -> _Box:
        """`out` is counted from the target's frame, or from the box of any other object."""
        x, y, width, height = (scale * value for value in game.objects[index].bbox)
        left, top, out = x + _MARGIN, y + _MARGIN, out + 4 * (index == game.target)
        return left - out, top - out, left + max(width, 1) + out, top + max(height, 1) + out

    def tag(left: float, top: float, text: str, ground: str) -> None:
        pen.rectangle((left, top, left + max(_TAG - 1, font.getlength(text) + 4), top + _TAG), fill=ground)
        pen.text((left + 3, top), text, "white", font)

    for index in range(len(game.objects)):
        pen.rectangle(bounds(index, 0), outline="#555555")
    pen.rectangle(bounds(game.target, 0), outline="black", width=5)
    pen.rectangle(bounds(game.target, -2), outline="white")
    by_object = defaultdict(list)
    for guess in guesses:
        by_object[guess.index_of_object].append(guess)
    for index, own in by_object.items():
        _dashes(pen, bounds(index, 3), [guess.colour for guess in own])
    for index in sorted(range(len(game.objects)), key=lambda index: index == game.target):
        left, top, _, _ = bounds(index, 5 * (index in by_object))
        label, ground = (
            (f"{index + 1} target", "black") if index == game.target else (str(index + 1), "#555555")
        )
        tag(max(0, left), max(0, top - _TAG), label, ground)  # above the box, or it would hide a small object
    for index, own in by_object.items():
        left, _, _, bottom = bounds(index, 5)
        left = max(0, min(left, image.width - _TAG * len(own)))
        for place, guess in enumerate(own):
            tag(left + _TAG * place, min(bottom, image.height - _TAG - 1), guess.letter, guess.colour)
    return image


def _dashes(pen: ImageDraw.ImageDraw, box: _Box, colours: list[str]) -> None:
    left, top, right, bottom = box
    turns = cycle(colours)
    for start, end in pairwise([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]):
        count = 2 + min(_SIDE, round(np.abs(np.subtract(end, start)).sum() / _DASH))
        for a, b in pairwise(np.linspace(start, end, count).tolist()):
            pen.line([*a, *b], fill=next(turns), width=4)
