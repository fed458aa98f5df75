"""The demo's data: generated scenes, drawn as pictures and written as a COCO-format folder."""

import io
import json
import random
import zipfile
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from guesswhat.storage.formats import replacing, write_text

WIDTH, HEIGHT = 256, 192
_DARK, _GLASS, _LEAF, _WOOD = "#30343a", "#dff3ff", "#2f8f46", "#8a5a33"

# A drawing is a list of (shape, colour, points); the points are x, y pairs in tenths of the object's box.
_Drawing = list[tuple[str, str, tuple[float, ...]]]
_WHEELS: _Drawing = [("ellipse", _DARK, (1, 6.5, 3.6, 10)), ("ellipse", _DARK, (6.4, 6.5, 9, 10))]
_KINDS: dict[str, dict[str, _Drawing]] = {
    "animal": {
        "cat": [
            ("polygon", "#8d8d99", (0.5, 0, 4, 2.5, 6, 2.5, 9.5, 0, 9.5, 6, 0.5, 6)),
            ("ellipse", "#8d8d99", (0, 2, 10, 10)),
            ("ellipse", "#f6f06b", (2, 4.5, 4, 6.3)),
            ("ellipse", "#f6f06b", (6, 4.5, 8, 6.3)),
            ("polygon", _DARK, (4.2, 7, 5.8, 7, 5, 8.2)),
        ],
        "fish": [
            ("polygon", "#18a5b8", (6, 5, 10, 0, 10, 10)),
            ("ellipse", "#18a5b8", (0, 1.5, 8, 8.5)),
            ("ellipse", _DARK, (1.5, 3.6, 2.8, 5)),
        ],
        "bird": [
            ("polygon", "#7a52c7", (0, 3, 8, 4, 7, 9, 5, 10, 2, 8)),
            ("polygon", "#f2a516", (8, 1, 10, 2.4, 8, 3.6)),
            ("ellipse", "#7a52c7", (4.5, 0, 8.7, 5)),
            ("ellipse", _GLASS, (6.4, 1.4, 7.5, 2.6)),
        ],
    },
    "vehicle": {
        "car": [
            ("polygon", "#2563c9", (0, 4, 2, 4, 3, 0, 7, 0, 8.2, 4, 10, 4.5, 10, 8, 0, 8)),
            ("rectangle", _GLASS, (3.5, 1, 6.6, 3.8)),
            *_WHEELS,
        ],
        "bus": [
            ("rectangle", "#f0b400", (0, 0, 10, 8)),
            *[("rectangle", _GLASS, (x, 1.5, x + 2, 4.2)) for x in (1, 4, 7)],
            *_WHEELS,
        ],
        "boat": [
            ("polygon", "#e8657f", (5, 0, 9, 6, 2, 6)),
            ("polygon", "#27406b", (0, 6.6, 10, 6.6, 8, 10, 2, 10)),
        ],
    },
    "food": {
        "apple": [("ellipse", "#d32f2f", (0, 1.5, 10, 10)), ("polygon", _LEAF, (4.5, 3, 5.2, 0.3, 8, 0))],
        "carrot": [
            ("polygon", _LEAF, (0, 0, 5, 1, 10, 0, 5, 4)),
            ("polygon", "#f57c00", (2, 2.6, 8, 2.6, 5, 10)),
        ],
        "cake": [
            ("rectangle", "#5d3424", (0, 4, 10, 10)),
            ("rectangle", "#f7a8c9", (0, 3.5, 10, 6)),
            ("rectangle", "#e53935", (4.5, 0, 5.5, 3.5)),
        ],
    },
    "furniture": {
        "chair": [("polygon", _LEAF, (0, 0, 2, 0, 2, 5, 10, 5, 10, 10, 8, 10, 8, 7, 2, 7, 2, 10, 0, 10))],
        "table": [
            ("rectangle", _WOOD, (0, 0, 10, 2.5)),
            *[("rectangle", _WOOD, (x, 2, x + 1.5, 10)) for x in (1, 7.5)],
        ],
        "lamp": [
            ("polygon", _DARK, (4.4, 4, 5.6, 4, 5.6, 8.5, 8, 10, 2, 10, 4.4, 8.5)),
            ("polygon", "#c9c92a", (3, 0, 7, 0, 10, 5, 0, 5)),
        ],
    },
}
_CATEGORIES = [(name, group) for group, kinds in _KINDS.items() for name in kinds]

_Box = tuple[int, int, int, int]


def generate_scenes(folder: Path, count: int, seed: int) -> None:
    """Write `instances.json` and `images.zip`. The same count and seed give the same bytes."""
    rng = random.Random(seed)
    images, annotations = [], list[dict[str, Any]]()
    with replacing(folder / "images.zip") as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for picture in range(1, count + 1):
            objects, name = _arrange(rng), f"scene_{picture:06}.png"
            archive.writestr(zipfile.ZipInfo(f"images/{name}"), _paint(objects, rng))
            images.append({"id": picture, "file_name": name, "width": WIDTH, "height": HEIGHT})
            for kind, box in objects:
                annotations.append(
                    {"id": len(annotations) + 1, "image_id": picture, "category_id": kind + 1, "bbox": box}
                )
    categories = [{"id": i, "name": name, "supercategory": g} for i, (name, g) in enumerate(_CATEGORIES, 1)]
    instances = {"images": images, "annotations": annotations, "categories": categories}
    write_text(folder / "instances.json", json.dumps(instances))


def _arrange(rng: random.Random) -> list[tuple[int, _Box]]:
    """Place 3 to 12 objects of a few kinds, so that, as in photos, the category seldom settles the game."""
    kinds, wanted = rng.sample(range(len(_CATEGORIES)), rng.randint(2, 4)), rng.randint(3, 12)
    objects: list[tuple[int, _Box]] = []
    while len(objects) < wanted:
        width = round(rng.triangular(18, 84, 24))
        height = round(width * rng.uniform(0.75, 1.1))
        box = (rng.randint(0, WIDTH - width), rng.randint(0, HEIGHT - height), width, height)
        if not any(_overlap(box, other) for _, other in objects):
            objects.append((rng.choice(kinds), box))
    return objects


def _overlap(a: _Box, b: _Box) -> bool:
    return all(a[axis] < b[axis] + b[axis + 2] and b[axis] < a[axis] + a[axis + 2] for axis in (0, 1))


def _paint(objects: list[tuple[int, _Box]], rng: random.Random) -> bytes:
    image = Image.new("RGB", (WIDTH, HEIGHT), tuple(rng.randint(228, 250) for _ in range(3)))
    pen = ImageDraw.Draw(image)
    for kind, (x, y, width, height) in objects:
        name, group = _CATEGORIES[kind]
        for shape, colour, points in _KINDS[group][name]:
            pairs = zip(points[::2], points[1::2], strict=True)
            getattr(pen, shape)([(x + u * width / 10, y + v * height / 10) for u, v in pairs], fill=colour)
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=3)
    return content.getvalue()
