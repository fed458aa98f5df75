"""Rewards other than success: their returns, their baselines, and the epoch that they choose."""

from dataclasses import replace

import pytest
import torch

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import GameSettings, RLSettings, SingleSettings
from guesswhat.data.tensors import append_answers
from guesswhat.data.vocabulary import MARK, PAD, STOP
from guesswhat.game.engine import Engine
from guesswhat.game.replay import Replay
from guesswhat.game.rewards import Reward
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.training.learners import new_learner
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.plugins import DOCUMENTED
from tests.support.tiny import RULES, VOCABULARY, gradients, make_batch, make_players

STILL = RLSettings(batch_size=12, lr=0.0, guesser_lr=0.0, clamp=None)
FORMS = {"plain": {"backend": "plain"}, "compact": {}, "fixed": {"cuda_graph": True}}
SOURCE = """
import numpy, torch

def won(games): return games.won
def column(games): return games.won.cpu().numpy()[:, None]
def listed(games): return games.won.tolist()
def by_turn(games): return games.success
def lost(games): return ~games.won
def given(games, values): return values
def cats(games): return [sum("cat" in question for question, _ in turns) for turns in games.dialogues()]
def nan(games): return games.success / 0

def noting(words):
    noting.words = words
    return words.log_probs.sum()
"""


@pytest.fixture(autouse=True)
def _rewards(plugins):
    plugins("paying", SOURCE)
    plugins("varied", DOCUMENTED["varied"])


def script(batch):
    """Two games of up to three questions. The first asks `cat?` twice and wins; the second asks once."""
    cat, dog, stop, nothing = [11, MARK], [12, MARK], [STOP, PAD], [PAD, PAD]
    words = torch.tensor([[cat, cat, stop], [dog, stop, nothing]])
    return Replay(words, (batch.targets + torch.arange(2)) % 3)


def returns(players=None, **keys):
    engine, batch = Engine(players or make_players(), GameSettings(3, 2)), make_batch(2)
    played = engine.play(batch, script(batch))
    return Reward(SingleSettings(**keys), VOCABULARY).returns(engine, batch, played), batch, played


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [[1], [0]]),
        ({"question_cost": 0.1}, [[0.8, 0.9, 1], [-0.1, 0, 0]]),
        ({"reward": "plugins.paying:cats"}, [[2, 2, 2], [0, 0, 0]]),
        ({"reward": "plugins.paying:lost", "question_cost": 0.1}, [[-0.2, -0.1, 0], [0.9, 1, 1]]),
        (
            {"reward": "plugins.varied:no_repeats", "arguments": {"penalty": 0.25}},
            [[0.75, 0.75, 1], [0, 0, 0]],
        ),
    ],
    ids=str,
)
def test_a_return_is_what_follows_from_its_turn_on(keys, expected):
    torch.testing.assert_close(returns(**keys)[0], torch.tensor(expected).float())


@pytest.mark.parametrize("guesser", ["memory", "released", "lstm", "belief"])
@torch.no_grad()
def test_information_gain_is_the_rise_from_a_turn_to_the_end(guesser):
    players = make_players(guesser=guesser)
    found, batch, played = returns(players, information_gain=0.5)
    facts = append_answers(played.questions, played.answers)

    def log_p(turns):
        heard = facts * (torch.arange(3) < turns)[:, None]
        return players.guesser(heard, batch.objects).log_softmax(1)[range(2), batch.targets]

    rises = torch.stack([log_p(3) - log_p(turn) for turn in range(3)], 1)
    assert rises[:, 0].abs().min() > 1e-3
    torch.testing.assert_close(found, torch.tensor([[1.0], [0.0]]) + 0.5 * rises)


