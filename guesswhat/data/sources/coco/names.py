"""What a picture's file name tells about the photo that it was made from."""

import re

from guesswhat.data.games.records import Picture

AUGMENTED = re.compile(r"([^/\\]+)\.rf\.[0-9a-zA-Z]{8,}\.\w+$")  # Roboflow's SOURCE_jpg.rf.HASH.jpg
_SUFFIX = re.compile(r"[._](jpe?g|png|webp|avif|tiff?|gif|bmp)$", re.IGNORECASE)
_CORNERS = re.compile(r"(.+)_(\d+)_(\d+)_(\d+)_(\d+)")  # SAHI's PHOTO_X1_Y1_X2_Y2
_TILE = re.compile(
    r"(.+?)(?:__[\d.]+__\d+___\d+"  # DOTA's PHOTO__SCALE__X___Y
    r"|[-_](?:tile|patch|slice|crop)[-_]?\d+[-_]\d+"
    r"|(?<=\d)[-_](?:tile|patch|slice|crop)[-_]?\d+"  # but not floor_tile_7
    r"|(?:[-_](?:tile|patch|slice|crop))?[-_](?:x\d+[-_]?y|r\d+[-_]?c|row[-_]?\d+[-_]col[-_]?)\d+)",
    re.IGNORECASE,
)


def stem_of(picture: Picture) -> str:
    """Return the name without its folder, its suffix, and what Roboflow adds to a copy."""
    source = AUGMENTED.search(picture.file_name)
    return _SUFFIX.sub("", source[1] if source else re.split(r"[/\\]", picture.file_name)[-1])


def cut_from(picture: Picture) -> str | None:
    """Return the name of the photo that this picture is a tile of, if its own name tells one."""
    if corners := _CORNERS.fullmatch(stem := stem_of(picture)):
        x1, y1, x2, y2 = map(int, corners.groups()[1:])
        # Four numbers may also be a date, so they must have the picture's shape. Tiles may have been scaled.
        if (
            min(x2 - x1, y2 - y1) >= 32
            and abs((x2 - x1) / (y2 - y1) * picture.height / picture.width - 1) < 0.01
        ):
            return corners[1]
    return tile[1] if (tile := _TILE.fullmatch(stem)) else None
