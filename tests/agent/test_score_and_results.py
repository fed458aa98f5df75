"""`load_results`, `load_agent` on a run, and `score`, on the warm project."""

import gc
import json
import shutil
import sys
import types

import numpy as np
import pytest
from PIL import Image

import guesswhat
from guesswhat import GuessWhatError
from guesswhat.data.records import Game, Object
from guesswhat.data.sampling import spread_sample
from guesswhat.data.table import read_table, to_games
from tests.support.imports import ROOT
from tests.support.project import METHODS

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(warm):
    return warm.folder


def run(folder, method):
    return guesswhat.load_agent(
        folder / ("data/models" if method == "supervised" else f"data/runs/{method}/0")
    )


def recorded(folder, split="test"):
    return to_games(read_table(folder / f"data/games/{split}.parquet"))


def test_results_load_without_torch(project):
    code = (
        "import sys, json, guesswhat; r = guesswhat.load_results(); won = r.games('dynamic', 0).won;"
        "print(json.dumps(['torch' in sys.modules, list(r.runs.method), len(r.curves), 100 * won.mean()]))"
    )
    has_torch, methods, epochs, success = json.loads(project.run(sys.executable, "-c", code))
    assert (has_torch, methods, epochs) == (False, ["supervised", *METHODS], 4 * len(METHODS))
    assert success == pytest.approx(project.json("reports/metrics.json")["table1"]["dynamic"], abs=1e-4)


@pytest.mark.parametrize("method", ["supervised", "dynamic", "plus"])
def test_a_run_scores_its_figure_in_runs_csv(folder, method):
    results, agent = guesswhat.load_results(folder), run(folder, method)
    row, score = results.runs.set_index("method").loc[method], guesswhat.score(folder, ask=agent)
    assert score.success == pytest.approx(row["success"], abs=1e-4)
    assert score.interval[0] < score.success < score.interval[1]
    assert score.games.equals(results.games(method, 0))
    assert guesswhat.score(folder, guess=agent, split="valid").success == pytest.approx(
        row["valid_success"], abs=1e-4
    )


@pytest.mark.parametrize("method", ["dynamic", "plus"])
def test_a_run_plays_the_same_games_through_functions_and_text(folder, method):
    agent, played = run(folder, method), guesswhat.load_results(folder).games(method, 0)
    expected = played.iloc[spread_sample(played["picture"], 40)].reset_index(drop=True)
    waiting, sizes = iter(expected["dialogue"]), []

    def ask(games):
        if not games[0].dialogue:
            ask.scripts = [[question for question, _ in next(waiting)] for _ in games]
        sizes.append(len(games))
        questions = [script.pop(0) if script else None for script in ask.scripts]
        ask.scripts = [script for script, question in zip(ask.scripts, questions, strict=True) if question]
        return questions

    def guess(games):
        return np.array([np.argmax(agent.belief(game.dialogue, game.objects, game.size)) for game in games])

    assert guesswhat.score(folder, ask, guess, batch_size=16, games=40).games.equals(expected)
    assert max(sizes) == 16
    waiting = iter(expected["dialogue"])
    assert guesswhat.score(folder, ask, agent, games=40).games.equals(expected)
    assert guesswhat.score(folder, agent, guess, games=40).games.equals(expected)


def test_the_oracle_answers_a_batch_as_it_does_one_question_in_a_game(folder):
    agent, games = run(folder, "dynamic"), recorded(folder)[:30]
    targets = [(game.objects[game.target].category, game.objects[game.target].bbox) for game in games]
    questions, sizes = [game.questions[-1] for game in games], [game.picture.size for game in games]
    singly = [
        agent.start(Image.new("RGB", size), [target]).oracle(question, 0)
        for question, target, size in zip(questions, targets, sizes, strict=True)
    ]
    assert agent.answer(questions, targets, sizes) == singly
    assert {"Yes", "No"} <= set(singly)
    assert sum(agent.belief([], targets[:3], sizes[0])) == pytest.approx(1)


