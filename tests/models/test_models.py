import json

import pytest
import torch
from safetensors import safe_open
from torch.nn.functional import pad

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.tensors import Objects, append_answers
from guesswhat.data.vocabulary import MARK, NO, START, STOP, YES, Vocabulary
from guesswhat.game.players import Players
from guesswhat.models.saving import load_model, save_model
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.storage.formats import VERSIONS
from tests.support.tiny import SIZES, VOCABULARY, make_batch, make_players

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


def test_a_saved_model_gives_the_same_output(tmp_path):
    qgen, inputs = make_players().qgen, (QUESTIONS, ANSWERS, make_batch(2).features)
    save_model(qgen, VOCABULARY, tmp_path)
    assert torch.equal(load_model(Seq2SeqQGen, VOCABULARY, tmp_path)(*inputs)[0], qgen(*inputs)[0])


def test_a_model_of_another_vocabulary_is_refused(tmp_path):
    save_model(make_players().qgen, VOCABULARY, tmp_path)
    with pytest.raises(GuessWhatError, match=r"qgen\.safetensors: trained with another vocabulary"):
        load_model(Seq2SeqQGen, Vocabulary(VOCABULARY.words[::-1], VOCABULARY.categories), tmp_path)


def test_a_model_of_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setitem(VERSIONS, "model", 99)
        save_model(make_players(SIZES._replace(crop=1)).qgen, VOCABULARY, tmp_path)
    with pytest.raises(GuessWhatError, match=r"qgen\.safetensors: model format version 99"):
        load_model(Seq2SeqQGen, VOCABULARY, tmp_path)


@pytest.mark.parametrize(
    ("kind", "versions"), [({}, [3, 3, 3]), ({"clamp": 5.0}, [3, 4, 3]), ({"released": True}, [4, 4, 4])]
)
def test_a_model_is_stored_with_all_its_settings_in_the_oldest_version_that_has_them(
    tmp_path, kind, versions
):
    for model in (players := make_players(**kind)):
        save_model(model, VOCABULARY, tmp_path)
    files = [safe_open(tmp_path / f"{model.role}.safetensors", "pt") for model in players]
    assert [json.loads(file.metadata()["guesswhat"])["version"] for file in files] == versions
    assert [model.settings for model in Players.load(VOCABULARY, tmp_path, tmp_path, tmp_path)] == [
        m.settings for m in players
    ]
