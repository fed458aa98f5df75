"""`guesswhat.make_env`, on the warm project."""

import re
import runpy
import warnings
from collections import Counter

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import guesswhat
from guesswhat import GuessWhatError
from guesswhat.data.table import read_table, to_games
from guesswhat.game.text import candidates
from guesswhat.models.oracle import Oracle
from tests.support.imports import ROOT

pytestmark = pytest.mark.slow

QUESTIONS = ["Is it an animal?", "Is it on the left?", "Is it at the top?", "Is it a vehicle?"]


@pytest.mark.parametrize("picture_size", [None, 32])
def test_it_passes_gymnasiums_checks(warm, picture_size):
    with warnings.catch_warnings(action="error", category=UserWarning):
        check_env(guesswhat.make_env(warm.folder, picture_size=picture_size))


def test_the_manuals_example_runs(warm, monkeypatch, capsys):
    monkeypatch.chdir(warm.folder)
    [code] = re.findall(
        r"```python\n(import guesswhat\n\nenv = .*?)```", (ROOT / "docs/using.md").read_text(), re.S
    )
    exec(code)
    assert capsys.readouterr().out.startswith("(('Is it an animal?', '")


def test_a_game_shows_the_objects_only_at_its_end_and_is_judged_by_the_supervised_players(warm):
    env, agent = (
        guesswhat.make_env(warm.folder, "valid", picture_size=16),
        guesswhat.load_agent(warm.folder / "data/models"),
    )
    games, rewards = to_games(read_table(warm.folder / "data/games/valid.parquet")), set()
    for row, game in list(enumerate(games))[:20]:
        seen, info = env.reset(options={"games": [row]})
        assert (seen["dialogue"], info) == ((), {})
        assert np.array_equal(seen["picture"], env.picture().resize((16, 16)))
        for question in QUESTIONS:
            seen, *rest = env.step(question)
            assert (seen.keys(), rest) == ({"dialogue", "picture"}, [0, False, False, {"unknown_words": []}])
        seen, reward, ended, _, info = env.step(" ")
        objects, size = candidates(game.objects), game.picture.size
        answers = agent.answer(QUESTIONS, [objects[game.target]] * 4, size)
        assert seen["dialogue"] == tuple(zip(QUESTIONS, answers, strict=True))
        guess = np.argmax(agent.belief(seen["dialogue"], objects, size))
        assert (ended, info["target"], info["guess"], info["objects"]) == (True, game.target, guess, objects)
        assert reward == (guess == game.target)
        rewards.add(reward)
    assert rewards == {0, 1}
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step("")


def test_each_picture_comes_once_an_epoch_with_any_of_its_objects_as_the_target(warm):
    count = warm.json("data/games/summary.json")["splits"]["valid"]["pictures"]
    env = guesswhat.make_env(warm.folder, "valid", num_envs=count, guess=lambda games: [0] * len(games))

    def epoch(seed=None):
        env.reset(seed=seed)
        info = env.step([""] * count)[4]
        return list(zip(map(tuple, info["objects"]), info["target"].tolist(), strict=True))

    epochs = [epoch(3), *(epoch() for _ in range(39))]
    assert epoch(3) == epochs[0] != epochs[1]
    assert {len(dict(own)) for own in epochs} == {count}
    targets = Counter(target for own in epochs for objects, target in own if len(objects) == 4)
    assert [targets[index] / targets.total() for index in range(4)] == pytest.approx([0.25] * 4, abs=0.08)


def test_games_at_different_turns_share_one_call_of_the_oracle_and_get_their_own_answers(warm, monkeypatch):
    env, agent = (
        guesswhat.make_env(warm.folder, num_envs=5),
        guesswhat.load_agent(warm.folder / "data/models"),
    )
    calls, forward, finished, ended = [], Oracle.forward, [], np.zeros(5, bool)
    monkeypatch.setattr(Oracle, "forward", lambda *inputs: calls.append(1) or forward(*inputs))
    seen, _ = env.reset(seed=0)
    for step in range(30):
        # Game n asks 3 n questions, if the rules let it.
        actions = [QUESTIONS[step % 4] * (len(own) < 3 * n) for n, own in enumerate(seen["dialogue"])]
        restarting, (seen, rewards, ended, _, infos) = ended, env.step(actions)
        assert seen in env.observation_space
        assert not any(seen["dialogue"][n] or ended[n] or rewards[n] for n in np.flatnonzero(restarting))
        finished += [
            (n, seen["dialogue"][n], infos["objects"][n][infos["target"][n]], infos["size"][n])
            for n in np.flatnonzero(ended)
        ]
    assert len(calls) <= 30
    assert {(n, len(dialogue)) for n, dialogue, *_ in finished} == {(0, 0), (1, 3), (2, 6), (3, 8), (4, 8)}
    for _, dialogue, target, size in finished:
        questions = [question for question, _ in dialogue]
        assert agent.answer(questions, [target] * len(questions), size) == [answer for _, answer in dialogue]


