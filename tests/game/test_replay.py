"""Stored dialogues are scored again."""

import pytest
import torch
from torch.nn.functional import pad

from guesswhat.data.vocabulary import MARK, NO, PAD, STOP, YES
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.replay import rescore
from guesswhat.game.rollout import Rollout, TemperedSampler
from guesswhat.tempering import Single
from tests.support.tiny import RULES, make_batch, make_players, with_decoding

KINDS = [{}, {"decoder": "right-to-left"}, {"decoder": "bidirectional"}, {"model": "lstm"}]
QUESTIONS = torch.tensor([[[8, 9, 10, MARK], [11, MARK, 0, 0]], [[12, 13, MARK, 0], [0, 0, 0, 0]]])
ANSWERS = torch.tensor([[NO, YES], [YES, PAD]])


def recorded_rollout(qgen, batch, questions, answers):
    """Return recorded dialogues as `qgen` would write them, each followed by `<stop>` and a right guess.

    `questions` [games, turns, words] and `answers` [games, turns] are as `Games.dialogues` gives them.
    """
    questions, answers = pad(questions, (0, 0, 0, 1)), pad(answers, (0, 1))
    written = questions.clone()
    written[torch.arange(len(written), device=written.device), (answers != PAD).sum(1), 0] = STOP
    turns = []
    for turn, question in enumerate(written.unbind(1)):
        order = [(turn + later) % qgen.directions for later in range(qgen.directions)]  # the helper last
        turns.append(torch.cat([qgen.reorder(question, direction) for direction in order], 1))
    won = torch.ones_like(batch.targets, dtype=torch.bool)
    return Rollout(torch.stack(turns, 1), questions, answers, batch.targets, won)


def sampler():
    return TemperedSampler(Single(1.3), torch.Generator().manual_seed(0))


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_the_same_weights_give_the_rollouts_own_log_probs_whatever_the_oracle(kind):
    players, batch = make_players(**kind), make_batch()
    stored, expected = new_engine(players, RULES, 12).rollout(batch, sampler())
    other_oracle = players._replace(oracle=make_players(seed=5).oracle)
    torch.testing.assert_close(rescore(other_oracle, batch, stored), expected)
    assert not torch.allclose(rescore(make_players(seed=5, **kind), batch, stored).words, expected.words)


def test_a_dialogue_that_the_guesser_ended_has_no_words_after_its_end():
    players, batch = make_players(), make_batch()
    stored = new_engine(players, with_decoding(stop_at=0.01)).play(batch, sampler())
    assert (stored.answers != PAD).sum(1).max() == 1
    assert torch.equal(rescore(players, batch, stored).words < 0, stored.words != PAD)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_recorded_dialogues_score_as_in_teacher_forcing(kind):
    players, batch = make_players(**kind), make_batch(2)
    qgen, stored = players.qgen, recorded_rollout(players.qgen, batch, QUESTIONS, ANSWERS)
    logits, targets = qgen(QUESTIONS, ANSWERS, batch.features)
    is_first = torch.cat([torch.tensor([True]), targets[:-1] <= MARK])
    logits[is_first, MARK] = -torch.inf  # in play, a question cannot begin with its end
    forced = logits.log_softmax(1)[range(len(targets)), targets]
    if qgen.directions == 2:  # the directions take turns to ask, and the helper's end token is not drawn
        turn = torch.tensor([0, 0, 0, 0, 1, 1, 2, 0, 0, 0, 1])
        forced = forced[(torch.cat([turn % 2 == 0, turn % 2 == 1])) | (targets > MARK)]
    log_probs = rescore(players, batch, stored).words
    assert stored.words[[0, 1], [2, 1], 0].tolist() == [STOP, STOP]
    torch.testing.assert_close(log_probs[log_probs != 0].sort().values, forced.sort().values)
