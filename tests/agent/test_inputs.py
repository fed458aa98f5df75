"""Pictures and boxes as people hand them over."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import ExifTags, Image
from torchvision.ops import box_convert
from torchvision.tv_tensors import BoundingBoxFormat

from guesswhat import GuessWhatError
from guesswhat.agent.inputs import read_objects, read_picture
from guesswhat.agent.sight import Sight, choose_objects, unfamiliar_warning
from guesswhat.data.detections import Detection
from guesswhat.data.images.decoding import decode
from guesswhat.data.vocabulary import SPECIAL, Vocabulary
from tests.agent.test_agent import OBJECTS, PICTURE, export
from tests.support.tiny import VOCABULARY

NAMES, BOXES = [name for name, _ in OBJECTS], torch.tensor([box for _, box in OBJECTS]).float()
PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    return export(tmp_path_factory.mktemp("agent"))


def uses(agent, boxes, size=(200, 100), names=NAMES, **how):
    """The three ways to hand over boxes."""
    objects, dialogue = list(zip(names, boxes, strict=True)), [("a cat?", "No")]
    return [
        lambda: agent.start(PICTURE.resize(size), objects, **how).belief(),
        lambda: agent.answer(["left?", "a cat?", "a dog?"], objects, size, **how),
        lambda: agent.belief(dialogue, objects, size, **how),
    ]


@pytest.mark.parametrize("name", ["xywh", "xyxy", "cxcywh"])
def test_every_format_and_spelling_gives_the_same_game(agent, name):
    expected, boxes = [use() for use in uses(agent, BOXES)], box_convert(BOXES, "xywh", name)
    for box_format in (name, BoundingBoxFormat[name.upper()]):
        found = uses(agent, boxes, names=["Cat", " DOG", "dog"], box_format=box_format)
        assert [use() for use in found] == expected


@pytest.mark.parametrize(
    ("boxes", "how", "message"),
    [
        (BOXES / torch.tensor([200, 100, 200, 100]), {}, "from 0 to 1"),
        (box_convert(BOXES, "xywh", "xyxy"), {}, 'box_format="xyxy"'),
        (BOXES, {"size": (100, 200)}, "width and height are swapped"),
        (BOXES, {"box_format": "xyxy"}, r"\[2\]: .* are 20, 60, -10, -50"),
        (BOXES * 3, {}, r"\[1\]: .* no box in a picture of size \(200, 100\)"),
        (BOXES, {"box_format": "yolo"}, "use one of xywh, xyxy, cxcywh"),
    ],
)
def test_boxes_that_cannot_be_right_are_refused(agent, boxes, how, message):
    for use in uses(agent, boxes, **how):
        with pytest.raises(GuessWhatError, match=message):
            use()


def test_a_box_may_overhang_a_little():
    objects = [("cat", (-3, 0, 50, 25)), ("dog", (100, 50, 110, 53))]
    assert read_objects(objects, (200, 100), VOCABULARY) == objects


def test_a_category_is_matched_whatever_its_case_unless_the_case_tells_two_apart():
    vocabulary = Vocabulary([*SPECIAL], ["<unk>", "A", "a", "traffic_light"])
    names = ["Traffic Light", "A", "a", "b"]
    assert list(map(vocabulary.known_as, names)) == ["traffic_light", "A", "a", "b"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_once_however_it_is_handed_over(tmp_path, orientation):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PIXELS).save(path := tmp_path / "a.jpg", exif=exif)
    upright = read_picture(path).image
    assert upright.size == ((6, 8) if orientation > 4 else (8, 6))
    for picture in (Image.open(path), Image.open(path).convert("RGB"), upright):
        assert np.array_equal(read_picture(picture).image, upright)
    as_annotated = decode(io.BytesIO(path.read_bytes()), (8, 6)).image
    assert np.array_equal(read_picture(as_annotated).image, as_annotated)


def test_an_array_is_the_picture_that_it_holds():
    opaque = np.dstack([PIXELS, np.full((6, 8), 255)])
    for array in (PIXELS, PIXELS / 255, opaque, torch.from_numpy(PIXELS).permute(2, 0, 1)):
        assert np.array_equal(read_picture(array).image, PIXELS)
    assert np.array_equal(read_picture(PIXELS[..., 0]).image, PIXELS[..., [0, 0, 0]])
    for wrong in (PIXELS * 1.0, PIXELS[None], PIXELS[:0], np.full((6, 8), np.nan), None):
        with pytest.raises(GuessWhatError, match=r"picture: .* is not allowed"):
            read_picture(wrong)


def test_a_picture_can_be_an_open_file_its_bytes_or_a_deep_array(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(PIXELS).save(path)
    just_written = io.BytesIO()
    Image.fromarray(PIXELS).save(just_written, "PNG")
    download = SimpleNamespace(read=path.read_bytes)
    with_gradient = torch.tensor(PIXELS / 255, requires_grad=True)
    with path.open("rb") as file:
        forms = [
            file,
            file,
            just_written,
            download,
            path.read_bytes(),
            PIXELS.astype("u2") * 257,
            with_gradient,
        ]
        for picture in forms:
            assert np.array_equal(read_picture(picture).image, PIXELS)
        assert not file.closed
    with path.open() as file, pytest.raises(GuessWhatError, match='open it with "rb"'):
        read_picture(file)
    with pytest.raises(GuessWhatError, match="picture: cannot be read as a picture"):
        read_picture(b"<html>")


def test_boxes_count_in_the_pixels_of_a_large_photo_and_not_of_its_reduced_copy(agent):
    large = [(name, [40 * value for value in box]) for name, box in OBJECTS]
    game = agent.start(Image.new("L", (8000, 4000)), large)
    assert game.belief() == pytest.approx(agent.start(PICTURE, OBJECTS).belief())


def test_numbers_from_numpy_and_torch_are_numbers(agent):
    def dialogue(temperature, seed, target):
        game = agent.start(PICTURE, OBJECTS, temperature, seed)
        while question := game.ask():
            game.listen(game.oracle(question, target) + ".")
        return game.dialogue

    expected = dialogue(2.0, 7, 1)
    assert dialogue(2.0, 8, 1) != expected
    assert dialogue(np.float32(2), np.int64(7), np.int32(1)) == expected
    assert dialogue(torch.tensor(2.0), torch.tensor(7), torch.tensor(1)) == expected
    for name, wrong in {"temperature": ("2", 7, 1), "seed": (2, 7.5, 1), "target": (2, 7, "1")}.items():
        with pytest.raises(GuessWhatError, match=f"{name}: .* is not allowed"):
            dialogue(*wrong)


def test_questions_in_a_dict_are_refused_and_those_in_a_series_are_read(agent):
    questions = ["left?", "a cat?", "a dog?"]
    expected = agent.answer(questions, OBJECTS, (200, 100))
    assert agent.answer(pd.Series(questions, [7, 5, 3]), OBJECTS, (200, 100)) == expected
    with pytest.raises(GuessWhatError, match="this is a dict"):
        agent.answer(dict.fromkeys(questions), OBJECTS, (200, 100))


def test_avif_is_read_and_heic_is_named(tmp_path):
    Image.new("RGB", (32, 16), "white").save(tmp_path / "a.avif")
    assert read_picture(tmp_path / "a.avif").image.getpixel((31, 15)) == (255, 255, 255)
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99))
    with pytest.raises(GuessWhatError, match=r"a\.jpg: .*HEIC.*as JPEG"):
        read_picture(tmp_path / "a.jpg")


FOUND = [
    Detection("Dog", (0.5, 0.5, 0.5, 0.5), 0.99),
    Detection("cat", (0, 0, 0.25, 0.25), 0.9),
    Detection("Dog", (0.5, 0.5, 0.5, 0.45), 0.8),
    Detection("cat", (0.3, 0.3, 0.1, 0.1), 0.3),
]


def test_a_game_is_about_the_sure_detections_each_once():
    assert choose_objects(FOUND, (200, 100), VOCABULARY) == OBJECTS[:2]


def test_with_no_list_the_detector_gives_the_objects(agent, monkeypatch, caplog):
    found = FOUND.copy()
    monkeypatch.setattr(Sight, "detect", lambda _, image: found)
    game = agent.start(PICTURE)
    assert (game.objects, game.belief()) == (OBJECTS[:2], agent.start(PICTURE, OBJECTS[:2]).belief())
    assert not caplog.text
    found[0] = found[0]._replace(category="sofa")
    del found[2:]
    agent.start(PICTURE)
    assert "never saw sofa" in caplog.text
    found.pop()
    with pytest.raises(GuessWhatError, match="at least two objects, and the detector finds 1"):
        agent.start(PICTURE)


def test_only_an_agent_that_knows_few_categories_says_so():
    assert "guesswhat preset mini" in unfamiliar_warning(["cat", "bed", "sofa"], VOCABULARY, False)
    assert unfamiliar_warning(["cat", "dog", "sofa"], VOCABULARY, False) == ""
