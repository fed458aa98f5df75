"""What the paper's three models read, and what they ignore."""

import torch
from torch.nn.functional import pad

from guesswhat.data.tensors import Objects, append_answers
from guesswhat.data.vocabulary import MARK, NO, START, STOP, YES
from tests.support.tiny import make_batch, make_players

QUESTIONS = torch.tensor([[[8, 9, MARK], [11, MARK, 0]], [[12, MARK, 0], [0, 0, 0]]])
ANSWERS = torch.tensor([[NO, YES], [YES, 0]])
FACTS = append_answers(QUESTIONS, ANSWERS)


def test_a_fact_is_a_question_and_then_its_answer():
    assert FACTS.tolist() == [[[8, 9, MARK, NO], [11, MARK, YES, 0]], [[12, MARK, YES, 0], [0, 0, 0, 0]]]


def test_padding_does_not_change_the_oracle():
    oracle, (boxes, categories, _) = make_players().oracle, make_batch(2).objects
    alone = oracle(QUESTIONS[1:, 0, :2], boxes[1:, 0], categories[1:, 0])
    torch.testing.assert_close(oracle(pad(QUESTIONS[:, 0], (0, 4)), boxes[:, 0], categories[:, 0])[1:], alone)


def test_padding_does_not_change_the_guesser():
    guesser, objects = make_players().guesser, make_batch(2).objects
    objects = objects._replace(present=torch.arange(5) < torch.tensor([[5], [3]]))  # padded with noise
    alone = guesser(FACTS[1:, :1, :3], Objects(*(column[1:, :3] for column in objects)))
    padded = guesser(pad(FACTS, (0, 2, 0, 3)), objects)
    torch.testing.assert_close(padded[1:, :3], alone)
    assert padded[1].softmax(0)[3:].tolist() == [0, 0]


def test_padding_does_not_change_qgen():
    qgen, features = make_players().qgen, make_batch(2).features
    alone, _ = qgen(QUESTIONS[1:, :1, :2], ANSWERS[1:, :1], features[1:])
    padded, _ = qgen(pad(QUESTIONS, (0, 2, 0, 3)), pad(ANSWERS, (0, 3)), features)
    torch.testing.assert_close(padded[-3:], alone)


def test_qgen_predicts_each_question_from_its_history_and_then_the_end():
    qgen, features = make_players().qgen, make_batch(2).features
    logits, targets = qgen(QUESTIONS, ANSWERS, features)
    assert targets.tolist() == [8, 9, MARK, 11, MARK, STOP, 12, MARK, STOP]

    _, (h, c) = qgen.encoder(qgen.embedding(torch.tensor([START, 8, 9, MARK, NO])))
    h = torch.tanh(qgen.bridge(torch.cat([h, features[:1]], 1)))
    second_question, _ = qgen.decoder(qgen.embedding(torch.tensor([START, 11])), (h, c))
    torch.testing.assert_close(logits[3:5, STOP:], qgen.output(second_question)[:, STOP:])
    assert not logits.softmax(1)[:, :STOP].any()  # padding, <start> and answers are never said


def test_qgen_depends_on_its_own_picture_alone():
    qgen, features = make_players().qgen, make_batch(2).features
    before, _ = qgen(QUESTIONS, ANSWERS, features)
    after, _ = qgen(QUESTIONS, ANSWERS, features * torch.tensor([[1], [-1]]))
    assert ((before - after).abs().amax(1) > 1e-4).tolist() == [False] * 6 + [True] * 3


def test_the_guesser_reads_the_last_answer():
    guesser, objects = make_players().guesser, make_batch(2).objects
    flipped = append_answers(QUESTIONS, torch.tensor([[NO, NO], [NO, 0]]))
    change = (guesser(FACTS, objects).softmax(1) - guesser(flipped, objects).softmax(1)).abs()
    assert (change.amax(1) > 1e-3).all()


def test_the_guesser_with_no_facts_has_no_preference():
    objects = make_batch(2).objects
    belief = make_players().guesser(torch.zeros_like(FACTS), objects).softmax(1)
    torch.testing.assert_close(belief, objects.present / objects.present.sum(1, keepdim=True))
