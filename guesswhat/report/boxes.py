"""Draw a game for samples.py: the target in a solid green frame, and each wrong guess in a dashed red one.

The target is the object that the agents had to find. Each agent is known by a letter, and the argument
`guesses` maps that letter to the index of the object that the agent picked. An object's *box* is its bounding
box in the data, and its *frame* is the rectangle that is drawn around it. Objects often overlap, so the
labels stand in a column to the right of the picture, each with a line to its object. Lengths are in pixels.
"""

import textwrap
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from guesswhat.data.records import Game

TARGET_COLOUR = "#00704F"
WRONG_COLOUR = "#C03600"
_OTHER_OBJECTS_COLOUR = "#777777"
_BLANK_COLOUR = "#eeeeee"  # fills the picture's area if there is no photo

_LONGER_SIDE = 416  # of the picture, as it is drawn
_MARGIN = 8
_FRAME_OFFSET = 2  # a frame lies this far outside its object's box
_DASH_LENGTH = 7
_GAP_BEFORE_LABELS = 26
_GAP_BETWEEN_LABELS = 6
_LABEL_WIDTH = 148
_TEXT_INDENT = 7
_TEXT_PADDING = 3  # above and below a label's text
_FONT_SIZE = 16
_LINE_HEIGHT = 19
_CHARACTERS_PER_LINE = 16


class Corners(NamedTuple):
    """A rectangle in the drawing, given by its edges."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle_y(self) -> float:
        return (self.top + self.bottom) / 2


class Label(NamedTuple):
    """The text that says which agents picked an object, and the rectangle in which that text stands."""

    object_index: int
    lines: list[str]
    corners: Corners


def draw_boxes(game: Game, photo: Image.Image | None, guesses: dict[str, int]) -> Image.Image:
    """Return the game's picture with a frame around every object, and the target and the guesses labelled."""
    width, height = _drawn_size(game)
    frames = object_frames(game)
    labels = place_labels(game, guesses)

    # If there are many labels, the lowest reaches below the picture, and the image must be taller.
    last_label = labels[-1].corners
    image_width = round(last_label.right + _MARGIN)
    image_height = round(max(last_label.bottom, height + _MARGIN) + _MARGIN)
    image = Image.new("RGB", (image_width, image_height), "white")
    picture = photo.resize((width, height)) if photo else Image.new("RGB", (width, height), _BLANK_COLOUR)
    image.paste(picture, (_MARGIN, _MARGIN))

    pen = ImageDraw.Draw(image)
    for frame in frames:
        pen.rectangle(frame, outline=_OTHER_OBJECTS_COLOUR)
    # The target is drawn last, so that it lies on top.
    for label in sorted(labels, key=lambda label: label.object_index == game.target):
        is_target = label.object_index == game.target
        _highlight_object(pen, frames[label.object_index], label, is_target)
        _draw_label(pen, label, is_target)
    return image


def object_frames(game: Game) -> list[Corners]:
    """Return each object's frame, which lies just outside its box. A box is cut at the picture's edge."""
    width, height = _drawn_size(game)
    boxes = np.array([game_object.bbox for game_object in game.objects], float)  # [objects, 4]
    top_left = boxes[:, :2]
    bottom_right = top_left + boxes[:, 2:]  # a box is x, y, width and height
    corners = np.hstack([top_left, bottom_right]) * _LONGER_SIDE / max(game.picture.size)  # as drawn
    corners = corners.clip(0, (width, height, width, height))
    outwards = [-_FRAME_OFFSET, -_FRAME_OFFSET, _FRAME_OFFSET, _FRAME_OFFSET]
    frames = corners + _MARGIN + outwards
    return [Corners(left, top, right, bottom) for left, top, right, bottom in frames.tolist()]


