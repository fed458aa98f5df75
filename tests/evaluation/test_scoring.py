from dataclasses import replace

import pytest
import torch

from guesswhat.data import table
from guesswhat.data.features import Features
from guesswhat.data.table import split_path, to_games, write_table
from guesswhat.evaluation import new_objects
from guesswhat.evaluation.new_objects import new_object_games
from guesswhat.evaluation.scoring import Evaluator
from tests.support.simulated_gpu import CPU, CUDA, simulated_gpu
from tests.support.tiny import RULES, VOCABULARY, make_game, make_players


def targets(folder):
    return {game.picture.id: game.target for chunk in new_object_games(folder) for game in to_games(chunk)}


def test_a_new_object_is_the_target_of_no_recorded_game(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK", 2)  # a picture's games lie in several chunks
    recorded = [(1, 0), (2, 0), (2, 1), (3, 1), (2, 2), (1, 1), (3, 2)]
    write_table(split_path(tmp_path, "train"), [make_game(picture=p, target=t) for p, t in recorded])
    assert targets(tmp_path) == {1: 2, 3: 0}
    monkeypatch.setattr(new_objects, "MOST", 1)
    assert targets(tmp_path) == {1: 2}


@pytest.fixture
def evaluator(tmp_path):
    games = [make_game(n, n, [("a cat?", ("Yes", "No", "No")[n % 3])], target=n % 3) for n in range(60)]
    for split in ("train", "valid", "test"):
        write_table(split_path(tmp_path, split), games)
    features = Features(torch.arange(60), 3 * torch.randn(60, 5), {})
    return Evaluator(tmp_path, VOCABULARY, features, RULES, torch.device("cpu"))


@pytest.mark.slow
def test_success_after_n_questions_is_that_of_a_game_of_n(evaluator, tmp_path):
    def score(limit, seed):
        shorter = replace(evaluator, rules=replace(RULES, max_questions=limit))
        return shorter.score(make_players(seed=seed), "agent", 0, tmp_path / "played.gz")

    curves = [score(4, seed).after_questions for seed in range(4)]
    assert curves == [[score(limit, seed).success for limit in (1, 2, 3, 4)] for seed in range(4)]
    assert any(len(set(curve)) > 1 for curve in curves)


def test_sampled_play_follows_the_seed_and_greedy_play_does_not(evaluator, tmp_path):
    runs = [
        evaluator.score(make_players(), "agent", seed, tmp_path / "played.gz") for seed in (0, 0, 1, 2, 3)
    ]
    assert runs[0] == runs[1]
    assert len({(run.success, run.new_objects_success) for run in runs}) == 1
    assert len({(run.sampled_success, run.new_objects_sampled_success) for run in runs}) > 1
    assert evaluator.describe_new_objects() == {"games": 60, "chance": pytest.approx(100 / 3)}


@pytest.mark.slow
def test_a_simulated_gpu_gives_the_cpus_scores(evaluator, tmp_path):
    def scores(device):
        there, players = replace(evaluator, device=device), make_players().to(device)
        run = there.score(players, "agent", 0, tmp_path / "played.gz")
        models = {name: own["accuracy"] for name, own in there.score_models(players).items()}
        return run.success, run.new_objects_success, run.after_questions, models, there.confusion(players)

    expected = scores(CPU)
    with simulated_gpu():
        assert scores(CUDA) == expected


def test_the_confusion_matrix_has_the_recorded_answers_as_rows(evaluator):
    players = make_players()
    players.oracle.output.bias.data[2] = 100
    assert evaluator.confusion(players) == [[0, 0, 20], [0, 0, 40], [0, 0, 0]]
