"""Crops, colours, ordinals and detections."""

import random

import pytest
import timm
import torch
from PIL import Image, ImageDraw

from guesswhat.agent.sight import Sight
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DETECTOR, FeatureSettings
from guesswhat.data.detections import are_from_coco
from guesswhat.data.features import Crops
from guesswhat.data.images import extraction
from guesswhat.data.images.backbones import load_backbone
from guesswhat.data.images.decoding import crop
from guesswhat.data.images.detector import load_detector
from guesswhat.data.ordinals import rank_objects
from guesswhat.data.records import Object, Picture, Scene
from guesswhat.data.synthetic import scripted
from guesswhat.data.synthetic.colours import name_colour
from guesswhat.data.table import to_table
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.text import as_objects, candidates
from guesswhat.storage.checkpoints import Checkpoints
from tests.support.exports import annotations, prepared, scenes_of, write
from tests.support.tiny import VOCABULARY, make_game

CPU = torch.device("cpu")
PAINTS = {
    **{name: name for name in ("black", "white", "red", "orange", "yellow", "green", "blue", "purple")},
    **{"grey": "#808080", "pink": "hotpink", "brown": "saddlebrown"},
}


@pytest.mark.parametrize("name", PAINTS)
def test_an_objects_colour_is_that_of_its_middle(name):
    image = Image.new("RGB", (40, 40), "grey" if name == "white" else "white")
    ImageDraw.Draw(image).ellipse((2, 2, 38, 38), PAINTS[name] if name != "purple" else "rebeccapurple")
    assert name_colour(image) == name


def test_a_crop_follows_the_recorded_size_and_is_never_empty():
    image = Image.new("RGB", (100, 50))
    boxes = [(20, 10, 40, 20), (190, 90, 50, 50), (300, 5, 0, 0), (-9, -9, 2, 2)]
    assert [crop(image, box, (200, 100)).size for box in boxes] == [(20, 10), (5, 5), (1, 1), (1, 1)]


def test_places_count_the_objects_of_the_same_category():
    boxes = [[(5, 1, 2, 2), (1, 2, 3, 3), (3, 1, 1, 1), (0, 0, 9, 9), (0, 0, 0, 0)]]
    found = rank_objects(boxes, [[1, 1, 1, 2, 1]], [[True] * 4 + [False]])[0, :4]
    assert found.tolist() == [[2, 0, 0, 1, 1], [0, 2, 2, 0, 0], [1, 1, 0, 1, 2], [0, 0, 0, 0, 0]]


def test_the_scripts_tell_neighbours_apart_by_ordinals_and_by_colour(monkeypatch):
    for name in ("WRONG", "UNSURE", "UNSURE_AT_BORDER"):
        monkeypatch.setattr(scripted, name, 0)
    row = [Object(n, "cat", 1, (10 + 3 * n, 10, 9, 9)) for n in range(3)]
    scene, names = Scene(Picture(1, "a.png", 200, 100), row), scripted.Names.of(["cat"], {})

    def games(**more):
        return [scripted.play_scripted(scene, names, n, random.Random(n), **more) for n in range(80)]

    assert not any(game.questions for game in games())
    for more, truth in (
        ({"ordinals": True}, {"Is it the first from the left?": 0, "The first from the right?": 2}),
        ({"colours": ["red", "blue", "green"]}, {"Is it red?": 0, "Is it the green one?": 2}),
    ):
        turns = [
            (g.target, *turn) for g in games(**more) for turn in zip(g.questions, g.answers, strict=True)
        ]
        assert {game.status for game in games(**more)} == {"success"}
        assert truth.keys() <= {question for _, question, _ in turns}
        assert all((answer == "Yes") == (truth[q] == target) for target, q, answer in turns if q in truth)


def test_prepare_reads_the_colours_from_the_pictures(tmp_path):
    image = Image.new("RGB", (90, 60), "red")
    ImageDraw.Draw(image).rectangle((15, 0, 90, 60), "blue")
    write(tmp_path, {"instances.json": annotations(names=("key", "key", "key"))})
    for shade, name in enumerate("abcd"):
        image.putpixel((0, 0), (shade, 0, 0))
        image.save(tmp_path / f"{name}.png")
    _, games, _ = prepared(tmp_path, tmp_path / "out", colours=True, games_per_picture=60)
    asked = [
        (g.target, a)
        for g in games["train"]
        for q, a in zip(g.questions, g.answers, strict=True)
        if " red" in q
    ]
    assert sum((answer == "Yes") == (target == 0) for target, answer in asked) > 0.8 * len(asked) > 8


