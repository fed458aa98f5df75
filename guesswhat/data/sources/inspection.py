"""Check a games file or an `instances.json`, and sum it up."""

import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from guesswhat.data.sources.census import Census, odd_boxes
from guesswhat.data.sources.coco import read_scenes
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.sources.limits import LINE_BYTES, unzipped


def inspect_file(path: Path) -> dict[str, Any]:
    if _holds_scenes(path):
        scenes, groups, left_out = read_scenes(path)
        objects = [each for scene in scenes for each in scene.objects]
        return {
            "kind": "instances",
            "pictures": len(scenes),
            "objects": len(objects),
            "categories": len({each.category for each in objects}),
            "super_categories": len(set(groups.values())),
            "left_out": left_out,
            "odd": Counter(reason for scene in scenes for reason in odd_boxes(*scene)),
        }
    census = Census()
    for _, game in read_split(path):
        census.admit(game)
    return {"kind": "games"} | census.summary()


def _holds_scenes(path: Path) -> bool:
    """Go by the content, and where that does not tell, by the name."""
    head = b""
    with suppress(OSError, EOFError, zlib.error), unzipped(path) as file:  # the reader will word the fault
        head = file.read(LINE_BYTES)
    if b'"qas"' in head:
        return False
    return b'"images"' in head or b'"annotations"' in head or ".json" in path.suffixes
