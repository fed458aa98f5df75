"""What a picture's name tells: the photo that it is a tile of, and its file."""

import pytest

from guesswhat.data.records import Picture
from guesswhat.data.sources.coco_duplicates import photo_of_tile
from tests.support.exports import annotations, prepared, shades, write
from tests.support.files import zipped

TILES = {
    "SAHI": "field_{photo}_{x}_0_{right}_60.png",
    "SAHI, through Roboflow": "field_{photo}_{x}_0_{right}_60_png.rf.0123456789abcdef.png",
    "DOTA": "P{photo}__1__{x}___0.png",
    "by row and column": "site{photo}_r0_c{x}.png",
    "by position": "slide-{photo}_x{x}_y0.png",
    "counted": "IMG_{photo}_tile_{x}.png",
}


def tiled(folder, form):
    names = [form.format(photo=photo, x=x, right=x + 90) for photo in range(10) for x in (0, 30, 60)]
    return write(folder, {"instances.json": annotations(names)} | {name: n for n, name in enumerate(names)})


@pytest.mark.parametrize("tool", TILES)
def test_the_tiles_of_one_photo_share_a_split(tmp_path, tool):
    found = shades(tiled(tmp_path / "in", TILES[tool]), tmp_path / "out")
    assert [len(own) for own in found.values()] == [18, 6, 6]
    assert sum(len({shade // 3 for shade in own}) for own in found.values()) == 10


@pytest.mark.parametrize("name", ["cam_2024_01_15_10_30_59.jpg", "floor_tile_7.jpg", "IMG_0_0_50_50.jpg"])
def test_other_numbers_in_a_name_make_no_tile(name):
    assert photo_of_tile(Picture(1, name, 90, 60)) is None


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    ("key", "form"),
    [
        ("file_name", "{}"),
        ("file_name", "old/{}"),
        ("file_name", "https://example.invalid/set/{}.PNG?signature=a/b"),
        ("file_name", "/data/local-files/?d=set/{}.PNG"),
        ("coco_url", "http://example.invalid/train2017/{}.PNG"),
        ("url", "s3://bucket/{}"),
    ],
)
def test_a_picture_is_found_without_its_suffix_and_by_its_address(tmp_path, key, form, is_zipped):
    stems, content = ["a", "b.v2", "c d", "e"], annotations()
    for image, stem in zip(content["images"], stems, strict=True):
        del image["file_name"]
        image[key] = form.format(stem.replace(" ", "%20") if "://" in form else stem)
    write(tmp_path, {"instances.json": content} | {f"images/{s}.PNG": n for n, s in enumerate(stems)})
    if is_zipped:
        files = list((tmp_path / "images").iterdir())
        (tmp_path / "images.zip").write_bytes(zipped({file.name: file.read_bytes() for file in files}))
        for file in files:
            file.unlink()
    _, games, shade = prepared(tmp_path, tmp_path / "out")
    assert {game.picture.id: shade(game) for own in games.values() for game in own} == {
        0: 0,
        1: 1,
        2: 2,
        3: 3,
    }


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("path", "/datasets/{day}/{name}"),  # COCO Annotator
        ("path", "C:\\photos\\{day}\\{name}"),
        ("path", "{day}/"),
        ("folder", "{day}"),
        ("coco_url", "http://example.invalid/{day}/{name}"),
    ],
)
def test_a_folder_that_only_another_key_gives_leads_to_the_picture(tmp_path, key, value):
    places = [("day1", "a.png"), ("day1", "b.png"), ("day2", "a.png"), ("day2", "b.png")]
    content = annotations([name for _, name in places])
    for image, (day, name) in zip(content["images"], places, strict=True):
        image[key] = value.format(day=day, name=name)
    files = {f"{day}/{name}": 10 * number for number, (day, name) in enumerate(places)}
    _, games, shade = prepared(write(tmp_path / "in", files | {"instances.json": content}), tmp_path / "out")
    found = {game.picture.id: shade(game) for split in games.values() for game in split}
    assert found == {0: 0, 1: 10, 2: 20, 3: 30}


def test_a_path_on_another_machine_does_not_rename_a_picture_that_is_found(tmp_path):
    content = annotations()
    for image in content["images"]:
        image["path"] = f"/datasets/elsewhere/{image['file_name']}"
    files = {f"images/{image['file_name']}": image["id"] for image in content["images"]}
    _, games, _ = prepared(write(tmp_path / "in", files | {"instances.json": content}), tmp_path / "out")
    names = {game.picture.file_name for split in games.values() for game in split}
    assert names == {"a.png", "b.png", "c.png", "d.png"}
