"""Draw a game: the target in a solid green frame, and each wrong guess in a dashed red one.

Objects often overlap, so the labels stand in a column beside the picture, each with a line to its object.
"""

import textwrap
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from guesswhat.data.records import Game

RIGHT, WRONG = "#00704F", "#C03600"
_SIDE, _MARGIN, _GAP, _WIDTH, _LINE, _DASH = 416, 8, 26, 148, 19, 7
_LETTERS = 16  # characters in a line of a label

Box = tuple[float, float, float, float]  # left, top, right, bottom


class Label(NamedTuple):
    index_of_object: int
    lines: list[str]
    box: Box


def _size(game: Game) -> tuple[int, int]:
    scale = _SIDE / max(game.picture.size)
    return max(1, round(scale * game.picture.width)), max(1, round(scale * game.picture.height))


def frames(game: Game) -> list[Box]:
    """Return each object's frame. It is cut at the picture's edge, and lies just outside the box."""
    boxes, size = np.array([each.bbox for each in game.objects], float), _size(game)
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) * _SIDE / max(game.picture.size)
    return [tuple(box) for box in (corners.clip(0, size * 2) + _MARGIN + [-2, -2, 2, 2]).tolist()]


def labels(game: Game, guesses: dict[str, int]) -> list[Label]:
    """`guesses` has the index of each agent's object, by its letter."""
    middles = {index: (box[1] + box[3]) / 2 for index, box in enumerate(frames(game))}
    order, texts = sorted({game.target, *guesses.values()}, key=lambda index: (middles[index], index)), []
    for index in order:
        letters = " ".join(letter for letter, guess in guesses.items() if guess == index) or "nobody"
        heading = f"{index + 1}: {'the target' if index == game.target else 'wrong'}"
        texts.append([heading, *textwrap.wrap(f"picked by {letters}", _LETTERS)])
    heights, left = [_LINE * len(lines) + 12 for lines in texts], _MARGIN + _size(game)[0] + _GAP
    found, free = [], float(_MARGIN)
    for place, (index, lines, height) in enumerate(zip(order, texts, heights, strict=True)):
        lowest = _MARGIN + _size(game)[1] - sum(heights[place:])  # leaves room for the labels below
        top = max(free, min(middles[index] - height / 2, lowest))
        found.append(Label(index, lines, (left, top, left + _WIDTH, top + height - 6)))
        free = top + height
    return found


def draw_boxes(game: Game, photo: Image.Image | None, guesses: dict[str, int]) -> Image.Image:
    size, boxes, placed = _size(game), frames(game), labels(game, guesses)
    _, _, right, bottom = placed[-1].box
    image = Image.new(
        "RGB", (round(right + _MARGIN), round(max(bottom, size[1] + _MARGIN) + _MARGIN)), "white"
    )
    image.paste(photo.resize(size) if photo else Image.new("RGB", size, "#eeeeee"), (_MARGIN, _MARGIN))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    for box in boxes:
        pen.rectangle(box, outline="#777777")
    for index, lines, label in sorted(placed, key=lambda label: label.index_of_object == game.target):
        is_target, (left, top, right, bottom) = index == game.target, boxes[index]
        colour, end = RIGHT if is_target else WRONG, (right, (top + bottom) / 2)
        corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        leader = [(label[0], (label[1] + label[3]) / 2), end]
        pen.line(corners, "white", 5)
        pen.line(leader, "white", 4)
        pen.line(leader, colour, 2)
        for start, stop in pairwise(corners):
            points = np.linspace(start, stop, 2 + 2 * round(np.hypot(*np.subtract(stop, start)) / _DASH / 2))
            for a, b in list(pairwise(points.tolist()))[:: 1 if is_target else 2]:
                pen.line([*a, *b], colour, 3)
        pen.circle((end[0] + 2, end[1]), 4, colour, "white")
        pen.rectangle(label, colour if is_target else "white", colour, 2)
        for number, line in enumerate(lines):
            pen.text(
                (label[0] + 7, label[1] + 3 + _LINE * number), line, "white" if is_target else colour, font
            )
    return image
