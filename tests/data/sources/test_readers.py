"""Files as people really have them. `guesswhat inspect` runs the readers that the pipeline does."""

import gzip
import json
import random
import subprocess
import sys
import tracemalloc
import unicodedata

import pytest
from click.testing import CliRunner

from guesswhat.cli import main
from guesswhat.config.settings import DataSettings
from guesswhat.data.records import ANSWERS, STATUSES, Game, Object, Picture
from guesswhat.data.sources import coco_annotations as coco
from guesswhat.data.sources import limits
from guesswhat.data.sources.acquire import acquire
from guesswhat.data.sources.layouts import as_layout_a, read_games
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.table import read_table, to_table
from tests.data.test_games import prepared
from tests.support.exports import scenes_of
from tests.support.files import write_lines
from tests.support.tiny import make_game

WORDS = ("is", "it", "café", "niño", '"[{', "\\", "左", "\u2028")


def random_games(rng):
    def game(number):
        boxes = [tuple(rng.uniform(0, 99) for _ in range(4)) for _ in range(rng.randint(1, 5))]
        objects = [Object(7 * n, rng.choice(WORDS), rng.randrange(500), box) for n, box in enumerate(boxes)]
        questions = [" ".join(rng.choices(WORDS, k=3)) for _ in range(rng.randrange(4))]
        picture, target = Picture(number, f"{number}.jpg", 200, 100), rng.randrange(len(objects))
        return Game(
            number,
            rng.choice(STATUSES),
            picture,
            objects,
            target,
            questions,
            rng.choices(ANSWERS, k=len(questions)),
        )

    return [game(number) for number in range(rng.randint(1, 6))]


def disguise(value, rng, key=""):
    """Respell a JSON value in the ways that must not matter."""
    if isinstance(value, dict):
        items = [(name, disguise(item, rng, name)) for name, item in value.items()]
        return dict(rng.sample(items, len(items)) + [("unheard_of", {"a": [None]})] * rng.randrange(2))
    if isinstance(value, list):
        return [disguise(item, rng) for item in value]
    if key in ("answer", "a"):
        return rng.choice([value, value.lower(), value.upper(), value.replace("/", "")])
    if isinstance(value, str):
        return unicodedata.normalize(rng.choice(["NFC", "NFD"]), value)
    return str(value) if key.endswith("id") and rng.random() < 0.5 else value


def in_either_layout(game, rng):
    a = as_layout_a(game)
    if rng.random() < 0.5:
        return disguise(a, rng)
    objects = {str(o["id"]): disguise(o | {"object_id": o.pop("id")}, rng) for o in reversed(a["objects"])}
    b = {"dialogue_id": a["id"], "picture_id": a["image"].pop("id"), "picture": a["image"]}
    b |= {"qas": [{"q": qa["question"], "a": qa["answer"]} for qa in a["qas"]], "status": a["status"].upper()}
    return disguise(b | {"object_id": a["object_id"]}, rng) | {"objects": objects}


def save(path, lines, rng):
    end = rng.choice(["\n", "\r\n"])
    text = rng.choice(["", "\ufeff"]) + "".join(
        rng.choice(["", end, f" {end}"]) + line + end for line in lines
    )
    content = rng.choice([text, text.rstrip()]).encode()
    path.write_bytes(rng.choice([content, gzip.compress(content)]))
    return path


def inspect(path):
    result = CliRunner().invoke(main, ["inspect", str(path)])
    assert result.exception is None or type(result.exception) is SystemExit, result.exception
    return result.output if result.exit_code else json.loads(result.output)


def test_any_spelling_of_the_games_reads_as_the_clean_file(tmp_path):
    for seed in range(150):
        rng = random.Random(seed)
        games = random_games(rng)
        lines = [json.dumps(in_either_layout(game, rng), ensure_ascii=rng.random() < 0.5) for game in games]
        path = save(tmp_path / rng.choice(["games.jsonl", "games.jsonl.gz"]), lines, rng)
        assert [game for _, game in read_games(path)] == games, seed


