"""Pictures as people really have them."""

import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture
from guesswhat.data.sources import fingerprints
from guesswhat.data.sources.fingerprints import Fingerprints
from tests.support.files import jpeg, zipped

GREY = np.repeat([[40] * 16 + [200] * 16], 16, 0).astype(np.uint8)  # 32 wide: dark on the left
RECORD = Picture(1, "a.jpg", 32, 16)


def saved(image, kind="JPEG", turn=None):
    content, exif = io.BytesIO(), Image.Exif()
    if turn:
        exif[0x0112] = turn
    image.save(content, kind, exif=exif)
    return content.getvalue()


def see_through():
    alpha = Image.fromarray(255 - GREY)  # black, at this opacity, on white
    return Image.merge("RGBA", [Image.new("L", alpha.size)] * 3 + [alpha])


FORMS = {
    "greyscale": saved(Image.fromarray(GREY)),
    "CMYK": saved(Image.fromarray(GREY).convert("CMYK")),
    "alpha": saved(see_through(), "PNG"),
    "16-bit": saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
    "a PNG named .jpg": saved(Image.fromarray(GREY).convert("P"), "PNG"),
    "rotated by EXIF": saved(Image.fromarray(np.rot90(GREY)), turn=6),
    "upside down by EXIF": saved(Image.fromarray(np.rot90(GREY, 2)), turn=3),
    "EXIF that the record ignores": saved(Image.fromarray(GREY), turn=6),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_picture(tmp_path, form):
    (tmp_path / "a.jpg").write_bytes(FORMS[form])
    folder = PictureFolder(tmp_path)
    assert np.abs(np.asarray(folder.open(RECORD), int) - GREY[..., None]).max() <= 3
    assert (folder.open(RECORD).mode, folder.check([RECORD])) == ("RGB", {})


def test_a_size_that_differs_from_the_record_is_counted(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg(9))
    assert PictureFolder(tmp_path).check([RECORD]) == {"pictures whose size differs from the record": 1}


@pytest.mark.parametrize(
    ("recorded", "stored"),
    [
        ("COCO_val2014_000000000042.jpg", "images/42.jpg"),
        ("COCO_val2014_000000000042.jpg", "train2017/000000000042.jpg"),
        ("42.jpg", "val2014/COCO_val2014_000000000042.jpg"),
        ("batch\\one\\a.jpg", "images/batch/one/a.jpg"),
        ("/home/someone/a.jpg", "images/a.jpg"),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_picture_is_found_under_its_other_names(tmp_path, recorded, stored, packed):
    path = tmp_path / ("images.zip" if packed else stored)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(zipped({"images/other/a.jpg.bak": b"", stored: jpeg(9)}) if packed else jpeg(9))
    assert PictureFolder(tmp_path).open(Picture(42, recorded, 200, 100)).getpixel((0, 0)) == (9, 9, 9)


def test_no_name_leads_out_of_the_folder(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "secret.jpg").write_bytes(jpeg(1))
    (tmp_path / "own/images.zip").write_bytes(zipped({"../../a.jpg": jpeg(9)}))
    before, folder = (
        set(tmp_path.parent.glob("a.jpg")) | set(tmp_path.rglob("*")),
        PictureFolder(tmp_path / "own"),
    )
    assert "../secret.jpg" not in folder
    assert str(tmp_path / "secret.jpg") not in folder
    assert folder.open(RECORD).getpixel((0, 0)) == (9, 9, 9)
    assert set(tmp_path.parent.glob("a.jpg")) | set(tmp_path.rglob("*")) == before


def claiming(side):
    """A PNG of a few bytes that says it is `side` pixels square."""
    png = saved(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def test_all_the_missing_and_damaged_pictures_are_listed_at_once(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(99, 99), dtype=np.uint8))
    files = {
        "good": jpeg(1),
        "cut": saved(noise)[:-900],
        "cut-png": saved(noise, "PNG")[:-900],
        "empty": b"",
        "large": claiming(16_000),
        "huge": claiming(900_000),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    names = [*files, *(f"lost-{n}" for n in range(30))]
    with pytest.raises(GuessWhatError, match="35 pictures are missing or damaged") as refusal:
        PictureFolder(tmp_path).check(Picture(n, name, 9, 9) for n, name in enumerate(names))
    faults = dict(line.split(": ", 1) for line in str(refusal.value).splitlines()[1:])
    assert list(faults) == names[1:]
    assert faults["large"] == faults["huge"] == "it has more than 250,000,000 pixels"


def test_a_picture_is_hashed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "own").mkdir()
    (tmp_path / "own/images").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "own/loop").symlink_to(tmp_path / "own")
    a, b, read, hash_file = tmp_path / "own/images/a.jpg", tmp_path / "own/b.zip", [], fingerprints.sha256
    monkeypatch.setattr(fingerprints, "sha256", lambda path: read.append(path) or hash_file(path))

    def fingerprint():
        with Fingerprints(tmp_path / "hashes.json") as prints:
            return prints.of_pictures(tmp_path / "own")

    a.write_bytes(b"one")
    b.write_bytes(b"two")
    first = fingerprint()
    assert (fingerprint(), read) == (first, [b, a])
    os.utime(a, (1, 1))
    assert fingerprint() == first
    a.write_bytes(b"owe")
    assert (fingerprint() != first, read) == (True, [b, a, a, a])
