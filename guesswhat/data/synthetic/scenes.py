"""Generate the demo's data: simple pictures of cats, cars, cakes and so on, with each object's box.

A picture with its objects is called a *scene*. The scenes are written in the annotation format of the COCO
dataset, so the rest of the pipeline treats them like a user's own pictures.
"""

import io
import json
import random
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageDraw

from guesswhat.storage.formats import replacing, write_text

WIDTH = 256
HEIGHT = 192

_DARK = "#30343a"
_GLASS = "#dff3ff"
_LEAF = "#2f8f46"
_WOOD = "#8a5a33"

# A drawing is a list of (shape, colour, points), painted in order. The shape names a method of Pillow's
# ImageDraw. The points are x1, y1, x2, y2, ..., from (0, 0) at the box's top left to (10, 10) at its bottom
# right. They are a polygon's corners, or two opposite corners of a rectangle or of the box around an ellipse.
_Drawing = list[tuple[str, str, tuple[float, ...]]]
_WHEELS: _Drawing = [("ellipse", _DARK, (1, 6.5, 3.6, 10)), ("ellipse", _DARK, (6.4, 6.5, 9, 10))]
# The drawing of each category, such as "cat", grouped by super-category, such as "animal".
_DRAWINGS: dict[str, dict[str, _Drawing]] = {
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
# Each category's name and super-category. A category's id in the annotations is its index here plus 1.
_CATEGORIES = [(name, super_category) for super_category, names in _DRAWINGS.items() for name in names]

_PixelBox = tuple[int, int, int, int]  # x, y, width and height


class _PlacedObject(NamedTuple):
    category: int  # an index into _CATEGORIES
    box: _PixelBox


def generate_scenes(folder: Path, count: int, seed: int) -> None:
    """Write `count` scenes into `folder`: the boxes in `instances.json`, and the pictures in `images.zip`.

    The same count and seed give the same bytes.
    """
    rng = random.Random(seed)
    images = []
    annotations: list[dict[str, Any]] = []
    with replacing(folder / "images.zip") as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for picture_id in range(1, count + 1):
            objects = _place_objects(rng)
            file_name = f"scene_{picture_id:06}.png"
            # A ZipInfo has a fixed date. A plain name would get the current time, and change the zip's hash.
            archive.writestr(zipfile.ZipInfo(f"images/{file_name}"), _paint(objects, rng))
            images.append({"id": picture_id, "file_name": file_name, "width": WIDTH, "height": HEIGHT})
            for obj in objects:
                annotation = {
                    "id": len(annotations) + 1,
                    "image_id": picture_id,
                    "category_id": obj.category + 1,
                    "bbox": obj.box,
                }
                annotations.append(annotation)
    categories = [
        {"id": index + 1, "name": name, "supercategory": super_category}
        for index, (name, super_category) in enumerate(_CATEGORIES)
    ]
    instances = {"images": images, "annotations": annotations, "categories": categories}
    write_text(folder / "instances.json", json.dumps(instances))


def _place_objects(rng: random.Random) -> list[_PlacedObject]:
    """Place 3 to 12 objects that do not overlap.

    The objects share only 2 to 4 categories. So, as in photos, the category of the object that is to be
    guessed seldom identifies it, and a player must ask about position or size too.
    """
    categories = rng.sample(range(len(_CATEGORIES)), rng.randint(2, 4))
    count = rng.randint(3, 12)
    objects: list[_PlacedObject] = []
    while len(objects) < count:
        width = round(rng.triangular(low=18, high=84, mode=24))
        height = round(width * rng.uniform(0.75, 1.1))
        x = rng.randint(0, WIDTH - width)
        y = rng.randint(0, HEIGHT - height)
        box = (x, y, width, height)
        if not any(_overlap(box, other.box) for other in objects):
            objects.append(_PlacedObject(rng.choice(categories), box))
    return objects


def _overlap(first: _PixelBox, second: _PixelBox) -> bool:
    x1, y1, width1, height1 = first
    x2, y2, width2, height2 = second
    return x1 < x2 + width2 and x2 < x1 + width1 and y1 < y2 + height2 and y2 < y1 + height1


def _paint(objects: list[_PlacedObject], rng: random.Random) -> bytes:
    """Return a PNG of the objects on a pale background of a random tint."""
    background = tuple(rng.randint(228, 250) for _ in "RGB")
    image = Image.new("RGB", (WIDTH, HEIGHT), background)
    pen = ImageDraw.Draw(image)
    for obj in objects:
        name, super_category = _CATEGORIES[obj.category]
        x, y, width, height = obj.box
        for shape, colour, tenths in _DRAWINGS[super_category][name]:
            points = [
                (x + across * width / 10, y + down * height / 10)
                for across, down in zip(tenths[::2], tenths[1::2], strict=True)
            ]
            draw = getattr(pen, shape)
            draw(points, fill=colour)
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=3)
    return content.getvalue()
