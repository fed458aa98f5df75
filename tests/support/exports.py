"""Small COCO exports, and what the pipeline makes of them."""

import io
import json

from PIL import Image

from guesswhat.config.settings import DataSettings
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS
from guesswhat.data.sources.acquire import acquire
from guesswhat.data.sources.coco_export import Export
from guesswhat.data.sources.coco_scenes import read_scenes
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.table import read_table, split_path, to_games


def png(shade):
    """Return the bytes of a picture in one shade of grey."""
    content = io.BytesIO()
    Image.new("L", (90, 60), shade).save(content, "PNG")
    return content.getvalue()


def annotations(files=("a.png", "b.png", "c.png", "d.png"), names=("key", "coin", "pen")):
    """Return the content of an annotation file in which each picture has a box of each category."""
    return {
        "images": [{"id": n, "file_name": name, "width": 90, "height": 60} for n, name in enumerate(files)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
        "annotations": [
            {"id": 100 * n + kind, "image_id": n, "category_id": kind, "bbox": [5 + 8 * kind, 30, 12, 9]}
            for n in range(len(files))
            for kind in range(len(names))
        ],
    }


def write(folder, files):
    """Write files by name. A number stands for a picture of that shade, and a mapping or list for JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = png(content) if isinstance(content, int) else json.dumps(content).encode()
        (folder / name).write_bytes(content)
    return folder


def scenes_of(path):
    return read_scenes(Export.find(path))


def prepared(path, out, with_pictures=True, **more):
    """Return the summary, each split's games, and a function that gives the shade of a game's picture."""
    settings = DataSettings("coco", path=str(path), **({"games_per_picture": 1} | more))
    source = acquire(settings, None, out / "raw", with_pictures)
    summary, pictures = prepare(source, settings, out), PictureFolder(out / source.folder)
    games = {split: to_games(read_table(split_path(out, split))) for split in SPLITS}
    return summary, games, lambda game: pictures.open(game.picture).getpixel((0, 0))[0]


def shades(path, out, **more):
    """Return, for each split, the shade of each game's picture. A shade tells which file was read."""
    _, games, shade = prepared(path, out, **more)
    return {split: [shade(game) for game in games[split]] for split in games}
