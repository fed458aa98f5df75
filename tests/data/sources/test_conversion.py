"""The keys that the dataset authors' loader reads, in each layout."""

import gzip
import json

from click.testing import CliRunner

from guesswhat.cli import main
from guesswhat.data.sources.layouts import as_layout_a, played_game_as_json, read_games
from tests.support.tiny import make_game

OBJECT = {"category", "category_id", "bbox", "area", "segment"}


def convert(source, target):
    return CliRunner().invoke(main, ["convert", str(source), str(target)])


def test_layout_a_has_every_key_that_the_loader_reads():
    line = as_layout_a(game := make_game())
    assert (
        line["image"]["coco_url"] == "http://images.cocodataset.org/train2014/COCO_train2014_000000000001.jpg"
    )
    assert {"id", "width", "height"} <= line["image"].keys()
    assert {"id", "object_id", "status"} <= line.keys()
    assert (line["objects"][0].keys(), line["qas"][0].keys()) == (
        {"id", *OBJECT},
        {"id", "question", "answer"},
    )
    assert (
        as_layout_a(game._replace(picture=game.picture._replace(file_name="mine.png")))["image"]["coco_url"]
        == ""
    )


def test_played_games_become_the_same_games_in_layout_b(tmp_path):
    source, target = tmp_path / "played.jsonl", tmp_path / "guesswhat.test.jsonl.gz"
    old = played_game_as_json(make_game(7, picture=3), [("Is it a dog?", "No")], guess=1)
    del old["image"]["coco_url"]  # as earlier releases wrote it
    source.write_text(json.dumps(old))
    assert "holds 1 games" in convert(source, target).output
    assert list(read_games(target)) == list(read_games(source))
    line = json.loads(gzip.decompress(target.read_bytes()))
    assert {key: line[key] for key in line.keys() - {"picture", "objects"}} == {
        "dialogue_id": 7,
        "picture_id": 3,
        "object_id": 10,
        "guess_object_id": 11,
        "status": "failure",
        "qas": [{"id": 0, "q": "Is it a dog?", "a": "No"}],
    }
    assert line["picture"].keys() == {"file_name", "width", "height", "coco_url"}
    assert line["objects"]["11"].keys() == {"object_id", "iscrowd", *OBJECT}
    assert "is there already" in convert(source, target).output


def test_a_bad_line_is_named_and_nothing_is_written(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(as_layout_a(make_game())) + "\n{}\n")
    assert "a.jsonl, line 2: " in convert(tmp_path / "a.jsonl", tmp_path / "b.jsonl").output
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]


def test_a_real_game_becomes_the_datasets_own_line(real_data, tmp_path):
    expected = json.loads((real_data / "game-2416.layout-b.jsonl").read_text())
    for layout in "ab":
        convert(real_data / f"game-2416.layout-{layout}.jsonl", tmp_path / layout)
        assert json.loads((tmp_path / layout).read_text()) == expected
