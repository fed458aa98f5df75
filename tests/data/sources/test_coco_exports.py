"""Each tool's folders, and which picture each record gets."""

import unicodedata

import pytest

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.sources.coco_export import Export
from guesswhat.data.sources.fingerprints import Fingerprints
from guesswhat.data.sources.inspection import inspect_path
from tests.support.exports import annotations, png, prepared, scenes_of, shades, write
from tests.support.files import zipped

FILES = ("a.png", "b.png", "c.png", "d.png")


def part(file, pictures, written="", first=1):
    """An annotation file, and four pictures whose shades begin at `first`."""
    own = {f"{pictures}/{name}": shade for shade, name in enumerate(FILES, first)}
    return {file: annotations([written + name for name in FILES])} | own


ONE_FILE = {
    "CVAT": ("annotations/instances_default.json", "images/default"),
    "CVAT, a subset": ("annotations/instances_Night shift.json", "images/Night shift"),
    "CVAT, older": ("annotations/instances_default.json", "images"),
    "COCO": ("annotations/instances_val2017.json", "val2017"),
    "Label Studio": ("result.json", "images", "images\\"),
    "Label Studio, uploads": ("result.json", "images", "../../media/upload/3/"),
    "Roboflow": ("_annotations.coco.json", "."),
    "Roboflow, train alone": ("train/_annotations.coco.json", "train"),
    "FiftyOne": ("labels.json", "data"),
    "FiftyOne, absolute": ("labels.json", "data", "/home/me/export/data/"),
    "labelme": ("annotations.json", "JPEGImages", "JPEGImages/"),
    "another name": ("shelves.json", "images"),
}
LITTER = {"._result.json": b"\0", "annotations/captions_val2017.json": {}, "Visualization/a.png": 99}


@pytest.mark.parametrize("tool", ONE_FILE)
@pytest.mark.parametrize("named", ["folder", "file"])
def test_an_export_is_found_from_its_folder_or_its_file(tmp_path, tool, named):
    folder = write(tmp_path / "My Export (1)", part(*ONE_FILE[tool]) | ({} if "name" in tool else LITTER))
    _, games, shade = prepared(folder if named == "folder" else folder / ONE_FILE[tool][0], tmp_path)
    assert {game.picture.id: shade(game) for own in games.values() for game in own} == {
        0: 1,
        1: 2,
        2: 3,
        3: 4,
    }
    assert [len(own) for own in games.values()] == [2, 1, 1]


SPLIT = {
    "Roboflow": ("{}/_annotations.coco.json", "{}", ("train", "valid", "test")),
    "CVAT": ("annotations/instances_{}.json", "images/{}", ("Train", "Validation", "Test")),
    "COCO": ("annotations/instances_{}.json", "{}", ("train2017", "val2017", "test2017")),
    "FiftyOne": ("{}/labels.json", "{}/data", ("train", "validation", "test")),
}


def split_export(folder, tool, firsts=(10, 20, 30)):
    file, pictures, subsets = SPLIT[tool]
    for subset, first in zip(subsets, firsts, strict=True):
        if first:
            write(folder, part(file.format(subset), pictures.format(subset), first=first))
    return folder


@pytest.mark.parametrize("tool", SPLIT)
def test_an_exports_own_split_is_kept_though_its_ids_and_names_repeat(tmp_path, tool):
    summary, games, shade = prepared(split_export(tmp_path / "in", tool), tmp_path)
    assert [list(map(shade, own)) for own in games.values()] == [[*range(n, n + 4)] for n in (10, 20, 30)]
    assert len({game.picture.id for own in games.values() for game in own}) == 12
    assert (summary["own_splits"], summary["copies"]["across_splits"]) == (["train", "valid", "test"], 0)


def test_a_split_that_the_export_lacks_is_drawn_from_its_training_pictures(tmp_path):
    found = shades(split_export(tmp_path / "in", "COCO", (10, 20, None)), tmp_path)
    assert (found["valid"], len(found["test"])) == ([20, 21, 22, 23], 1)
    assert sorted(found["train"] + found["test"]) == [10, 11, 12, 13]


def test_each_subset_has_the_pictures_of_its_own_zip(tmp_path):
    for subset, first in (("train2017", 10), ("val2017", 20)):
        packed = zipped({f"{subset}/{name}": png(shade) for shade, name in enumerate(FILES, first)})
        write(
            tmp_path / "in", {f"annotations/instances_{subset}.json": annotations(), f"{subset}.zip": packed}
        )
    assert shades(tmp_path / "in", tmp_path)["valid"] == [20, 21, 22, 23]


