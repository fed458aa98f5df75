"""The planner, with a model of the answers that is worked out by hand, and with one that it learns."""

import math
import random
from types import SimpleNamespace

import pytest
import torch

from guesswhat.config.errors import TooLittleData
from guesswhat.config.settings import GameSettings, GuesserSettings, shifted_seed
from guesswhat.data.detections import Detection
from guesswhat.data.tensors import Objects, box_vector
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.models.planner import PLANNER_FILE, Candidates, Planner, information_gain
from guesswhat.storage import formats
from guesswhat.storage.tensorfile import read_tensors, write_tensors
from guesswhat.training import planner as learning
from tests.support.tiny import VOCABULARY, as_tensors, make_game

CAT, DOG, LEFT = QUESTIONS = ["a cat?", "a dog?", "left?"]
ON_LEFT, ON_RIGHT = (0.1, 0.4, 0.2, 0.2), (0.7, 0.4, 0.2, 0.2)


@pytest.fixture
def planner():
    """Its answers are right. In its one training scene, a cat is to the left of a dog."""

    def rules(_questions, boxes, categories):
        is_yes = torch.stack([categories == 1, categories == 2, boxes[:, 4] < 0], 1)
        return torch.stack([is_yes, ~is_yes, is_yes & False], 1) * 30.0

    guesser = SimpleNamespace(encode_questions=lambda words: words, answer_logits=rules)
    words = torch.tensor([[*VOCABULARY.encode(text), PAD][:3] for text in QUESTIONS])
    boxes = box_vector(torch.tensor([[ON_LEFT, ON_RIGHT]]), torch.ones(2))
    scenes = Objects(boxes, torch.tensor([[1, 2]]), torch.ones(1, 2).bool())
    return Planner(VOCABULARY, guesser, words, scenes)


def test_the_gain_is_the_mutual_information_of_answer_and_target():
    yes = torch.tensor([[1, 1, 0.5, 0.9], [0, 1, 0.5, 0.1]])  # of two candidates, to four questions
    candidates = Candidates(torch.stack([yes, 1 - yes, 0 * yes], 1), torch.ones(1, 2).bool())
    noise = -0.9 * math.log(0.9) - 0.1 * math.log(0.1)
    before, after = candidates.posterior(()), candidates.posterior(((3, 0),))
    gains = information_gain(before.answer_probabilities, before.answer_entropies).tolist()
    assert gains == pytest.approx([math.log(2), 0, 0, math.log(2) - noise], abs=1e-6)
    assert (float(after.log_evidence.exp()), float(after.chance_to_win)) == pytest.approx((0.5, 0.9))


def test_it_asks_what_tells_the_detections_apart_and_stops_when_it_is_sure(planner):
    two_cats = [Detection("Cat", ON_LEFT, 1), Detection("cat", ON_RIGHT, 1)]
    on_one_side = [Detection("cat", ON_RIGHT, 1), Detection("dog", ON_RIGHT, 1)]
    assert (planner.ask([], two_cats), planner.ask([], on_one_side)) == (LEFT, CAT)
    assert planner.ask([(LEFT, "No")], two_cats) is None
    assert planner.ask([(LEFT, "No")], on_one_side) == CAT


def test_a_doubtful_detection_counts_for_little(planner):
    cats = [Detection("cat", ON_LEFT, 1), Detection("cat", ON_RIGHT, 1)]
    assert planner.ask([(LEFT, "No")], [*cats, Detection("dog", ON_RIGHT, 0.05)]) is None
    assert planner.ask([(LEFT, "No")], [*cats, Detection("dog", ON_RIGHT, 0.95)]) == CAT


def test_without_a_detection_that_it_knows_it_asks_about_the_training_objects(planner):
    unknown = [Detection("zebra", ON_LEFT, 1), Detection("zebra", ON_RIGHT, 1)]
    assert planner.ask([], []) == planner.ask([], unknown) == CAT


def test_it_sharpens_a_blurred_answer_but_not_the_games_noise(planner):
    def blurred(_questions, boxes, _categories):
        """All three questions ask whether the object is on the left, and the model is only 80% sure."""
        yes = torch.where(boxes[:, 4] < 0, 0.8, 0.2)[:, None].expand(-1, 3)
        return torch.stack([yes, 1 - yes, 0 * yes], 1).log()

    guesser = SimpleNamespace(encode_questions=lambda words: words, answer_logits=blurred)

    def asks_again(**settings):
        other = Planner(VOCABULARY, guesser, planner.questions, planner.scenes, **settings)
        return other.ask([(LEFT, "Yes")], []) is not None

    assert asks_again(temperature=1.0)
    assert not asks_again(temperature=learning.TEMPERATURE)
    assert asks_again(temperature=learning.TEMPERATURE, noise=0.1)


