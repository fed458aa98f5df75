"""The additions that are not from the paper."""

from dataclasses import replace

import pytest
import torch

from guesswhat.curve import Curve
from guesswhat.data.games import append_answers
from guesswhat.data.vocabulary import NA, NO, PAD, YES
from guesswhat.models.storage import save_model
from guesswhat.selfplay.engine import Engine
from guesswhat.selfplay.players import Players
from guesswhat.settings import Beyond, ParallelSettings, RLSettings, settings_of
from guesswhat.training.guesser import guesser_task
from guesswhat.training.plus import PlusLearner
from guesswhat.training.policy_gradient import Learner
from guesswhat.training.rl import train_rl
from tests.tiny import (
    RULES,
    VOCABULARY,
    Recorder,
    Replay,
    as_tensors,
    gradients,
    make_batch,
    make_game,
    make_players,
)

RL = RLSettings(epochs=1, batch_size=6, lr=0, guesser_lr=0, clamp=None)
QUESTIONS = torch.tensor([[8, 9, 6], [11, 6, 0], [12, 13, 6]])


def beliefs(turns, answers):
    facts = append_answers(QUESTIONS[turns], torch.tensor(answers))[None]
    return make_players(guesser="belief").guesser.beliefs(facts, make_batch(1).objects)[0]


def test_the_belief_starts_even_and_follows_bayes_rule():
    present = make_batch(1).objects.present[0]
    chances = torch.stack([beliefs([0], [answer])[1].exp() for answer in (YES, NO, NA)])
    torch.testing.assert_close(chances.sum(0), present.float())
    both = beliefs([0, 1], [NO, YES]).exp()
    torch.testing.assert_close(
        both, torch.stack([present, chances[1], chances[1] * beliefs([1], [YES])[1].exp()])
    )


def test_a_fact_that_is_told_again_is_no_evidence():
    again = beliefs([0, 1, 0, 0], [NO, YES, NO, YES])
    assert [torch.equal(again[turn], again[turn + 1]) for turn in range(4)] == [False, False, True, False]


def test_the_belief_is_taught_at_every_turn_and_judged_at_the_last():
    guesser = make_players(guesser="belief").guesser
    games = as_tensors(
        [make_game(dialogue=[("a cat?", "No"), ("left?", "No")], target=2), make_game(target=1)]
    )
    task = guesser_task(guesser, games, "cpu")
    assert task.predict(task.examples)[1].tolist() == [2, 1]
    guesser.train()
    assert task.predict(task.examples)[1].tolist() == [2, 2, 1]


def step(kind, guesser="memory", **beyond):
    learner = kind(
        make_players(guesser=guesser), ParallelSettings(beyond=Beyond(**beyond)), RULES, RL, seed=0
    )
    recorder = Recorder(learner.engine)
    learner.step(make_batch(6))
    return learner, recorder.last[0]


def test_with_nothing_switched_on_it_is_the_papers_update():
    torch.testing.assert_close(*(gradients(step(kind)[0].engine.players) for kind in (Learner, PlusLearner)))


@pytest.mark.parametrize("guesser", ["memory", "belief"])
def test_a_question_is_rewarded_for_what_its_answer_did_to_the_belief_in_the_target(guesser):
    learner, played = step(PlusLearner, guesser, turn_reward=0.5)
    batch, players = make_batch(6).take(torch.arange(12) // 2), make_players(guesser=guesser)
    facts, gains = append_answers(played.questions, played.answers), torch.zeros(12, 4)
    for game, turn in (played.answers != PAD).nonzero().tolist():
        objects, heard = batch.objects.take([game]), facts[[game], : turn + 1]
        before = heard * (torch.arange(turn + 1) < turn)[:, None]
        old, new = (
            players.guesser(x, objects).log_softmax(1)[0, batch.targets[game]].item() for x in (before, heard)
        )
        gains[game, turn] = new - old
    spoke, won = played.words[:, :, 0] != PAD, played.won.float()
    advantages = (won - won.mean())[:, None] + 0.5 * (gains - gains.sum(0) / spoke.sum(0))
    _, scores = Engine(players, RULES, 12).play_to_learn(batch, Replay(played.words, played.guesses))
    expected = torch.autograd.grad(-(advantages * scores.words.sum(2)).sum(), list(players.qgen.parameters()))
    actual = [weights.grad for weights in learner.engine.players.qgen.parameters()]
    torch.testing.assert_close(actual, list(expected), atol=1e-4, rtol=1e-4)


def test_the_belief_learns_from_lost_games_too():
    learner, played = step(PlusLearner, "belief", belief=True)
    batch = make_batch(6)
    learner.chooser = Replay(played.words, (batch.targets.repeat_interleave(2) + 1) % 3)
    learner.optimizer.param_groups[1]["lr"] = 0.003
    rows = torch.arange(12) // 2

    def belief_in_target():
        logits = learner.guesser(append_answers(played.questions, played.answers), batch.objects.take(rows))
        return logits.log_softmax(1)[range(12), batch.targets[rows]].sum()

    before = belief_in_target()
    assert learner.step(batch)[0] == 0
    assert belief_in_target() > before


def repeats(played):
    return sum(len(own := game[game[:, 0] != PAD]) - len(own.unique(dim=0)) for game in played.questions)


@pytest.mark.parametrize("decoder", ["left-to-right", "right-to-left", "bidirectional"])
def test_no_question_comes_twice_wherever_the_saved_model_plays(tmp_path, decoder):
    players, batch = make_players(seed=3, decoder=decoder), make_batch(40)
    free = Engine(players, RULES).play(batch)
    list(
        train_rl(
            players,
            make_batch(6),
            batch,
            ParallelSettings(beyond=Beyond(no_repeats=True)),
            RULES,
            RL,
            0,
            Curve(),
        )
    )
    for player in players:
        save_model(player, VOCABULARY, tmp_path)
    bound = Engine(Players.load(VOCABULARY, tmp_path, tmp_path, tmp_path), RULES).play(batch)
    assert repeats(bound) == 0 < repeats(free)
    assert torch.equal(bound.questions[:, 0], free.questions[:, 0])


def test_qgen_learns_of_the_objects_and_the_target_through_the_answers_alone():
    players, batch = make_players(seed=3, guesser="belief", no_repeats=True), make_batch(20)
    players.oracle.from_target.weight.data.zero_()  # now the answers tell nothing
    engine = Engine(players, RULES)
    played, other_target = engine.play(batch), engine.play(batch._replace(targets=(batch.targets + 1) % 3))
    other_objects = engine.play(batch._replace(objects=batch.objects.take(torch.arange(20).flip(0))))
    assert torch.equal(played.guesses, other_target.guesses)
    assert torch.equal(played.questions, other_objects.questions)


def test_an_entry_overrides_just_the_rates_that_it_names():
    method = ParallelSettings(beyond=Beyond(lr=0.0, batch_size=3))
    assert settings_of(method, RLSettings()) == replace(RLSettings(), lr=0.0, batch_size=3)