@pytest.mark.parametrize("tool", SPLIT)
def test_a_missing_picture_is_never_taken_from_another_split(tmp_path, tool):
    folder = split_export(tmp_path / "in", tool)
    (folder / SPLIT[tool][1].format(SPLIT[tool][2][1]) / "b.png").unlink()
    with pytest.raises(GuessWhatError, match=r"1 pictures are missing.*\nb\.png.*: missing"):
        prepared(folder, tmp_path)
    assert inspect_path(folder)["missing_pictures"] == 1


@pytest.mark.parametrize(
    "names",
    [
        ("annotations/instances_train2014.json", "annotations/instances_train2017.json"),
        ("annotations/instances_Train.json", "annotations/instances_default.json"),
        ("result.json", "labels.json"),
    ],
)
def test_several_files_that_could_be_meant_are_listed(tmp_path, names):
    with pytest.raises(GuessWhatError, match=f"several files .*: {', '.join(names)}$"):
        Export.find(write(tmp_path, dict.fromkeys(names, annotations())))
    assert len(scenes_of(tmp_path / names[1]).scenes) == 4


def test_a_folder_without_annotations_says_what_was_looked_for(tmp_path):
    with pytest.raises(GuessWhatError, match=r"holds no COCO annotations, such as .*result\.json"):
        Export.find(write(tmp_path, {"export.zip": b""}))


DAYS = [f"{day}/{name}" for day in ("monday", "tuesday") for name in ("1.png", "2.png")]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("written", ["", "/srv/camera/", "D:\\camera\\"])
def test_pictures_of_one_name_are_told_apart_by_their_folders(tmp_path, packed, written):
    pictures = {f"images/{name}": png(shade) for shade, name in enumerate(DAYS)}
    files = {"instances.json": annotations([written + name for name in DAYS])}
    write(tmp_path / "in", files | ({"images.zip": zipped(pictures)} if packed else pictures))
    _, games, shade = prepared(tmp_path / "in", tmp_path)
    assert [shade(game) == game.picture.id for own in games.values() for game in own] == [True] * 4


@pytest.mark.parametrize("names", [DAYS, ["1.png", "2.png", "0001.png"]])
def test_two_records_that_lead_to_one_file_are_refused(tmp_path, names):
    write(tmp_path, {"result.json": annotations(names), "images/1.png": 1, "images/2.png": 2})
    with pytest.raises(GuessWhatError, match=f"two records lead to one file: {names[0]} and {names[2]} "):
        scenes_of(tmp_path)


def test_a_name_that_fits_two_members_of_a_zip_gets_neither(tmp_path):
    packed = zipped({f"images/{name}": png(0) for name in DAYS})
    write(tmp_path, {"instances.json": annotations(["1.png"]), "images.zip": packed})
    assert inspect_path(tmp_path)["first_missing"] == ["1.png"]


def test_a_file_is_found_however_its_accents_are_encoded(tmp_path):
    write(
        tmp_path, {"result.json": annotations(["été.png"]), unicodedata.normalize("NFD", "images/été.png"): 1}
    )
    assert inspect_path(tmp_path)["missing_pictures"] == 0


@pytest.mark.parametrize("with_pictures", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_copies_of_a_photo_share_a_split(tmp_path, seed, with_pictures):
    """Each photo has two augmented copies, and one of those is there again under another name."""
    pictures = {}
    for photo in range(0, 70, 10):
        pictures |= {f"p{photo}_jpg.rf.{n:032x}.png": photo + n for n in (0, 1)} | {
            f"{photo} (2).png": photo + 1
        }
    write(tmp_path / "in", {"_annotations.coco.json": annotations(list(pictures))} | pictures)
    found = shades(tmp_path / "in", tmp_path, seed=seed, with_pictures=with_pictures)
    assert [(len(own), len({shade // 10 for shade in own})) for own in found.values()] == [
        (15, 5),
        (3, 1),
        (3, 1),
    ]


def test_copies_that_the_export_separates_stay_apart_and_are_counted(tmp_path):
    summary, games, _ = prepared(split_export(tmp_path / "in", "Roboflow", (10, 20, 12)), tmp_path)
    assert [len(own) for own in games.values()] == [4, 4, 4]
    assert summary["copies"] == {"pictures": 2, "across_splits": 4, "test_seen_in_training": 2}
    assert inspect_path(tmp_path / "in")["copies"] == summary["copies"]


def test_a_project_inside_the_exports_folder_does_not_change_its_fingerprint(tmp_path):
    with Fingerprints(tmp_path / "hashes.json") as prints:
        before = prints.of_pictures(write(tmp_path, part("result.json", "images")))
        assert (
            prints.of_pictures(write(tmp_path, {"study/dvc.yaml": b"", "study/reports/a.png": 1})) == before
        )
        assert prints.of_pictures(write(tmp_path, {"images/a.png": 9})) != before
