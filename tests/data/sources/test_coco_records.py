"""Boxes, loose values and broken files."""

import json
import math

import pytest

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.sources.inspection import inspect_path
from tests.support.exports import annotations, prepared, scenes_of, write

MASK = {"counts": [0, 5400], "size": [60, 90]}


def with_record(folder, kind, changes):
    """Add a copy of the first record of this kind, with some changes."""
    content = annotations()
    content[kind].append(content[kind][0] | {"id": 50} | changes if isinstance(changes, dict) else changes)
    return write(folder, {"result.json": content})


def with_all(folder, kind, change, more=None):
    content = annotations()
    content[kind] = [record | change(record) for record in content[kind]]
    return write(folder, {"result.json": content} | (more or {}))


@pytest.mark.parametrize(
    ("changes", "box", "odd"),
    [
        ({"bbox": [10, 25, 40, 10], "attributes": {"rotation": 90}}, (25, 10, 10, 40), 1),
        ({"bbox": [20, 20, 10, 10], "attributes": {"rotation": 315.0}}, (17.93, 17.93, 14.14, 14.14), 1),
        (
            {"bbox": [10, 25, 40, 10], "attributes": {"rotation": 0.0}, "segmentation": []},
            (10, 25, 40, 10),
            0,
        ),
        (
            {"bbox": [10, 25, 40, 10], "attributes": {"rotation": 90}, "segmentation": MASK},
            (10, 25, 40, 10),
            0,
        ),
        ({"bbox": [50, 35, -40, -10]}, (10, 25, 40, 10), 1),
        ({"bbox": ["10", "25.0", 40, 10], "iscrowd": 0.0}, (10, 25, 40, 10), 0),
        ({"iscrowd": "0"}, (5, 30, 12, 9), 0),
        ({"iscrowd": 1, "segmentation": MASK, "attributes": {"occluded": False}}, (5, 30, 12, 9), 1),
    ],
)
def test_a_box_is_read_as_its_tool_means_it(tmp_path, changes, box, odd):
    found = scenes_of(with_record(tmp_path, "annotations", changes))
    assert found.scenes[0].objects[-1].bbox == pytest.approx(box, abs=0.01)
    assert (found.odd.counts.total(), found.left_out.counts) == (odd, {})


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [
        ("annotations", {"iscrowd": 1, "segmentation": MASK}, "crowd boxes"),
        ("annotations", {"iscrowd": 1.0}, "crowd boxes"),
        ("annotations", {"bbox": [1, 1, 0, 5]}, "no area"),
        ("annotations", {"bbox": [0.1, 0.2, 0.5, 0.5]}, "from 0 to 1"),
        ("annotations", {"bbox": [math.inf, math.inf, -math.inf, -math.inf]}, "infinite"),
        ("annotations", {"bbox": [1, 2, math.nan, None]}, "no number"),
        ("annotations", {"bbox": [1, 2, 30, 40, 0.7]}, "rotated"),
        ("annotations", {"rotation": 30}, "rotated"),
        ("annotations", {"bbox": []}, "not four numbers"),
        ("annotations", {"category_id": 7}, "category is not listed"),
        ("annotations", {"image_id": None}, "picture is not listed"),
        ("annotations", None, "picture is not listed"),
        ("images", {"file_name": "e.png", "width": None, "height": None}, "under 3 or over 20"),
        ("images", {"file_name": None}, "no id or no name"),
        ("categories", {"name": ""}, "no id or no name"),
    ],
)
def test_an_unusable_record_is_counted_and_named_and_stops_nothing(tmp_path, kind, changes, reason):
    summary = inspect_path(with_record(tmp_path, kind, changes))
    [(counted, count)] = summary["left_out"].items()
    assert (summary["pictures"], summary["objects"], count, reason in counted) == (4, 12, 1, True)
    assert summary["first_of_each"] == {counted: f"result.json: {kind}[{len(annotations()[kind])}]"}


def test_pictures_that_share_an_id_are_both_left_out(tmp_path):
    summary = inspect_path(with_record(tmp_path, "images", {"id": 0, "file_name": "e.png"}))
    assert (summary["pictures"], summary["left_out"]["pictures that share an id"]) == (3, 2)


@pytest.mark.parametrize("spell", ["page-{}".format, float, "{}.0".format, lambda n: 2**70 + n])
def test_ids_of_any_kind_give_the_same_scenes(tmp_path, spell):
    content = annotations()
    for record in (record for records in content.values() for record in records):
        record |= {key: spell(value) for key, value in record.items() if key.endswith("id")}
    clean, loose = (
        [
            (picture[1:], [(o.category, o.bbox) for o in objects])
            for picture, objects in scenes_of(write(tmp_path, {"result.json": each})).scenes
        ]
        for each in (annotations(), content)
    )
    assert loose == clean
    assert prepared(tmp_path, tmp_path / "out", False)[0]["splits"]["train"]["pictures"] == 2


def test_boxes_that_share_an_id_are_all_kept(tmp_path):
    scenes = scenes_of(with_all(tmp_path, "annotations", lambda _: {"id": 0})).scenes
    assert [[o.id for o in scene.objects] for scene in scenes] == [[1, 2, 3]] * 4


@pytest.mark.parametrize("size", [0, None, math.nan, "?"])
def test_a_missing_size_is_taken_from_the_picture(tmp_path, size):
    with_all(tmp_path, "images", lambda _: {"width": size, "height": size}, {"a.png": 1, "images/b.png": 2})
    found = scenes_of(tmp_path)
    assert [scene.picture.size for scene in found.scenes] == [(90, 60)] * 2
    assert found.left_out.counts == {"pictures with no size, and no readable file to take it from": 2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _: {"iscrowd": 1}, "12 crowd boxes, first at .* set `iscrowd` to 0"),
        (lambda a: {"bbox": [value / 90 for value in a["bbox"]]}, "12 boxes from 0 to 1, .* in pixels"),
        (lambda a: {"image_id": a["image_id"] + 4}, "12 boxes whose picture is not listed"),
        (lambda a: {"bbox": [a["bbox"][0] + 40, 30, a["bbox"][0] + 52, 39]}, "two corners, x1, y1, x2, y2"),
    ],
)
def test_when_nothing_can_be_used_the_message_says_why(tmp_path, change, message):
    with pytest.raises(GuessWhatError, match=rf"(?s)result\.json: .*{message}"):
        scenes_of(with_all(tmp_path, "annotations", change))


TEXT = json.dumps(annotations(names=("clé", "a", "b")), ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", TEXT.encode("utf-16"), "not UTF-8 JSON. Only COCO annotations"),
        ("a.json", b"\n" + TEXT.encode("cp1252"), "line 2: this is not UTF-8 JSON"),
        ("a.json", b"PK\x03\x04", "not UTF-8 JSON.* Only COCO annotations"),
        ("a.json", TEXT[:99].encode(), "not UTF-8 JSON: it ends too early"),
        ("a.parquet", b"PAR1\x15\xf0", "not UTF-8 JSON.* games as JSON lines"),
        ("a.json", [{"annotations": []}], "not in COCO format"),
        ("a.json", {"shapes": [], "imagePath": "a.png"}, "not in COCO format: it has no list of `images`"),
    ],
    ids=range(7),
)
def test_another_kind_of_file_is_told_so(tmp_path, name, content, message):
    with pytest.raises(GuessWhatError, match=f"{name}.*{message}"):
        inspect_path(write(tmp_path, {name: content}) / name)
