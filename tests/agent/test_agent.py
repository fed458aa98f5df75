"""The exported agent, on new pictures."""

import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import timm
import torch
import torchvision
from PIL import Image

import guesswhat
from guesswhat.agent.export import export_agent
from guesswhat.config import paths
from guesswhat.config.settings import DETECTOR, EvaluateSettings, FeatureSettings
from guesswhat.data.images.backbones import save_backbone
from guesswhat.data.images.extraction import extract_features
from guesswhat.data.records import Picture
from tests.support.imports import ROOT
from tests.support.tiny import RULES, SIZES, VOCABULARY, make_players

OBJECTS = [("cat", (0, 0, 50, 25)), ("dog", (100, 50, 100, 50)), ("dog", (20, 60, 10, 10))]
PICTURE = Image.effect_mandelbrot((200, 100), (-2, -1, 1, 1), 50)


def export(folder, settings=None, features=None, **kind):
    card = {
        "method": "single",
        "seed": 0,
        "valid_success": 12.5,
        "scores": {"games": 9, "success": 25.0, "chance": 10.0},
        "source": "demo",
        "data": "generated scenes, scripted games",
        "training": {"games": 5, "pictures": 2},
        "features": features.recipe if features else {"backbone": "none"},
        "game": asdict(RULES),
        "evaluate": asdict(EvaluateSettings()),
        "detector": DETECTOR,
        "is_given_detections": False,
        "settings": {"rl": {"lr": 0.123}},
    }
    players = make_players(SIZES._replace(features=features.size if features else 0), seed=3, **kind)
    with TemporaryDirectory() as project:
        if settings:
            save_backbone(settings, project / paths.BACKBONE)
        export_agent(card, VOCABULARY, players, Path(project), folder)
    return guesswhat.load_agent(folder)


@pytest.mark.parametrize("decoder", ["left-to-right", "right-to-left", "bidirectional"])
def test_it_asks_listens_and_guesses(tmp_path, decoder):
    agent, games = export(tmp_path, decoder=decoder), []
    for seed in (0, 0, 1):
        games.append(game := agent.start(PICTURE, OBJECTS, temperature=1, seed=seed))
        while question := game.ask():
            assert game.ask() == question  # it waits for its answer
            game.listen(game.oracle(question, 1).lower())
        assert sum(game.belief()) == pytest.approx(1)
        assert game.belief()[game.guess()] == max(game.belief())
    assert games[0].dialogue == games[1].dialogue != games[2].dialogue


def test_the_model_card_gives_data_scores_limits_and_settings(tmp_path):
    export(tmp_path)
    card = (tmp_path / "README.md").read_text()
    for fact in (
        "generated scenes, scripted games",
        "| test (9 games) | 25.00 |",
        "## Limits",
        '"lr": 0.123',
    ):
        assert fact in card


def test_bad_input_is_named(tmp_path, caplog):
    agent = export(tmp_path)
    game = agent.start(PICTURE, [*OBJECTS, ("yeti", (1, 1, 1, 1))], temperature=1, seed=1)
    assert "objects[3]: the agent never saw the category 'yeti'" in caplog.text
    for message, misuse in {
        "call ask": lambda: game.listen("Yes"),
        "answer 'perhaps' is not one of": lambda: (game.ask(), game.listen("perhaps")),
        "target: -1": lambda: game.oracle("a cat?", -1),
        r"objects\[1\]": lambda: agent.start(PICTURE, [OBJECTS[0], ("cat", (1, 2, 3))]),
        "the list is empty": lambda: agent.start(PICTURE, []),
        "temperature: -1": lambda: agent.start(PICTURE, OBJECTS, -1),
        r"agent\.json: cannot be read as a picture": lambda: agent.start(tmp_path / "agent.json", OBJECTS),
        "holds no trained agent": lambda: guesswhat.load_agent(tmp_path / "nothing"),
    }.items():
        with pytest.raises(guesswhat.GuessWhatError, match=message):
            misuse()
    (tmp_path / "agent.json").write_text(json.dumps({"format": "guesswhat.agent", "version": 99}))
    with pytest.raises(guesswhat.GuessWhatError, match="agent format version 99"):
        guesswhat.load_agent(tmp_path)


@pytest.mark.parametrize(
    "backbone",
    [pytest.param("resnet18", marks=pytest.mark.slow), pytest.param("vgg16", marks=pytest.mark.full)],
)
def test_the_folder_alone_sees_a_picture_as_the_pipeline_did(tmp_path, backbone):
    network = torchvision.models.vgg16() if backbone == "vgg16" else timm.create_model(backbone)
    torch.save(network.state_dict(), weights := tmp_path / "weights.pth")
    PICTURE.save(tmp_path / "a.png")
    settings = FeatureSettings(backbone, str(weights), "fc7", normalize=True)
    features = extract_features([Picture(1, "a.png", 200, 100)], tmp_path, settings, torch.device("cpu"), 0)
    export(tmp_path / "agent", settings, features)
    weights.unlink()
    agent = guesswhat.load_agent(shutil.move(tmp_path / "agent", tmp_path / "moved"))
    given_to_qgen = []
    first_memory = agent.players.qgen.first_memory
    agent.players.qgen.first_memory = lambda given: given_to_qgen.append(given) or first_memory(given)
    agent.start(tmp_path / "a.png", OBJECTS)
    torch.testing.assert_close(given_to_qgen, [features.vectors])


@pytest.mark.slow
def test_the_python_in_the_docs_runs(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("builtins.input", lambda prompt: "no")
    PICTURE.save("photo.jpg")
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    blocks = [
        block for page in pages for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    assert len(blocks) >= 2
    for block in blocks:
        exec(block, {})