def reachable(start):
    """Everything that an object holds, short of code and classes."""
    found, waiting = {}, [start]
    while waiting:
        each = waiting.pop()
        if id(each) not in found and not isinstance(each, type | types.ModuleType | types.FunctionType):
            found[id(each)] = each
            waiting += gc.get_referents(each)
    return list(found.values())


def test_a_questioner_can_open_the_picture_but_holds_no_target_and_cannot_change_the_dialogue(folder):
    views = []

    def ask(games):
        views.extend(games)
        games[0].dialogue.append(("Is it mine?", "Yes"))
        return ["Is it a cat?"] * len(games)

    score = guesswhat.score(folder, ask, games=2)
    assert [question for question, _ in score.games["dialogue"][0]] == ["Is it a cat?"] * 8
    assert views[0].picture().size == recorded(folder)[0].picture.size
    assert not [each for each in reachable(views) if isinstance(each, Game | Object)]
    assert guesswhat.score(folder, lambda games: [None] * len(games), games=2).games[
        "questions"
    ].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda folder: guesswhat.score(folder, split="val"), "split: 'val' .* valid"),
        (lambda folder: guesswhat.score(folder, batch_size=0), "batch_size: 0"),
        (lambda folder: guesswhat.score(folder, ask="dynamic"), "ask: 'dynamic' is not allowed"),
        (lambda folder: guesswhat.score(folder, lambda games: ["a?"], games=3), "ask: was given 3 games"),
        (lambda folder: guesswhat.score(folder, lambda games: "a?", games=2), "ask: was given 2 games"),
        (lambda folder: guesswhat.score(folder, lambda games: [7], games=1), r"ask: returned 7 for game \d+"),
        (lambda folder: guesswhat.score(folder, guess=lambda games: [-1], games=1), "guess: returned -1"),
        (lambda folder: guesswhat.score(folder / "reports"), "params.yaml"),
        (lambda folder: guesswhat.load_results(folder / "data"), "runs.csv: cannot be read"),
        (lambda folder: guesswhat.load_results(folder).games("dynamo", 0), "did you mean dynamic"),
        (lambda folder: guesswhat.load_results(folder).games("dynamic", 5), r"has the seeds \[0\]"),
        (
            lambda folder: guesswhat.load_agent(folder / "data/models/0/qgen"),
            "must lie in data/runs/METHOD/SEED",
        ),
        (lambda folder: run(folder, "single").answer(["a?"], [], (9, 9)), "a target for each question"),
        (
            lambda folder: run(folder, "single").answer(["a?"], [("cat", (0, 0, 1, 1))], (0, 9)),
            r"size: \(0, 9\)",
        ),
        (
            lambda folder: run(folder, "single").belief(["a?"], [("cat", (0, 0, 4, 4))], (9, 9)),
            r"dialogue\[0\]",
        ),
    ],
)
def test_bad_input_is_named(warm, call, message):
    with pytest.raises(GuessWhatError, match=message):
        call(warm.folder)


@pytest.mark.full
def test_the_notebook_runs(project):
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    project.run("jupyter", "execute", "--inplace", "examples/tour.ipynb")
    last = project.json("examples/tour.ipynb")["cells"][-1]["outputs"][-1]
    assert last["data"]["text/plain"][0].startswith("Score(success=")


@pytest.mark.full
def test_the_example_scores_a_language_model(project):
    lines = project.run("python", str(ROOT / "examples/questioner.py"), "--games", "4").splitlines()
    assert [line.startswith("    Is it") for line in lines[-10:]] == [False, *[True] * 8, False]
    assert "Instruct: " in lines[-10]


def test_an_agent_of_a_gpu_project_scores_in_a_cpu_project_with_the_same_settings(folder):
    agent = guesswhat.load_agent(folder / "data/agent")
    expected = guesswhat.score(folder, ask=agent, games=20).success
    agent.card["features"]["half"] = True
    assert guesswhat.score(folder, ask=agent, games=20).success == expected
    agent.card["features"]["fit"] = "crop"
    with pytest.raises(guesswhat.GuessWhatError, match="other words or image features"):
        guesswhat.score(folder, ask=agent, games=20)
