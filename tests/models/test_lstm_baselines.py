"""The LSTM QGen and Guesser of Strub et al."""

import pytest
import torch

from guesswhat.data.tensors import append_answers
from guesswhat.data.vocabulary import MARK, PAD, START, STOP
from guesswhat.game.engine import Engine
from guesswhat.game.players import Players
from guesswhat.game.rollout import TemperedSampler
from guesswhat.models.saving import save_model
from guesswhat.models.tape_reader import taped
from guesswhat.tempering import Single
from tests.support.tiny import RULES, VOCABULARY, make_batch, make_players, spoken


def sampled(players, batch):
    return Engine(players, RULES, 12).rollout(
        batch, TemperedSampler(Single(1.0), torch.Generator().manual_seed(0))
    )


def history(played, game, turns):
    return [START, *spoken(append_answers(played.questions, played.answers)[game, :turns])]


def read(qgen, tokens, features):
    inputs = torch.cat([qgen.embedding(torch.tensor(tokens)), features.expand(len(tokens), -1)], 1)
    return qgen.logits(qgen.lstm(inputs)[0])


def test_the_lstm_qgen_plays_as_one_lstm_over_the_dialogue():
    players, batch = make_players(model="lstm"), make_batch()
    played, scores = sampled(players, batch)
    expected = torch.zeros(played.words.shape)
    for game, turn in (played.words[:, :, 0] != PAD).nonzero().tolist():
        words = spoken(played.words[game, turn])
        logits = read(players.qgen, history(played, game, turn) + words[:-1], batch.features[game])[
            -len(words) :
        ]
        logits[0, MARK] = -torch.inf
        expected[game, turn, : len(words)] = logits.log_softmax(1)[range(len(words)), words]
    torch.testing.assert_close(scores.words, expected)
    both = [torch.autograd.grad(x.sum(), list(players.qgen.parameters())) for x in (scores.words, expected)]
    torch.testing.assert_close(*both, atol=1e-4, rtol=1e-4)


def test_the_lstm_qgen_learns_the_questions_and_the_stop_but_not_the_answers():
    players, batch = make_players(model="lstm"), make_batch()
    played, _ = sampled(players, batch)
    logits, targets = players.qgen(played.questions, played.answers, batch.features)
    assert targets.tolist() == [word for game in played.questions for word in (*spoken(game), STOP)]
    torch.testing.assert_close(logits[-1], read(players.qgen, history(played, 11, 4), batch.features[11])[-1])


@pytest.mark.parametrize("on_tape", [False, True])
def test_the_lstm_guesser_reads_the_dialogue_as_one_sequence(on_tape):
    players, batch = make_players(guesser="lstm"), make_batch()
    guesser, (played, _) = players.guesser, sampled(players, batch)
    with taped(*[guesser] * on_tape):
        logits = guesser(append_answers(played.questions, played.answers), batch.objects)
    for game, present in enumerate(batch.objects.present):
        encoded = guesser.lstm(guesser.embedding(torch.tensor(history(played, game, 4))))[0][-1]
        expected = (guesser.encode_objects(batch.objects)[game] @ encoded).masked_fill(~present, -torch.inf)
        torch.testing.assert_close(logits[game], expected)


def test_they_come_back_from_their_files(tmp_path):
    players = make_players(guesser="lstm", model="lstm")
    for player in players:
        save_model(player, VOCABULARY, tmp_path)
    loaded = Players.load(VOCABULARY, tmp_path, tmp_path, tmp_path)
    torch.testing.assert_close(sampled(loaded, make_batch()), sampled(players, make_batch()))
