"""The same test games as each method played them, as in the paper's Table 2."""

import gzip
import json
import random
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from guesswhat.data.pictures import PictureFolder
from guesswhat.report.published import title
from guesswhat.report.tables import Table
from guesswhat.results import Results, played_path
from guesswhat.settings import ReportSettings

_WIDTH, _TARGET, _OTHER = 448, "#D55E00", "#555555"

_Game = dict[str, Any]  # in layout A


class Sample(NamedTuple):
    game: int
    target: str
    table: Table
    picture: Image.Image


def choose_samples(
    results: Results, folder: Path, pictures: PictureFolder | None, settings: ReportSettings
) -> list[Sample]:
    """Draw test games at random, whatever their outcome, as played by each method's first seed."""
    count = results.runs[0].games
    lines = set(random.Random(settings.seed).sample(range(count), min(count, settings.samples)))
    played: dict[str, list[_Game]] = {}
    for run in results.runs:
        if run.method not in played:
            with gzip.open(played_path(folder, run.method, run.seed)) as file:
                played[run.method] = [json.loads(line) for i, line in enumerate(file) if i in lines]
    samples = []
    for plays in zip(*played.values(), strict=True):
        dialogues = [[f"{qa['question']} {qa['answer']}" for qa in play["qas"]] for play in plays]
        table = [
            [title(method) for method in played],
            *map(list, zip_longest(*dialogues, fillvalue="")),
            [f"{play['status'].capitalize()}: {_name(play, play['guess_object_id'])}" for play in plays],
        ]
        game = plays[0]
        samples.append(Sample(game["id"], _name(game, game["object_id"]), table, _draw(game, pictures)))
    return samples


def _name(game: _Game, object_id: int) -> str:
    return next(f"{o['category']} {n}" for n, o in enumerate(game["objects"], 1) if o["id"] == object_id)


def _draw(game: _Game, pictures: PictureFolder | None) -> Image.Image:
    scale = _WIDTH / max(game["image"]["width"], game["image"]["height"])
    size = (max(1, round(scale * game["image"]["width"])), max(1, round(scale * game["image"]["height"])))
    image = (
        pictures.open(game["image"]["file_name"]).resize(size) if pictures else Image.new("RGB", size, "#eee")
    )
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(13)
    numbered = sorted(enumerate(game["objects"], 1), key=lambda item: item[1]["id"] == game["object_id"])
    for number, candidate in numbered:  # the target last, so that it lies on top
        x, y, width, height = (scale * value for value in candidate["bbox"])
        colour, line = (_TARGET, 4) if candidate["id"] == game["object_id"] else (_OTHER, 1)
        pen.rectangle((x, y, x + max(width, 1), y + max(height, 1)), outline=colour, width=line)
        top = max(0, y - 15)  # above the box, or the number would hide a small object
        pen.rectangle((x, top, x + font.getlength(str(number)) + 4, top + 15), fill=colour)
        pen.text((x + 2, top), str(number), "white", font)
    return image
