"""The generated scenes, and the games that the scripted players write."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from guesswhat.config.settings import DataSettings
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS, Object, Picture, Scene
from guesswhat.data.sources.acquire import acquire
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.synthetic.absent import absent_games
from guesswhat.data.synthetic.scenes import generate_scenes
from guesswhat.data.synthetic.scripted import Names, play_scripted
from guesswhat.data.table import absent_path, read_oracle_table, read_table, split_path, to_games
from guesswhat.data.vocabulary import Vocabulary
from tests.support.exports import scenes_of

SCENE = Scene(
    Picture(1, "a.png", 100, 100),
    [
        Object(1, "cat", 1, (5, 5, 10, 10)),
        Object(2, "cat", 1, (65, 65, 30, 30)),
        Object(3, "owl", 2, (5, 85, 10, 10)),
        Object(4, "fire engine", 3, (65, 5, 30, 30)),
    ],
)
GROUPS = {"cat": "animal", "owl": "animal", "fire engine": "vehicle"}


@pytest.fixture(scope="module")
def games():
    rng = random.Random(0)
    return [play_scripted(SCENE, Names.of(GROUPS, GROUPS), number, rng) for number in range(3000)]


@pytest.mark.parametrize(
    ("word", "true_of"),
    [("cat", {0, 1}), ("animal", {0, 1, 2}), ("left", {0, 2}), ("top", {0, 3}), ("big", {1, 3})],
)
def test_answers_are_mostly_true_sometimes_wrong_and_sometimes_not_applicable(games, word, true_of):
    verdicts = Counter(
        "N/A" if answer == "N/A" else (answer == "Yes") == (game.target in true_of)
        for game in games
        for question, answer in zip(game.questions, game.answers, strict=True)
        if word in question
    )
    assert 0.9 < verdicts[True] / verdicts.total() < 1
    assert verdicts.total() < 300 or min(verdicts[False], verdicts["N/A"]) > 0


def test_the_questioner_narrows_the_candidates_from_coarse_to_fine(games):
    assert 0.9 < sum(game.status == "success" for game in games) / len(games) < 1
    for game in games:
        if "vehicle" in game.questions[0] and game.answers[0] == "Yes":
            assert len(game.questions) == 1
        if "cat" in game.questions[0] and game.answers[0] == "Yes":
            assert len(game.questions) > 1
            assert not any(name in " ".join(game.questions[1:]) for name in ("owl", "engine", "animal"))


def test_the_wording_varies(games):
    questions = {question for game in games for question in game.questions}
    assert {"Is it an owl?", "Is it the owl?", "A fire engine?", "Is it a kind of animal?"} < questions


def test_the_first_question_does_not_depend_on_the_target(games):
    about_cats = [game.target for game in games if "cat" in game.questions[0]]
    assert sum(target < 2 for target in about_cats) / len(about_cats) == pytest.approx(0.5, abs=0.06)


def test_generated_scenes_repeat_and_are_drawn_where_their_boxes_are(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        generate_scenes(tmp_path / name, 10, seed)
    a, b, c = ((tmp_path / name / "images.zip").read_bytes() for name in "abc")
    assert a == b != c
    scenes = scenes_of(tmp_path / "a/instances.json").scenes
    assert len(scenes) == 10
    for scene in scenes:
        image = PictureFolder(tmp_path / "a").open(scene.picture)
        _, ground = max(image.getcolors())
        for x, y, width, height in (map(int, o.bbox) for o in scene.objects):
            box = (x, y, x + width + 1, y + height + 1)
            assert len(image.crop(box).getcolors()) > 1
            image.paste(ground, box)
        assert len(image.getcolors()) == 1


def test_splits_are_by_picture(tmp_path):
    settings = DataSettings("demo", scenes=40, games_per_picture=3)
    prepare(acquire(settings, None, tmp_path / "raw", True), settings, tmp_path)
    splits = [to_games(read_table(split_path(tmp_path, split))) for split in SPLITS]
    pictures = [{game.picture.id for game in games} for games in splits]
    assert [len(own) for own in pictures] == [28, 6, 6]
    assert len(set.union(*pictures)) == 40
    assert len({game.id for games in splits for game in games}) == 120


@pytest.fixture(scope="module")
def with_and_without_absent(tmp_path_factory):
    """The folders of the same scenes, prepared with `data.absent_questions` and without it."""
    folder = tmp_path_factory.mktemp("absent")
    settings = DataSettings("demo", scenes=100, games_per_picture=3)
    source = acquire(settings, None, folder / "raw", True)
    prepare(source, replace(settings, absent_questions=True), folder / "with")
    prepare(source, settings, folder / "without")
    return folder / "with", folder / "without"


def test_absent_questions_change_no_game_and_no_word_and_stay_within_their_split(with_and_without_absent):
    with_absent, without = with_and_without_absent
    for name in ("train.parquet", "valid.parquet", "test.parquet", "vocabulary.json"):
        assert (with_absent / name).read_bytes() == (without / name).read_bytes()
    assert not absent_path(with_absent, "test").exists()
    for split in ("train", "valid"):
        recorded = to_games(read_table(split_path(without, split)))
        absent = to_games(read_table(absent_path(with_absent, split)))
        assert {game.picture for game in absent} <= {game.picture for game in recorded}
        assert len(read_oracle_table(with_absent, split)) == len(recorded) + len(absent) > len(recorded)
        assert len(read_oracle_table(without, split)) == len(recorded)


def test_each_category_is_asked_about_every_name_and_answers_truthfully():
    names = Names.of(GROUPS, GROUPS)
    words = "is it a an the object kind of some sort cat owl fire engine animal vehicle ?"
    vocabulary = Vocabulary.build(Counter(words.split()), GROUPS, 1)
    answers = {}
    for game in absent_games([SCENE], names, vocabulary, 20, random.Random(0)):
        for question, answer in zip(game.questions, game.answers, strict=True):
            [name] = [name for name in {*GROUPS, *GROUPS.values()} if name in question]
            answers.setdefault((game.objects[game.target].category, name), set()).add(answer)
    assert answers == {
        (category, name): {"Yes" if name in (category, group) else "No"}
        for category, group in GROUPS.items()
        for name in {*GROUPS, *GROUPS.values()}
    }