# The returns are [[6, 5, 3], [2, 2, 0]]. The second game draws no word in its third turn.
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("baseline", "first", "second"),
    [
        ("running", [2, 1.5, 1.5], [-2, -1.5]),
        ("leave-one-out", [4, 3, 3], [-4, -3]),
        ("group", [0.5**0.5] * 3, [-(0.5**0.5)] * 2),
    ],
)
def test_every_baseline_compares_turn_by_turn(form, baseline, first, second):
    paid = {"reward": "plugins.paying:given", "arguments": {"values": [[1, 2, 3], [0, 2, 0]]}}

    def step(**keys):
        method, players = SingleSettings(plays=2, baseline=baseline, **paid, **keys), make_players()
        learner = new_learner(
            players, method, GameSettings(3, 2), replace(STILL, batch_size=1, **FORMS[form]), 0, VOCABULARY
        )
        learner.sampler = script(make_batch(1))
        assert learner.step(make_batch(1))[-1] == 4
        return learner, gradients(players)

    words = step(loss="plugins.paying:noting")[0].qgen_loss.plugin.func.words
    for play, turn, reward, advantage in zip(
        words.plays, words.turns, words.rewards, words.advantages, strict=True
    ):
        assert reward == [[6, 5, 3], [2, 2]][play][turn]
        assert advantage == pytest.approx([first, second][play][turn])
    torch.testing.assert_close(step()[1], step(importance_weight=True)[1], atol=1e-4, rtol=1e-4)  # at tau 1


def step(device="cpu", form="compact", **keys):
    players = make_players().to(device)
    learner = new_learner(
        players, SingleSettings(**keys), RULES, replace(STILL, **FORMS[form]), 0, VOCABULARY
    )
    for _ in range(2):
        learner.step(make_batch(12, device))
    return [[w.grad for w in player.parameters()] for player in players[1:]]


@pytest.mark.parametrize("name", ["won", "column", "listed", "by_turn"])
def test_success_in_any_form_gives_the_papers_update(name, device):
    torch.testing.assert_close(
        step(device, reward=f"plugins.paying:{name}"), step(device), atol=1e-4, rtol=1e-4
    )


def test_the_guesser_still_learns_from_success():
    (qgen, guesser), (papers_qgen, papers_guesser) = (
        step(reward="plugins.paying:lost", information_gain=1.0),
        step(),
    )
    assert not torch.allclose(qgen[0], papers_qgen[0])
    torch.testing.assert_close(guesser, papers_guesser)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reward": "plugins.paying:nan"}, "paying:nan returned a reward that is not finite"),
        ({"values": [1, 2, 3]}, r"given returned the shape \[3\]; return .* \[2\], or .* \[2, 3\]"),
        ({"values": None}, "what plugins.paying:given returns must be a tensor"),
    ],
    ids=str,
)
def test_a_bad_reward_is_named(keys, message):
    with pytest.raises(GuessWhatError, match=message):
        returns(**keys if "reward" in keys else {"reward": "plugins.paying:given", "arguments": keys})


@pytest.mark.slow
def test_the_entrys_own_reward_chooses_the_epoch_and_survives_a_resume(tmp_path):
    def train(name, reward="plugins.paying:lost", steps=None):
        rl = RLSettings(epochs=4, batch_size=12, lr=0.05, guesser_lr=0.05)
        trainer = Trainer(
            make_players(),
            TrainerSettings(SingleSettings(reward=reward), RULES, rl),
            train=make_batch(24),
            valid=make_batch(200),
            checkpoints=Checkpoints(tmp_path / name),
            vocabulary=VOCABULARY,
        )
        for count, _ in enumerate(trainer.steps(), 1):
            if count == steps:
                break
        return trainer.curve

    whole = train("whole")
    for row in whole.epochs[1:]:
        for split in ("train", "valid"):
            assert row[f"{split}_reward"] == pytest.approx(1 - row[f"{split}_success"] / 100, abs=1e-5)
    success = [row["valid_success"] for row in whole.epochs[1:]]
    assert whole.best["valid_success"] == min(success) < max(success)
    train("cut", steps=5)
    assert train("cut") == whole
    assert not [key for key in train("paper", None).epochs[1] if "reward" in key]
