"""Draw a game: each object numbered, the target in black and white, and each guess in its own colour."""

from collections import Counter

from PIL import Image, ImageDraw, ImageFont

from guesswhat.data.games.records import Game

_SIDE, _MARGIN, _LINE = 448, 22, 2


def draw_boxes(game: Game, photo: Image.Image | None, guesses: list[tuple[int, str]]) -> Image.Image:
    """`guesses` are objects' indices with colours. Guesses of one object lie around each other."""
    scale = _SIDE / max(game.picture.width, game.picture.height)
    size = max(1, round(scale * game.picture.width)), max(1, round(scale * game.picture.height))
    image = Image.new("RGB", (size[0] + 2 * _MARGIN, size[1] + 2 * _MARGIN), "white")
    image.paste(photo.resize(size) if photo else Image.new("RGB", size, "#eeeeee"), (_MARGIN, _MARGIN))
    pen, font, rings = ImageDraw.Draw(image), ImageFont.load_default(13), Counter[int]()

    def bounds(index: int) -> tuple[float, float, float, float]:
        x, y, width, height = (scale * value for value in game.objects[index].bbox)
        left, top, out = x + _MARGIN, y + _MARGIN, rings[index]
        return left - out, top - out, left + max(width, 1) + out, top + max(height, 1) + out

    def ring(index: int, colour: str, width: int) -> None:
        rings[index] += width
        pen.rectangle(bounds(index), outline=colour, width=width)

    for index in range(len(game.objects)):
        ring(index, "#555555", 1)
    for colour in ("black", "white", "black"):
        ring(game.target, colour, _LINE)
    for index, colour in guesses:
        ring(index, colour, _LINE)
    for index in sorted(range(len(game.objects)), key=lambda index: index == game.target):
        label = f"{index + 1} target" if index == game.target else str(index + 1)
        left, top = (max(0, value) for value in bounds(index)[:2])
        top = max(0, top - 15)  # above the box, or the number would hide a small object
        ground = "black" if index == game.target else "#555555"
        pen.rectangle((left, top, left + font.getlength(label) + 4, top + 15), fill=ground)
        pen.text((left + 2, top), label, "white", font)
    return image
