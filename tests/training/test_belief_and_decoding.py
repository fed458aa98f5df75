"""The belief Guesser, no-repeat decoding and early stopping of a dialogue. None is from the paper."""

from contextlib import nullcontext
from dataclasses import asdict, replace

import pytest
import torch

from guesswhat.agent.agent import Agent, SeenPicture
from guesswhat.config.settings import (
    DecodingSettings,
    OptimizerSettings,
    ParallelSettings,
    RLSettings,
    rl_settings_of,
)
from guesswhat.data.tensors import append_answers
from guesswhat.data.vocabulary import NA, NO, PAD, YES
from guesswhat.game.engine import Engine
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.game.replay import Replay
from guesswhat.models.saving import load_decoding, save_model
from guesswhat.models.tape_reader import taped
from guesswhat.training.losses import belief_loss
from guesswhat.training.policy_gradient import Learner, LearnerContext
from guesswhat.training.pretrain_guesser import guesser_examples
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.tiny import (
    RULES,
    VOCABULARY,
    Recorder,
    as_tensors,
    make_batch,
    make_game,
    make_players,
    with_decoding,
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
    task = guesser_examples(guesser, games, torch.device("cpu"))
    assert task.predict(task.rows)[1].tolist() == [2, 1]
    guesser.train()
    assert task.predict(task.rows)[1].tolist() == [2, 2, 1]


def test_the_belief_is_taught_from_lost_games_too_and_qgen_learns_as_in_the_paper():
    batch, method = make_batch(6), ParallelSettings(taus=[1], guesser="belief")
    words = new_engine(make_players(seed=3), RULES).play(batch).words
    # The same Guesser learns as in the paper, from its wins alone, if the method does not name it.
    ours, papers = (
        Learner(LearnerContext(make_players(guesser="belief"), each, RULES, RL, 0))
        for each in (method, replace(method, guesser=None))
    )
    for learner in (ours, papers):
        learner.baseline.totals += 5  # a baseline, so that a lost game teaches QGen
        learner.sampler, recorder = Replay(words, (batch.targets + 1) % 3), Recorder(learner.engine)
        assert learner.step(batch)[0] == 0
    qgen = [[weights.grad for weights in each.engine.players.qgen.parameters()] for each in (ours, papers)]
    torch.testing.assert_close(*qgen)

    played, guesser, loss = recorder.last[0], make_players(guesser="belief").guesser, 0
    facts = append_answers(played.questions, played.answers)
    for game, turn in (played.answers != PAD).nonzero().tolist():
        logits, target = (
            guesser(facts[[game], : turn + 1], batch.objects.take([game]))[0],
            batch.targets[game],
        )
        is_last = turn + 1 == (played.answers[game] != PAD).sum()
        loss = loss - (logits.log_softmax(0)[target] + is_last * logits[target]) / RULES.max_questions
    actual = [weights.grad for weights in ours.engine.players.guesser.parameters()]
    torch.testing.assert_close(
        actual, list(torch.autograd.grad(loss, list(guesser.parameters()))), atol=1e-4, rtol=1e-4
    )


def repeats(played):
    return sum(len(asked := game[game[:, 0] != PAD]) - len(asked.unique(dim=0)) for game in played.questions)


def trained_and_reloaded(players, method, settings, folder):
    """Return the players and their rules as a run's folder gives them back."""
    Trainer(players, TrainerSettings(method, RULES, settings), train=make_batch(6), valid=make_batch(6)).run()
    for player in players:
        save_model(player, VOCABULARY, folder, method.decoding)
    return Players.load(VOCABULARY, folder, folder, folder), replace(
        RULES, decoding=load_decoding(folder, folder)
    )


@pytest.mark.parametrize("decoder", ["left-to-right", "right-to-left", "bidirectional"])
@pytest.mark.slow
def test_no_question_comes_twice_wherever_the_saved_model_plays(tmp_path, decoder):
    players, batch = make_players(seed=3, decoder=decoder), make_batch(40)
    free = new_engine(players, RULES).play(batch)
    method = ParallelSettings(decoding=DecodingSettings(no_repeats=True))
    bound = new_engine(*trained_and_reloaded(players, method, RL, tmp_path)).play(batch)
    assert repeats(bound) == 0 < repeats(free)
    assert torch.equal(bound.questions[:, 0], free.questions[:, 0])


@pytest.mark.parametrize("rl", [RL, replace(RL, cuda_graph=True), replace(RL, backend="plain")])
@pytest.mark.parametrize("guesser", ["belief", "memory"])
def test_the_dialogue_ends_at_the_first_answer_that_makes_the_guesser_sure(guesser, rl, device):
    players, batch = make_players(seed=3, guesser=guesser).to(device), make_batch(40, device)
    players.qgen.double()  # two words all but tie in one game, and float32 rounds by the size of the batch
    batch = batch._replace(features=batch.features.double())
    free = new_engine(players, RULES, 40, rl=rl).play(batch)
    facts, turns = append_answers(free.questions, free.answers), range(1, RULES.max_questions + 1)
    beliefs = torch.stack([players.guesser(facts[:, :n], batch.objects).softmax(1) for n in turns], 1)
    stop_at = beliefs.amax(2).quantile(0.6).item() + 1e-4
    sure = beliefs.amax(2) >= stop_at
    asked = (free.answers != PAD) & (sure.cumsum(1) - sure.long() == 0)
    assert len(asked.sum(1)[asked.sum(1) < (free.answers != PAD).sum(1)].unique()) > 1

    played = new_engine(players, with_decoding(stop_at=stop_at), 40, rl=rl).play(batch)
    assert torch.equal(played.answers, free.answers * asked)
    assert torch.equal(played.questions, free.questions * asked[..., None])


def test_a_conversation_stops_where_the_engine_does():
    players, batch = make_players(seed=3, guesser="belief"), make_batch(20)
    free = new_engine(players, RULES).play(batch)
    played = new_engine(players, with_decoding(stop_at=0.4)).play(batch)
    assert not torch.equal(played.answers, free.answers)
    card = {"game": asdict(RULES)}
    agent = Agent(card, VOCABULARY, sight=None, players=players, decoding=DecodingSettings(stop_at=0.4))
    for game, target in enumerate(batch.targets.tolist()):
        one = batch.take([game])
        candidates = [("cat", (0, 0, 1, 1))] * one.objects.present.shape[1]
        seen = SeenPicture(candidates, one.objects, None, image_features=one.features.clone, detections=list)
        talk = agent.converse(seen)
        while question := talk.ask():
            talk.listen(talk.oracle(question, target))
        assert len(talk.dialogue) == (played.answers[game] != PAD).sum()
        assert talk.guess() == played.guesses[game]


def test_stopping_is_saved_with_the_guesser_and_leaves_training_alone(tmp_path):
    trained, rl = [], replace(RL, lr=0.01, guesser_lr=0.01)
    for stop_at in (None, 0.01):  # the Guesser is always that sure
        trained.append(players := make_players(seed=3, guesser="belief"))
        method = ParallelSettings(guesser="belief", decoding=DecodingSettings(stop_at=stop_at))
        reloaded = trained_and_reloaded(players, method, rl, tmp_path)
    assert all(map(torch.equal, *(each.qgen.parameters() for each in trained)))
    played = new_engine(*reloaded).play(make_batch())
    assert (played.answers != PAD).sum(1).max() == 1


def test_qgen_learns_of_the_objects_and_the_target_through_the_answers_alone():
    players, batch = make_players(seed=3, guesser="belief"), make_batch(20)
    players.oracle.from_target.weight.data.zero_()  # now the answers tell nothing
    engine = new_engine(players, with_decoding(no_repeats=True))
    played, other_target = engine.play(batch), engine.play(batch._replace(targets=(batch.targets + 1) % 3))
    other_objects = engine.play(batch._replace(objects=batch.objects.take(torch.arange(20).flip(0))))
    assert torch.equal(played.guesses, other_target.guesses)
    assert torch.equal(played.questions, other_objects.questions)


def test_an_entry_overrides_just_the_settings_that_it_names():
    method = ParallelSettings(rl=OptimizerSettings(lr=0.0, batch_size=3))
    assert rl_settings_of(method, RLSettings()) == replace(RLSettings(), lr=0.0, batch_size=3)


def test_beliefs_and_their_gradients_are_the_same_without_the_padding():
    players, batch = make_players(guesser="belief"), make_batch()
    played, guesser, found = Engine(players, RULES).play(batch), players.guesser, []
    assert not batch.objects.present.all()
    for way in (nullcontext(), taped(guesser)):
        with way:
            loss = belief_loss(guesser, batch, played)
        found.append([loss, *torch.autograd.grad(loss, list(guesser.parameters()))])
    assert found[0][0] > 0
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