def test_without_autoreset_a_finished_game_waits_and_a_mask_restarts_only_some(warm):
    env = guesswhat.make_env(warm.folder, num_envs=3, autoreset=False, guess=lambda games: [0] * len(games))
    env.reset(seed=1)
    assert env.step(["", *QUESTIONS[:2]])[2].tolist() == [True, False, False]
    seen, rewards, ended, _, _ = env.step(QUESTIONS[:3])
    assert ([*map(len, seen["dialogue"])], rewards.any(), ended.tolist()) == (
        [0, 2, 2],
        False,
        [False, False, False],
    )
    env.reset(options={"reset_mask": np.array([True, True, False])})
    seen, _, ended, _, _ = env.step(QUESTIONS[:3])
    assert ([*map(len, seen["dialogue"])], ended.any()) == ([1, 1, 3], False)


def test_a_word_that_training_never_left_unknown_gets_no_answer_anywhere(warm):
    asked, env = ["Is it red?", "Is it not red?", "是猫吗", "???"], guesswhat.make_env(warm.folder)
    unknown = [["red"], ["not", "red"], ["是猫吗"], []]
    env.reset(seed=0)
    steps = [env.step(question) for question in asked]
    assert [info["unknown_words"] for *_, info in steps] == unknown
    assert steps[-1][0]["dialogue"] == tuple((question, "N/A") for question in asked)
    for path in ("data/agent", "data/runs/dynamic/0"):
        agent, cat = guesswhat.load_agent(warm.folder / path), ("cat", (0, 0, 5, 5))
        assert agent.answer(asked, [cat] * 4, (9, 9)) == ["N/A"] * 4
        assert agent.start(env.picture(), [cat]).oracle(asked[0], 0) == "N/A"
        assert [*map(agent.unknown_words, asked)] == unknown
    shown = []

    def ask(games):
        shown.append(games[0].unknown_words)
        return [[*asked, ""][len(games[0].dialogue)]]

    assert guesswhat.score(warm.folder, ask, games=1).unknown_words == {"red": 2, "not": 1, "是猫吗": 1}
    assert shown == [[], *unknown]


def test_an_oracle_that_has_met_an_unknown_word_answers_one(project):
    from guesswhat.data.table import write_table

    games = to_games(read_table(path := project.folder / "data/games/train.parquet"))
    write_table(path, [*games, games[0]._replace(questions=["Is it mauve?"], answers=["No"])])
    (project.folder / "data/origins/prepare.json").unlink()  # or the edited games would be refused
    env = guesswhat.make_env(project.folder, num_envs=30)
    env.reset(seed=0)
    assert {own[0][1] for own in env.step(["Is it a red cat?"] * 30)[0]["dialogue"]} & {"Yes", "No"}


@pytest.mark.parametrize(
    ("keys", "call", "message"),
    [
        ({"split": "val"}, None, "split: 'val' .* valid"),
        ({"num_envs": 0}, None, "num_envs: 0"),
        ({"picture_size": True}, None, "picture_size: True"),
        ({"replicate": 4}, None, r"replicate: 4 .* \[0\]"),
        ({"num_envs": 2, "autoreset": "no"}, None, "autoreset: 'no'"),
        ({"num_envs": 2}, lambda env: env.step({"a": "Is it?", "b": "Is it?"}), "actions: .* this is a dict"),
        ({}, lambda env: env.step({"question": "Is it?"}), "action: {'question'"),
        ({}, lambda env: env.step(3), "action: 3"),
        ({}, lambda env: env.reset(options={"games": [-1]}), r"games: \[-1\]"),
        ({}, lambda env: env.reset(options={"game": 0}), "options: game "),
        ({"num_envs": 2}, lambda env: env.step("a?"), "actions: give a list of 2"),
        ({"num_envs": 2}, lambda env: env.reset(options={"reset_mask": [0, 1]}), "reset_mask: use 2"),
    ],
)
def test_bad_input_is_named(warm, keys, call, message):
    def use():
        (env := guesswhat.make_env(warm.folder, **keys)).reset()
        call(env)

    with pytest.raises(GuessWhatError, match=message):
        use()


@pytest.mark.full
def test_the_example_trains_a_language_model(project):
    short = "--tuning", "30", "--steps", "1", "--games", "32"
    printed = project.run("python", str(ROOT / "examples/language_model.py"), *short)
    assert len(re.findall(r"^[\w ,-]+: \d+\.\d% \(.* entropy ", printed, re.M)) == 8
    entropy = pd.read_csv(project.folder / "language_model.csv")["entropy"]
    assert entropy[0] != entropy[1] == entropy[2]  # the two at one temperature draw the same first games


@pytest.mark.full
@torch.no_grad()
def test_the_examples_model_draws_at_the_temperature_and_reports_the_untempered_entropy():
    example = runpy.run_path(str(ROOT / "examples/language_model.py"))
    player = example["Player"]("EleutherAI/pythia-14m", [[(question, "No") for question in QUESTIONS]])
    text, count = player.encode([(QUESTIONS[0], "No")]), 400
    every = [[*text, token] for token in player.allowed_tokens.tolist()]
    log_p = player.log_probs(every)[:, -1]
    for tau in (1.0, 3.0):
        torch.manual_seed(0)
        longer = player.encode([(QUESTIONS[0], "No")] * 2)  # so that the others are padded
        questions, entropies = player.ask([*[text] * count, longer], tau)
        assert entropies[0] == pytest.approx(-(log_p.exp() * log_p).sum().item(), abs=0.01)
        drawn = Counter(question[0] for question in questions[:count])
        shares = [drawn[token] / count for token in player.allowed_tokens.tolist()]
        assert shares == pytest.approx((log_p / tau).softmax(0).tolist(), abs=0.07)
