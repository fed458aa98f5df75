"""Recorded games, from the lines of a file to the prepared splits and their tensors."""

import gzip
import json

import pytest
import torch

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DataSettings
from guesswhat.data.sources.acquire import acquire
from guesswhat.data.sources.layouts import as_layout_a, read_games
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.table import read_table, to_games
from guesswhat.data.tensors import Games, box_vector
from guesswhat.data.vocabulary import MARK, NA, NO, SPECIAL, UNKNOWN, Vocabulary
from guesswhat.data.wording import tokenize
from tests.support.files import write_dataset, write_lines
from tests.support.tiny import as_tensors, make_game

LAYOUT_B = {
    "dialogue_id": 1,
    "status": "success",
    "picture_id": 1,
    "picture": {"file_name": "COCO_train2014_000000000001.jpg", "width": 200, "height": 100},
    "object_id": 10,
    "objects": {
        "12": {"object_id": 12, "category": "dog", "category_id": 18, "bbox": [20, 60, 10, 10]},
        "10": {
            "object_id": 10,
            "category": "cat",
            "category_id": 17,
            "bbox": [0, 0, 50, 25],
            "segment": [[1]],
        },
        "11": {"object_id": 11, "category": "dog", "category_id": 18, "bbox": [100, 50, 100, 50]},
    },
    "qas": [{"q": "Is it a cat?", "a": "Yes"}],
    "timestamp": "never read",
}


def prepared(tmp_path, splits, **settings):
    settings = DataSettings(path=str(write_dataset(tmp_path / "in", splits)), **settings)
    return prepare(acquire(settings, None, tmp_path / "raw", False), settings, tmp_path / "games")


def test_the_box_vector():
    box = box_vector(torch.tensor([50.0, 10.0, 100.0, 30.0]), torch.tensor([200, 100]))
    assert box.tolist() == pytest.approx([-0.5, -0.8, 0.5, -0.2, 0.0, -0.5, 1.0, 0.6])


@pytest.mark.parametrize(
    "question", ["Is it RED?", "is it red", "is it red??", "Is it? red", " is it, red ? "]
)
def test_a_question_ends_in_one_question_mark(question):
    assert tokenize(question) == ["is", "it", "red", "?"]


def test_typed_text_cannot_become_a_special_token():
    assert tokenize("<stop> the man's café") == ["stop", "the", "man's", "café", "?"]


def test_both_layouts_load_as_the_same_game(tmp_path):
    path = write_lines(tmp_path / "games.jsonl.gz", [as_layout_a(make_game()), LAYOUT_B])
    assert list(read_games(path)) == [(1, make_game()), (2, make_game())]


def test_both_layouts_of_a_real_game_load_the_same(real_data):
    [(_, a)], [(_, b)] = (read_games(real_data / f"game-2416.layout-{layout}.jsonl") for layout in "ab")
    assert a == b
    assert (a.id, a.picture.id, a.objects[a.target].id, a.answers) == (2416, 534127, 2159052, ["Yes", "Yes"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"object_id": 4471}, "target 4471 is not among the game's objects"),
        ({"qas": [{"q": "a cat?", "a": "Maybe"}]}, "answer 'Maybe' is not one of Yes, No, N/A"),
        ({"qas": [{"a": "No"}]}, "missing `question` or `q`"),
        ({"status": "won"}, "status 'won'"),
        ({"picture": None}, "missing `image` or `picture`"),
        ({"picture": {"file_name": "a.jpg", "width": 0, "height": 5}}, "0 x 5"),
        ({"objects": 3}, r"\$\.objects"),
    ],
)
def test_a_bad_game_is_refused_by_file_and_line(tmp_path, change, message):
    path = write_lines(tmp_path / "games.jsonl.gz", [LAYOUT_B, LAYOUT_B | change])
    with pytest.raises(GuessWhatError, match=rf"games\.jsonl\.gz, line 2: .*{message}"):
        list(read_games(path))


def test_a_game_in_columns_is_told_the_shape_that_it_needs(tmp_path):
    (path := tmp_path / "games.jsonl").write_text('{"qas": {"question": ["A mug?"], "answer": ["Yes"]}}')
    with pytest.raises(
        GuessWhatError, match=r"line 1: .*a record for each turn and each object, not columns"
    ):
        list(read_games(path))


def test_a_cut_file_is_refused(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress((json.dumps(LAYOUT_B) + "\n").encode() * 3)[:-6])
    with pytest.raises(GuessWhatError, match=r"cut\.gz, line \d: the file is cut short"):
        list(read_games(tmp_path / "cut.gz"))


def test_games_become_padded_tensors():
    dialogue = [("A zebra?", "No"), ("left", "N/A")]
    games = as_tensors([make_game(dialogue=[]), make_game(dialogue=dialogue, target=2)])
    questions, answers = games.dialogues(torch.tensor([1, 0]))
    assert questions.tolist() == [[[10, UNKNOWN, MARK], [13, MARK, 0]], [[0] * 3] * 2]
    assert answers.tolist() == [[NO, NA], [0, 0]]
    assert games.objects.categories.tolist() == [[1, 2, 2]] * 2
    assert games.objects.boxes[1, 1].tolist() == [0, 0, 1, 1, 0.5, 0.5, 1, 1]  # the lower right quarter


def test_the_vocabulary_comes_from_the_training_split_alone(tmp_path):
    train = [make_game(1, 1, [("a cat?", "No")] * 3 + [("a dog?", "No")] * 2)]
    held_out = [("a zebra?", "No")] * 9
    prepared(tmp_path, [train, [make_game(2, 2, held_out)], [make_game(3, 3, held_out)]])
    vocabulary = Vocabulary.load(tmp_path / "games/vocabulary.json")
    assert vocabulary.words == [*SPECIAL, "a", "cat"]
    assert Games.load(tmp_path / "games", "test", vocabulary).questions[0].tolist() == [8, UNKNOWN, MARK]


def test_every_game_is_kept_and_counted(tmp_path):
    train = [make_game(1), make_game(2, status="failure"), make_game(3, dialogue=[], status="incomplete")]
    summary = prepared(tmp_path, [train, [make_game(4, 2)], [make_game(5, 3)]])
    assert to_games(read_table(tmp_path / "games/train.parquet")) == train
    assert summary["splits"]["train"] == {
        "games": 3,
        "pictures": 1,
        "questions": 2,
        "status": {"failure": 1, "incomplete": 1, "success": 1},
        "answers": {"Yes": 2, "No": 0, "N/A": 0},
        "odd": {},
        "games_without_questions": 1,
        "chance": pytest.approx(100 / 3),
    }


def test_max_games_takes_the_first_of_each_split(tmp_path):
    splits = [[make_game(i, i) for i in range(start, start + 30)] for start in (0, 100, 200)]
    summary = prepared(tmp_path, splits, max_games=20)
    assert [split["games"] for split in summary["splits"].values()] == [14, 3, 3]
    assert summary["left_out"] == {"games past data.max_games": 70}


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ([make_game(3, 1)], "line 1: picture 1 is in train too"),
        ([make_game(3, 3), make_game(3, 3)], "line 2: game 3 occurs twice"),
        ([], "holds no game"),
    ],
)
def test_a_bad_split_is_refused(tmp_path, test, message):
    with pytest.raises(GuessWhatError, match=rf"guesswhat\.test\.jsonl\.gz.*{message}"):
        prepared(tmp_path, [[make_game(1, 1)], [make_game(2, 2)], test])
