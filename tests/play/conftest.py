import shutil

import pytest
import torch

from guesswhat.agent.players import TextPlayers, save_players
from guesswhat.agent.project import Project
from guesswhat.agent.sight import Sight
from guesswhat.data.detections import Detection
from guesswhat.models.planner import Planner
from guesswhat.play.project import TrainedProject
from guesswhat.storage.formats import read_json, write_json
from tests.support.playing import MARKUP


@pytest.fixture(scope="session")
def folder(warm, tmp_path_factory):
    """The warm project, in which the run of `dynamic` is also REINFORCE's seed 7."""
    folder = tmp_path_factory.mktemp("play")
    shutil.copytree(warm.folder / "data", folder / "data")
    shutil.copytree(folder / "data/runs/dynamic/0", folder / "data/runs/reinforce/7")
    scores = read_json(path := folder / "data/evaluation/scores.json", "scores")
    scores["runs"].append(scores["runs"][-1] | {"method": "reinforce", "seed": 7})
    write_json(path, "scores", scores)
    return folder


@pytest.fixture(scope="session")
def folder_with_planner(folder, tmp_path_factory):
    """A copy of `folder` with a run of a small planner, which chooses between two questions."""
    copy = tmp_path_factory.mktemp("planner")
    shutil.copytree(folder / "data", copy / "data")
    project = Project(copy)
    arena = TrainedProject(copy, copy / "played.jsonl")
    questions = [project.vocabulary.encode(text) for text in ("is it on the left?", "is it at the top?")]
    guesser = project.guesser(seed=0, kind="belief")
    planner = Planner(
        project.vocabulary, guesser, torch.tensor(questions), arena.see(arena.scenes[0]).objects
    )
    players = TextPlayers(project.oracle(seed=0), planner, guesser)
    save_players(players, project.vocabulary, copy / "data/runs/planner/0", decoding=None)

    scores_file = copy / "data/evaluation/scores.json"
    scores = read_json(scores_file, "scores")
    scores["runs"].append(scores["runs"][-1] | {"method": "planner", "seed": 0})
    write_json(scores_file, "scores", scores)
    return copy


@pytest.fixture
def trained(folder, tmp_path):
    trained = TrainedProject(folder, tmp_path / "played.jsonl")
    first = trained.scenes[0]
    trained.scenes[0] = first._replace(
        objects=[first.objects[0]._replace(category=MARKUP), *first.objects[1:]]
    )
    return trained


@pytest.fixture
def detector(monkeypatch):
    """What is found in any photo. The real detector has tests of its own."""
    found = [
        Detection("cat", (0.1, 0.1, 0.2, 0.2), 0.99),
        Detection("car", (0.4, 0.6, 0.2, 0.3), 0.9),
        Detection("sofa", (0.7, 0.1, 0.2, 0.2), 0.8),
    ]
    monkeypatch.setattr(Sight, "detect", lambda _, image: found.copy())
    return found