def test_a_planner_keeps_its_temperature_and_noise_and_one_of_format_1_has_none(
    planner, tmp_path, monkeypatch
):
    settings = GuesserSettings(word_size=8, hidden_size=8, object_size=8, model="belief")
    guesser = BeliefGuesser(settings, Sizes.of(VOCABULARY))
    Planner(VOCABULARY, guesser, planner.questions, planner.scenes, 0.3, 0.1).save(tmp_path)
    loaded = Planner.load(VOCABULARY, tmp_path)
    assert (loaded.temperature, loaded.noise) == (0.3, 0.1)

    tensors, _ = read_tensors(tmp_path / PLANNER_FILE, "planner")
    with monkeypatch.context() as earlier_release:
        earlier_release.setitem(formats.VERSIONS, "planner", 1)
        write_tensors(tmp_path / PLANNER_FILE, "planner", tensors, {})
    loaded = Planner.load(VOCABULARY, tmp_path)
    assert (loaded.temperature, loaded.noise) == (1.0, 0.0)


def recorded(count, seed):
    """The cat and one dog are on the left."""
    rng = random.Random(seed)
    for number in range(count):
        truth = dict(zip(QUESTIONS, [(0,), (1, 2), (0, 2)], strict=True))
        target = rng.randrange(3)
        dialogue = [(text, "Yes" if target in truth[text] else "No") for text in rng.sample(QUESTIONS, 2)]
        yield make_game(number, number, [*dialogue, ("a zebra?", "No"), ("?", "N/A")], target)


@pytest.mark.slow
def test_it_learns_its_questions_and_their_answers_from_a_few_recorded_games(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "TEACHERS", 1)
    train, valid = (as_tensors(list(recorded(count, count))) for count in (30, 10))
    belief = BeliefGuesser(
        GuesserSettings(word_size=8, hidden_size=32, object_size=8, model="belief"), Sizes.of(VOCABULARY)
    )
    learning.learn_planner(train, valid, VOCABULARY, belief, 0).save(tmp_path)
    planner = Planner.load(VOCABULARY, tmp_path)
    assert sorted(planner.texts) == QUESTIONS
    boxes, categories, _ = train.objects.take(0)
    asked = planner.guesser.encode_questions(planner.questions)
    answers = planner.guesser.answer_logits(asked, boxes, categories).argmax(1)
    is_yes = {
        text: own.nonzero()[:, 0].tolist() for text, own in zip(planner.texts, answers.T == 0, strict=True)
    }
    assert is_yes == {CAT: [0], DOG: [1, 2], LEFT: [0, 2]}


def test_no_teacher_has_the_seed_of_an_oracle_that_plays():
    teachers = {
        shifted_seed(learning.TEACHER_SEEDS + n, seed)
        for n in range(learning.TEACHERS)
        for seed in range(1000)
    }
    assert not teachers & {1, *(shifted_seed(0, seed) for seed in range(1000))}


def test_the_bank_leaves_out_rare_questions_and_must_not_be_empty():
    games = [make_game(dialogue=[("a cat?", "Yes")] * 5 + [("a dog?", "No")])]
    assert learning.question_bank(as_tensors(games), 12).tolist() == [[*VOCABULARY.encode("a cat")[:2], MARK]]
    with pytest.raises(TooLittleData, match="too rare for the vocabulary"):
        learning.question_bank(as_tensors([make_game(dialogue=[("a zebra?", "No")])]), 12)


def test_the_bank_has_no_question_that_is_longer_than_the_rules_allow():
    games = as_tensors([make_game(dialogue=[("is it a cat?", "Yes")] * 9 + [("a dog?", "No")])])
    assert [VOCABULARY.decode(words) for words in learning.question_bank(games, 5).tolist()] == [
        "is it a cat?"
    ]
    assert [VOCABULARY.decode(words) for words in learning.question_bank(games, 4).tolist()] == ["a dog?"]
    with pytest.raises(TooLittleData, match=r"game\.max_words"):
        learning.question_bank(games, 2)


@pytest.mark.slow
def test_it_trusts_an_answer_only_as_far_as_the_oracles_noise_allows(monkeypatch):
    monkeypatch.setattr(learning, "TEACHERS", 1)
    train, valid = (as_tensors(list(recorded(count, count))) for count in (30, 10))
    settings = GuesserSettings(word_size=8, hidden_size=32, object_size=8, model="belief")
    belief = BeliefGuesser(settings, Sizes.of(VOCABULARY))
    boxes, categories, _ = train.objects.take(0)

    def confidence(noise):
        rules = GameSettings(oracle_noise=noise)
        planner = learning.learn_planner(train, valid, VOCABULARY, belief, 0, rules=rules)
        asked = planner.guesser.encode_questions(planner.questions)
        return planner.guesser.answer_logits(asked, boxes, categories).softmax(1).detach()

    yes, no, _ = confidence(0.0).unbind(1)
    assert max(yes.max(), no.max()) > 0.9
    torch.testing.assert_close(confidence(0.2)[:, 0], 0.8 * yes + 0.2 * no, atol=0.05, rtol=0)
