from dataclasses import replace

import pytest
import torch

from guesswhat.data import table
from guesswhat.data.detections import Detection
from guesswhat.data.features import Features
from guesswhat.data.sampling import spread_sample
from guesswhat.data.table import split_path, to_games, write_table
from guesswhat.evaluation import new_objects
from guesswhat.evaluation.new_objects import describe_new_objects, new_object_games
from guesswhat.evaluation.pretrained import oracle_confusion, score_models
from guesswhat.evaluation.scoring import Scorer
from guesswhat.evaluation.teams import QGenTeam, TextTeam
from guesswhat.game.functions import FunctionGuesser
from tests.support.simulated_gpu import CPU, CUDA, simulated_gpu
from tests.support.tiny import RULES, VOCABULARY, make_game, make_players


def targets(folder):
    return {game.picture.id: game.target for chunk in new_object_games(folder) for game in to_games(chunk)}


def test_a_new_object_is_the_target_of_no_recorded_game(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK", 2)  # a picture's games lie in several chunks
    recorded = [(1, 0), (2, 0), (2, 1), (3, 1), (2, 2), (1, 1), (3, 2)]
    write_table(split_path(tmp_path, "train"), [make_game(picture=p, target=t) for p, t in recorded])
    assert targets(tmp_path) == {1: 2, 3: 0}
    monkeypatch.setattr(new_objects, "MOST_GAMES", 1)
    assert targets(tmp_path) == {1: 2}


GAMES = [make_game(n, n, [("a cat?", ("Yes", "No", "No")[n % 3])], target=n % 3) for n in range(60)]
FEATURES = Features(torch.arange(60), 3 * torch.randn(60, 5, generator=torch.Generator().manual_seed(0)), {})


def sample_of_games(count):
    return [GAMES[row] for row in spread_sample([game.picture.id for game in GAMES], count)]


@pytest.fixture
def scorer(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK", 32)  # so that each split has two chunks
    for split in ("train", "valid", "test"):
        write_table(split_path(tmp_path, split), GAMES)
    return Scorer(tmp_path, VOCABULARY, seed=0)


def qgen_team(seed=0, device=CPU, rules=RULES):
    oracle, qgen, guesser = make_players(seed=seed).to(device)
    return QGenTeam(oracle, rules, qgen, guesser, FEATURES, device)


def text_team(ask, guess, detections=None):
    detections = detections or {}
    guesser = FunctionGuesser(guess, open_picture=print, detections=detections, crops=None)
    return TextTeam(make_players().oracle, RULES, True, ask, guesser, 7, print, detections)


@pytest.mark.slow
def test_success_after_n_questions_is_that_of_a_game_of_n(scorer, tmp_path):
    def score(limit, seed):
        team = qgen_team(seed, rules=replace(RULES, max_questions=limit))
        return scorer.score(team, "agent", tmp_path / "played.gz")

    curves = [score(4, seed).after_questions for seed in range(4)]
    assert curves == [[score(limit, seed).success for limit in (1, 2, 3, 4)] for seed in range(4)]
    assert any(len(set(curve)) > 1 for curve in curves)


def test_sampled_play_follows_the_seed_and_greedy_play_does_not(scorer, tmp_path):
    runs = [
        replace(scorer, seed=seed).score(qgen_team(), "agent", tmp_path / "played.gz")
        for seed in (0, 0, 1, 2, 3)
    ]
    assert runs[0] == runs[1]
    assert len({(run.success, run.new_objects_success) for run in runs}) == 1
    assert len({(run.sampled_success, run.new_objects_sampled_success) for run in runs}) > 1
    assert describe_new_objects(scorer.games) == {"games": 60, "chance": pytest.approx(100 / 3)}


@pytest.mark.parametrize("limit", [1, 32, 33, 60, 61])
def test_a_limit_takes_a_sample_of_the_games(scorer, limit):
    chunks = replace(scorer, limit=limit).chunks("test")
    assert [game for chunk in chunks for game in chunk.games] == sample_of_games(limit)


def test_the_scores_of_a_text_team_are_those_worked_out_by_hand(scorer, tmp_path):
    script = ["a cat?", "A zebra? A dog?"]

    def ask(games):
        return [script[len(game.dialogue)] if len(game.dialogue) < 2 else None for game in games]

    def guess(games):
        """Pick object 0, which wins a third of the games. After two turns, cheat in all games but one."""
        return [0 if len(game.dialogue) < 2 or game.detections else game_target(game) for game in games]

    def game_target(game):
        return game.picture.args[0].id % 3

    team = text_team(ask, guess, detections={1: [Detection("cat", (0, 0, 1, 1), 1.0)]})
    run = scorer.score(team, "mine", tmp_path / "played.gz")
    assert (run.games, run.questions, run.cut_turns, run.unknown_word_questions) == (60, 2, 50, 50)
    assert run.success == run.valid_success == pytest.approx(100 * 59 / 60)
    assert run.after_questions[:2] == pytest.approx([100 / 3, 100 * 59 / 60])
    assert (run.commonest_unknown_words, run.sampled_success, run.no_repeats_success) == ("zebra", None, None)


def test_a_player_that_empties_its_views_alters_no_game(scorer):
    cat = Detection("cat", (0, 0, 1, 1), 1.0)
    detections = {game.picture.id: [cat] for game in GAMES}

    def empty(view):
        view.dialogue.clear()
        view.detections.clear()
        view.unknown_words.clear()

    def ask(views):
        questions = [f"Is it a {view.detections[0].category}?" for view in views]
        for view in views:
            empty(view)
        return questions

    def guess(views):
        for view in views:
            empty(view)
            view.objects.clear()
        return [0] * len(views)

    [played] = replace(scorer, limit=8).play(text_team(ask, guess, detections), "valid")
    assert played.chunk.games == sample_of_games(8)
    asked = [[question for question, _ in dialogue] for dialogue in played.dialogues]
    assert asked == [["Is it a cat?"] * RULES.max_questions] * 8
    assert all(found == [cat] for found in detections.values())


@pytest.mark.slow
def test_a_simulated_gpu_gives_the_cpus_scores(scorer, tmp_path):
    def scores(device):
        team = qgen_team(device=device)
        run = scorer.score(team, "agent", tmp_path / "played.gz")
        accuracies = {name: model["accuracy"] for name, model in score_models(scorer, team).items()}
        confusion = oracle_confusion(scorer, team)
        return run.success, run.new_objects_success, run.after_questions, accuracies, confusion

    expected = scores(CPU)
    with simulated_gpu():
        assert scores(CUDA) == expected


def test_the_confusion_matrix_has_the_recorded_answers_as_rows(scorer):
    team = qgen_team()
    team.oracle.output.bias.data[2] = 100
    assert oracle_confusion(scorer, team) == [[0, 0, 20], [0, 0, 40], [0, 0, 0]]