def place_labels(game: Game, guesses: dict[str, int]) -> list[Label]:
    """Return a label for the target and for each guessed object, from top to bottom.

    Each label is as nearly level with its object as it can be without covering another label.
    """
    width, height = _drawn_size(game)
    frames = object_frames(game)
    indices = sorted({game.target, *guesses.values()}, key=lambda index: (frames[index].middle_y, index))
    texts = [_label_lines(game, index, guesses) for index in indices]
    # A label's slot is the label together with the gap below it.
    slot_heights = [_LINE_HEIGHT * len(lines) + 2 * _TEXT_PADDING + _GAP_BETWEEN_LABELS for lines in texts]

    left = _MARGIN + width + _GAP_BEFORE_LABELS
    first_free_y = float(_MARGIN)
    labels = []
    for position, index in enumerate(indices):
        slot_height = slot_heights[position]
        level_top = frames[index].middle_y - slot_height / 2  # would put the label level with its object
        lowest_top = _MARGIN + height - sum(slot_heights[position:])  # leaves room for the labels below
        # y grows downward. Stay above `lowest_top` if possible, but never cover the previous label.
        top = max(first_free_y, min(level_top, lowest_top))
        first_free_y = top + slot_height
        corners = Corners(left, top, left + _LABEL_WIDTH, first_free_y - _GAP_BETWEEN_LABELS)
        labels.append(Label(index, texts[position], corners))
    return labels


def _drawn_size(game: Game) -> tuple[int, int]:
    """Return the width and the height at which the picture is drawn."""
    scale = _LONGER_SIDE / max(game.picture.size)
    width = max(1, round(scale * game.picture.width))
    height = max(1, round(scale * game.picture.height))
    return width, height


def _label_lines(game: Game, object_index: int, guesses: dict[str, int]) -> list[str]:
    """Return a label's text, such as ["3: wrong", "picked by A C"]. Objects are numbered from 1."""
    role = "the target" if object_index == game.target else "wrong"
    letters = [letter for letter, guess in guesses.items() if guess == object_index]
    pickers = " ".join(letters) or "nobody"
    return [f"{object_index + 1}: {role}", *textwrap.wrap(f"picked by {pickers}", _CHARACTERS_PER_LINE)]


def _highlight_object(pen: ImageDraw.ImageDraw, frame: Corners, label: Label, is_target: bool) -> None:
    """Draw the object's frame in colour, and a line from its label that ends in a dot on the frame."""
    colour = TARGET_COLOUR if is_target else WRONG_COLOUR
    left, top, right, bottom = frame
    outline = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    line_to_label = [(label.corners.left, label.corners.middle_y), (right, frame.middle_y)]

    # Wider white lines lie under the coloured ones, so that those show on any photo.
    pen.line(outline, "white", width=5)
    pen.line(line_to_label, "white", width=4)
    pen.line(line_to_label, colour, width=2)
    for start, stop in pairwise(outline):
        pieces = _cut_into_pieces(start, stop)
        for piece in pieces if is_target else pieces[::2]:  # every second piece makes a dashed line
            pen.line(piece, colour, width=3)
    pen.circle((right + 2, frame.middle_y), radius=4, fill=colour, outline="white")


def _cut_into_pieces(start: tuple[float, float], stop: tuple[float, float]) -> list[list[float]]:
    """Cut a line into pieces [x0, y0, x1, y1]. Their number is odd, so a dashed line ends in dashes."""
    length = np.hypot(stop[0] - start[0], stop[1] - start[1])
    piece_count = 1 + 2 * round(length / _DASH_LENGTH / 2)
    points = np.linspace(start, stop, piece_count + 1).tolist()
    return [[x0, y0, x1, y1] for (x0, y0), (x1, y1) in pairwise(points)]


def _draw_label(pen: ImageDraw.ImageDraw, label: Label, is_target: bool) -> None:
    """Draw the target's label in white on green, and a wrong guess's in red on white."""
    if is_target:
        pen.rectangle(label.corners, fill=TARGET_COLOUR, outline=TARGET_COLOUR, width=2)
        text_colour = "white"
    else:
        pen.rectangle(label.corners, fill="white", outline=WRONG_COLOUR, width=2)
        text_colour = WRONG_COLOUR
    font = ImageFont.load_default(_FONT_SIZE)
    for number, line in enumerate(label.lines):
        x = label.corners.left + _TEXT_INDENT
        y = label.corners.top + _TEXT_PADDING + _LINE_HEIGHT * number
        pen.text((x, y), line, text_colour, font)