def instances(ids=(1, 2, 3)):
    return {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": 200, "height": 100} for n in range(4)],
        "annotations": [
            {"id": n, "image_id": n % 4, "category_id": ids[n % 3], "bbox": [n, 1, 20, 90 + n]}
            for n in range(13)
        ],
        "categories": [{"id": n, "name": name} for n, name in zip(ids, WORDS[1:], strict=False)],
    }


def test_any_spelling_of_instances_gives_the_same_scenes(tmp_path):
    def scenes(content, rng):
        lines = json.dumps(content, indent=rng.choice([None, 1]), ensure_ascii=False).split("\n")
        found = scenes_of(save(tmp_path / "instances.json", lines, rng)).scenes
        return [(picture, [o._replace(category_id=0) for o in objects]) for picture, objects in found]

    clean = scenes(instances(), random.Random(0))
    assert len(clean) == 4
    for seed in range(50):
        rng = random.Random(seed)
        assert scenes(disguise(instances(rng.choice([(0, 1, 2), (1203, 5, 91)])), rng), rng) == clean, seed


@pytest.mark.slow
def test_any_damage_gives_a_summary_or_a_message_that_names_the_file(tmp_path):
    odd = [
        b"null",
        b"[]",
        b"{}",
        b'""',
        b"-1",
        b"0",
        b"1e999",
        b"9" * 30,
        b'"nan"',
        b"\xff",
        b'"\\ud800"',
        b"true",
    ]
    refused = 0
    for seed in range(600):
        rng = random.Random(seed)
        record = instances() if seed % 3 == 0 else in_either_layout(random_games(rng)[0], rng)
        parts = json.dumps(record).encode().split(b": ")
        at = rng.randrange(1, len(parts))
        parts[at] = rng.choice(odd) + b"," + parts[at].partition(b",")[2]
        content = b": ".join(parts)
        (path := tmp_path / "input").write_bytes(rng.choice([content] * 4 + [gzip.compress(content)[:-9]]))
        if isinstance(result := inspect(path), str):
            assert result.startswith(f"Error: {path}"), seed
            refused += 1
        elif result["kind"] == "games":  # what is let in can be stored
            assert len(to_table([game for _, game in read_games(path)])) == 1
    assert 300 < refused < 580


def test_inspect_sums_up_games_without_importing_torch(tmp_path):
    dialogue = [("a?", "yes"), ("b?", "NO"), ("c?", "No")]
    path = write_lines(
        tmp_path / "x", map(as_layout_a, [make_game(1, dialogue=dialogue), make_game(2, dialogue=[])])
    )
    code = "import sys; sys.modules['torch'] = None; from guesswhat.cli import main; main()"
    summary = json.loads(subprocess.check_output([sys.executable, "-c", code, "inspect", path]))
    assert (summary["games"], summary["questions"]) == (2, 3)
    assert summary["answers"] == {"Yes": 1, "No": 2, "N/A": 0}


def test_inspect_sums_up_instances(tmp_path):
    content = instances()
    content["annotations"][0]["bbox"][2] = 0
    (tmp_path / "x").write_text(json.dumps(content))
    summary = inspect(tmp_path / "x")
    assert (summary["pictures"], summary["objects"], summary["left_out"]) == (
        4,
        12,
        {"boxes with no area": 1},
    )
    assert summary["odd"] == {"boxes that overhang the picture": 2}


