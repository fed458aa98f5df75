"""Make raw files of games and pictures, as a user would have them."""

import gzip
import hashlib
import io
import json
import zipfile

from PIL import Image

from guesswhat.data.records import SPLITS
from guesswhat.data.sources.layouts import as_layout_a


def write_lines(path, records):
    """Write the records as gzipped JSON lines, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("".join(json.dumps(record) + "\n" for record in records).encode()))
    return path


def write_dataset(folder, splits):
    """Write the training, validation and test games in the dataset's own layout, and return the folder."""
    for split, games in zip(SPLITS, splits, strict=True):
        write_lines(folder / f"guesswhat.{split}.jsonl.gz", [as_layout_a(game) for game in games])
    return folder


def jpeg(shade):
    """Return the bytes of a plain grey picture."""
    content = io.BytesIO()
    Image.new("RGB", (200, 100), (shade, shade, shade)).save(content, "JPEG")
    return content.getvalue()


def zipped(members):
    """Return the bytes of a zip archive. `members` maps each name in it to the content."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def fingerprint(folder):
    """Return the time and the hash of everything in a folder, to show that a command has left it alone."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and hashlib.sha256(path.read_bytes()).digest())
        for path in [folder, *folder.rglob("*")]
    }