def test_objects_in_text_are_encoded_as_in_training():
    vocabulary = Vocabulary(VOCABULARY.words, VOCABULARY.categories, ordinals=True)
    short = make_game(2, 2)._replace(objects=make_game().objects[1:], target=1)
    games = [make_game(), short]
    boxes = torch.tensor([each.bbox for game in games for each in game.objects], dtype=torch.double)
    crops = Crops(torch.tensor([1, 1, 1, 2, 2]), boxes, torch.randn(5, 7), {})
    tensors = Games.from_table(to_table(games), vocabulary, crops)
    for row, game in enumerate(games):
        [own] = as_objects(candidates(game.objects), game.picture.size, vocabulary, crops.of(game)).boxes
        assert own.shape[1] == 8 + 25 + 7
        assert own.equal(tensors.objects_with_crops().boxes[row, : len(own)])
        assert own[game.target].equal(tensors.targets_with_crops(torch.tensor([row]))[0][0])
    assert own[:, -7:].equal(crops.vectors[3:])
    with pytest.raises(GuessWhatError, match="picture 3 has an object with no vector"):
        crops.of(make_game(picture=3))


@pytest.mark.slow
def test_an_agent_sees_a_crop_as_the_pipeline_did(tmp_path):
    torch.save(timm.create_model("resnet10t").state_dict(), weights := tmp_path / "weights.pth")
    (image := Image.effect_mandelbrot((100, 50), (-2, -1, 1, 1), 50).convert("RGB")).save(tmp_path / "a.png")
    settings, picture = FeatureSettings("resnet10t", str(weights), fit="crop"), Picture(1, "a.png", 200, 100)
    boxes = [(0, 0, 120, 25), (100, 50, 30, 50)]
    crops = extraction.extract_crops([(picture, box) for box in boxes], tmp_path, settings, CPU, 0)
    sight = Sight(crops.recipe | {"fit": "crop"}, DETECTOR, lambda *_: load_backbone(settings))
    torch.testing.assert_close(sight.crop_features(image, boxes, picture.size), crops.vectors)
    assert not torch.allclose(*crops.vectors)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("COCO_val2014_000000000042.jpg", True), ("a/000000581929.jpg", True), ("202401011200.jpg", False)],
)
def test_cocos_pictures_are_known_by_their_names(name, expected):
    assert are_from_coco([Picture(1, name, 1, 1)]) == expected


@pytest.mark.full
def test_the_detector_finds_real_objects_and_goes_on_where_it_was_stopped(real_data, tmp_path, monkeypatch):
    scenes, folder = scenes_of(real_data / "coco").scenes[:6], real_data / "coco"
    pictures = [scene.picture for scene in scenes]
    monkeypatch.setattr(extraction, "CHUNK", 32)
    whole = extraction.detect(pictures, folder, DETECTOR, CPU)
    assert whole.knows_coco
    hits = []
    for picture, objects in scenes:
        category, (x, y, w, h), _ = whole.found[picture.id][0]
        box = [x * picture.width, y * picture.height, w * picture.width, h * picture.height]
        hits.append(any(o.category == category and o.bbox == pytest.approx(box, abs=12) for o in objects))
    assert sum(hits) >= 5
    missing = [each._replace(file_name="gone.jpg") for each in pictures]
    with pytest.raises(GuessWhatError, match=r"gone\.jpg"):
        extraction.detect(pictures[:4] + missing[4:], folder, DETECTOR, CPU, Checkpoints(tmp_path))
    assert (
        extraction.detect(missing[:4] + pictures[4:], folder, DETECTOR, CPU, Checkpoints(tmp_path)) == whole
    )
    for size in ((1, 1), (3, 2), (4000, 3)):
        assert all(each.confidence < 1 for each in load_detector(DETECTOR)(Image.new("RGB", size)))


@pytest.mark.full
def test_a_detector_that_cannot_be_had_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(GuessWhatError, match=r"features\.detector: cannot get nobody/nothing"):
        load_detector("nobody/nothing")