GAME = json.dumps(as_layout_a(make_game()))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", f"{GAME}\n\n{GAME}", "a.jsonl, line 3: game 1 occurs twice; see line 1"),
        ("a.jsonl", f"{GAME}\n{GAME[:50]}", "a.jsonl, line 2: "),
        ("a.jsonl", "\n", "a.jsonl, line 1: holds no game"),
        ("a.jsonl", GAME.replace('"id": 11', '"id": 12'), "line 1: object 12 occurs twice"),
        ("a.json", '{"images": [],\n"annotations": [,]}', "a.json, line 2: "),
        ("a.json", '{"images": [],\n\n"annotations": [', "a.json, line 3: "),
        (
            "a.json",
            json.dumps(instances()).replace('"width": 200', '"width": "x"'),
            "4 pictures with no size",
        ),
        (
            "a.json",
            json.dumps(instances((1, 1, 2))),
            "2 categories that share an id, first at a.json: categories[1]",
        ),
        ("missing.jsonl", None, "missing.jsonl: No such file"),
    ],
    ids=range(9),
)
def test_a_fault_is_named_with_its_place(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    assert message in inspect(tmp_path / name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: gzip.compress(b"x" * (8 << 20)) * 100, "line 1: the line is longer than 8,388,608 bytes"),
        (lambda: b'{"qas": [], "x": ' + b"[" * 10**6, "nested more than 200 deep"),
        (lambda: b'{"images": [], "x": ' + b'{"a":' * 10**5, "nested more than 200 deep"),
        (lambda: gzip.compress(b'{"images": [' + b" " * (8 << 20)) * 100, "larger than 100,000,000 bytes"),
        (
            lambda: json.dumps(as_layout_a(make_game()._replace(objects=make_game().objects * 67))).encode(),
            "has 201 objects, and the limit is 200",
        ),
    ],
    ids=["line", "nested game", "nested instances", "instances", "objects"],
)
def test_past_a_limit_comes_a_refusal_in_bounded_memory(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(coco, "MAX_ANNOTATION_BYTES", 10**8)
    (tmp_path / "input").write_bytes(content())
    tracemalloc.start()
    try:
        assert message in inspect(tmp_path / "input")
        assert tracemalloc.get_traced_memory()[1] < 4 * limits.MAX_LINE_BYTES
    finally:
        tracemalloc.stop()


def test_brackets_in_text_are_not_nesting(tmp_path):
    path = write_lines(tmp_path / "x", [as_layout_a(make_game(dialogue=[('\\"' + "[" * 999, "No")]))])
    assert inspect(path)["games"] == 1


def test_odd_games_are_kept_by_their_rules_and_counted(tmp_path):
    boxes = [(190, 0, 50, 10), (5, 5, 0, 10), (0, 0, 200.5, 100)]
    odd = make_game(1)._replace(objects=[Object(n, "cat", 1, box) for n, box in enumerate(boxes)], target=1)
    long = make_game(2, dialogue=[("cat " * 150, "No")] + [("cat?", "No")] * 120)
    summary = prepared(tmp_path, [[odd, long], [make_game(3, 3)], [make_game(4, 4)]])
    assert summary["splits"]["train"]["odd"] == {
        "boxes that overhang the picture": 1,
        "boxes with no area": 1,
        "dialogues cut to 100 questions": 1,
        "questions cut to 100 words": 1,
    }
    first, second = read_table(tmp_path / "games/train.parquet").to_pylist()
    assert [tuple(o["bbox"]) for o in first["objects"]] == boxes
    assert (len(second["words"]), len(second["words"][0]), second["words"][0][-1]) == (100, 101, "?")


def test_val_stands_for_valid(tmp_path):
    (tmp_path / "in").mkdir()
    write_lines(tmp_path / "in/guesswhat.val.jsonl", [as_layout_a(make_game(9, 9, [("zebra?", "No")]))])
    write_lines(tmp_path / "in/guesswhat.train.jsonl", [as_layout_a(make_game(1, 1))])
    write_lines(tmp_path / "in/guesswhat.test.jsonl.gz", [as_layout_a(make_game(2, 2))])
    settings = DataSettings(path=str(tmp_path / "in"))
    prepare(acquire(settings, None, tmp_path / "raw", False), settings, tmp_path / "games")
    assert read_table(tmp_path / "games/valid.parquet")["id"].to_pylist() == [9]
