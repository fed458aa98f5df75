"""A function has the same score from `guesswhat.score` as from the pipeline."""

import random
import runpy

import pytest
import torch

import guesswhat
from guesswhat.agent.project import Project
from guesswhat.data.detections import Detection, Detections
from guesswhat.data.table import read_pictures

pytestmark = pytest.mark.slow

RANDOM_QUESTIONER = """
import random

import numpy as np
import torch

QUESTIONS = ["Is it an animal?", "Is it on the left?", "Is it at the top?", "Is it a vehicle?", None]


def ask(games):
    draws = [random.randrange(5) + np.random.randint(5) + int(torch.randint(5, ())) for _ in games]
    return [QUESTIONS[draw % 5] for draw in draws]
"""


def test_a_questioner_that_draws_random_numbers_plays_the_games_of_its_row(project):
    plugin = project.folder / "plugins/dice.py"
    plugin.write_text(RANDOM_QUESTIONER)
    project.set({"questioners": {"dice": {"ask": "plugins.dice:ask"}}})
    project.run("guesswhat", "run")
    results = guesswhat.load_results(project.folder)
    ask = runpy.run_path(str(plugin))["ask"]

    random.seed(123)
    torch.manual_seed(123)
    expected_draws = random.Random(123).random(), torch.rand((), generator=torch.Generator().manual_seed(123))
    assert guesswhat.score(project.folder, ask).games.equals(results.games("dice", 0))
    assert (random.random(), torch.rand(())) == expected_draws  # the caller's generators are left alone

    valid_success = results.runs.set_index("method")["valid_success"]["dice"]
    score = guesswhat.score(project.folder, ask, split="valid")
    assert score.success == pytest.approx(valid_success, abs=1e-4)


def test_a_function_is_shown_detections_only_on_request(warm, monkeypatch):
    cat = Detection("cat", (0, 0, 1, 1), 1.0)
    found = {picture.id: [cat] for picture in read_pictures(warm.folder / "data/games")}
    detector = Project.open(warm.folder).params.features.detector
    monkeypatch.setattr(Project, "detections", Detections(detector, found=found))
    shown = []

    def ask(games):
        shown.append(list(games[0].detections))
        return [None]

    guesswhat.score(warm.folder, ask, games=1)
    guesswhat.score(warm.folder, ask, games=1, detections=True)
    assert shown == [[], [cat]]
