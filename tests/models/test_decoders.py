"""The right-to-left and bidirectional decoders, in pretraining and in RL."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy

from guesswhat.config.settings import (
    DynamicSettings,
    GameSettings,
    ParallelSettings,
    QGenSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.data.features import Features
from guesswhat.data.vocabulary import MARK, NO, PAD, STOP, YES
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.replay import Replay
from guesswhat.models.base import Sizes
from guesswhat.models.qgen import flip
from guesswhat.tempering import policy_loss
from guesswhat.training.learners import new_learner
from guesswhat.training.pretrain_qgen import qgen_examples, train_qgen
from guesswhat.training.supervised import measure
from tests.support.tiny import RULES, VOCABULARY, as_tensors, make_batch, make_game, make_players

QUESTIONS, ANSWERS = torch.tensor([[[8, 9, 10, 11, MARK], [12, 13, MARK, 0, 0]]]), torch.tensor([[NO, YES]])
DECODERS = ["left-to-right", "right-to-left", "bidirectional"]


def test_flip_leaves_the_end_token_and_padding():
    questions = torch.tensor([[8, 9, MARK, 0], [STOP, 0, 0, 0], [8, 9, 10, 11]])
    assert flip(questions).tolist() == [[9, 8, MARK, 0], [STOP, 0, 0, 0], [11, 10, 9, 8]]


def test_right_to_left_is_given_the_mark_and_learns_the_words_backward():
    qgen, features = make_players(decoder="right-to-left").qgen, torch.randn(1, 5)
    logits, targets = qgen(QUESTIONS, ANSWERS, features)
    assert targets.tolist() == [11, 10, 9, 8, MARK, 13, 12, MARK, STOP]
    (h, c), *_ = qgen.examples(QUESTIONS, ANSWERS)
    states, _ = qgen.decoder(
        qgen.embedding(torch.tensor([MARK, 13, 12])), qgen.start(h[1:2], c[1:2], features)
    )
    torch.testing.assert_close(logits[5:8], qgen.logits(states))


def differ(first, second):
    """For each row of float64 scores, whether it differs by more than rounding.

    Bits cannot be compared: another word moves rows in a matrix product, which may round by position.
    """
    assert first.dtype == torch.double
    return (first - second).abs().amax(-1) > 1e-13


@pytest.mark.parametrize("changed", [0, 1])
@pytest.mark.parametrize("step", range(4))
def test_step_n_depends_on_all_before_it_and_nothing_after_in_either_direction(changed, step):
    qgen, start = make_players(decoder="bidirectional").qgen.double(), tuple(torch.randn(2, 1, 8).double())
    words = [QUESTIONS[:, 0].clone(), flip(QUESTIONS[:, 0])]
    before, _ = qgen.score(start, words)
    words[changed][0, step] = 13
    moved = differ(qgen.score(start, words)[0], before).view(2, 5)
    assert moved.tolist() == [[n > step for n in range(5)]] * 2


def test_teacher_forcing_leaks_past_the_middle_and_the_second_pass_does_not():
    qgen, features = make_players(decoder="bidirectional").qgen.double(), torch.randn(1, 5).double()

    def leaks(predict, place):
        other = QUESTIONS.clone()
        other[0, 0, place] = 13
        return bool(differ(*(predict(x, ANSWERS, features)[0][place] for x in (QUESTIONS, other))))

    assert [leaks(qgen, place) for place in range(4)] == [False, False, True, True]
    assert not any(leaks(qgen.without_leak, place) for place in range(4))


def test_the_loss_is_the_mean_of_the_two_directions():
    logits, targets = make_players(decoder="bidirectional").qgen(QUESTIONS, ANSWERS, torch.randn(1, 5))
    assert targets.view(2, 9).tolist() == [
        [8, 9, 10, 11, MARK, 12, 13, MARK, STOP],
        [11, 10, 9, 8, MARK, 13, 12, MARK, STOP],
    ]
    halves = [cross_entropy(*half) for half in zip(logits.chunk(2), targets.chunk(2), strict=True)]
    torch.testing.assert_close(cross_entropy(logits, targets), sum(halves) / 2)


class Dictation:
    """For one game: says the given words in the order in which they are asked for, and keeps the logits."""

    def __init__(self, words):
        self.words, self.logits = list(words), []

    def word(self, logits, games, turn, position):
        self.logits += list(logits.clone())
        return torch.tensor([self.words.pop(0) for _ in games], dtype=torch.long)

    def guess(self, logits):
        return logits.argmax(1)


def test_stepping_gives_the_scores_of_the_whole_sentence_pass():
    players, batch = make_players(decoder="bidirectional"), make_batch(1)
    # The directions' words alternate. Left to right asks first; the helper's end is not drawn.
    sampler = Dictation([8, 11, 9, 10, 10, 9, 11, 8, MARK, 13, 12, 12, 13, MARK, STOP])
    played = new_engine(players, RULES).play(batch, sampler)
    assert torch.equal(played.questions[:, :2], QUESTIONS)
    whole = players.qgen(QUESTIONS, played.answers[:, :2], batch.features)[0].detach()
    expected, stepped = (
        whole[[0, 9, 1, 10, 2, 11, 3, 12, 4, 14, 5, 15, 6, 16, 8]],
        torch.stack(sampler.logits),
    )
    expected[[0, 1, 9, 10, 14], MARK] = stepped[0, MARK]  # in play, a question cannot begin with its end
    torch.testing.assert_close(stepped, expected)


def test_a_helper_that_has_ended_is_read_up_to_its_end():
    players, batch = make_players(decoder="bidirectional"), make_batch(1)
    sampler = Dictation([8, 13, 9, MARK, 10, 11, MARK, STOP])
    new_engine(players, RULES).play(batch, sampler)
    (h, c), *_ = players.qgen.examples(QUESTIONS, ANSWERS)
    words = [QUESTIONS[:, 0], torch.tensor([[13, MARK, PAD, PAD, PAD]])]
    whole, _ = players.qgen.score(players.qgen.start(h[:1], c[:1], batch.features), words)
    torch.testing.assert_close(torch.stack(sampler.logits)[[2, 4, 5, 6]], whole[1:5].detach())


def test_right_to_left_asks_in_reading_order_and_stops_at_stop():
    script = torch.zeros(2, 4, 5, dtype=torch.long)
    script[0, :2, :3] = torch.tensor([[9, 8, MARK], [9, STOP, 0]])
    script[1] = torch.arange(8, 13)  # never ends
    for rl in (RLSettings(), RLSettings(cuda_graph=True), RLSettings(backend="plain")):
        engine = new_engine(make_players(decoder="right-to-left"), RULES, 2, rl=rl)
        played = engine.play(make_batch(2), Replay(script, torch.zeros(2).long()))
        assert played.questions[:, 0].tolist() == [[8, 9, MARK, 0, 0], [12, 11, 10, 9, 8]]
        assert (played.answers != PAD).sum(1).tolist() == [1, 4]


class Enumeration:
    """Plays every course that a game can take at once: game g makes its nth draw by the nth digit of g."""

    def __init__(self, games):
        self.rest, self.log_p = torch.arange(games), torch.zeros(games, dtype=torch.double)

    def word(self, logits, games, turn, position):
        word = STOP + self.rest[games] % 3
        self.rest[games] //= 3
        self.log_p[games] += logits.log_softmax(1).gather(1, word[:, None])[:, 0]
        return word

    def guess(self, logits):
        return logits.argmax(1)

    @property
    def chances(self):
        """Of the games that differ only in digits that were never used, one counts."""
        return self.log_p.exp() * (self.rest == 0)


@pytest.mark.slow
@pytest.mark.parametrize("decoder", DECODERS)
def test_the_expected_gradient_at_tau_one_is_the_true_gradient(decoder):
    players = make_players(Sizes(words=8, categories=3, features=5), decoder=decoder)
    for player in players:
        player.double()
    rules, games = GameSettings(max_questions=2, max_words=2), 3**6
    batch = make_batch(1).take(torch.zeros(games, dtype=torch.long))
    batch = batch._replace(
        features=batch.features.double(), objects=batch.objects._replace(boxes=batch.objects.boxes.double())
    )

    def play():
        every = Enumeration(games)
        played, scores = new_engine(players, rules, games).rollout(batch, every)
        rewards = (
            (played.questions.flatten(1) @ torch.tensor([1, 2, 3, 4])).double().sin()
        )  # any rule will do
        return every.chances, rewards, scores

    chances, rewards, scores = play()
    assert chances.sum().item() == pytest.approx(1)
    policy_loss(scores.words * chances[:, None, None], rewards, baseline=0.3).backward()
    for name, weights in players.qgen.named_parameters():
        direction, success = torch.randn_like(weights), []
        for step in (1e-6, -2e-6):
            weights.data += step * direction
            success.append(float(torch.dot(*play()[:2])))
        weights.data += 1e-6 * direction
        slope = (success[0] - success[1]) / 2e-6
        assert abs(slope) > 1e-6, name
        assert float(-(weights.grad * direction).sum()) == pytest.approx(slope, rel=1e-3), name


@pytest.mark.parametrize(
    "method", [SingleSettings(tau=1), SingleSettings(), ParallelSettings(), DynamicSettings()]
)
@pytest.mark.parametrize("decoder", DECODERS[1:])
def test_every_method_trains_every_weight(decoder, method, device):
    players, before = (make_players(decoder=decoder).to(device) for _ in range(2))
    new_learner(players, method, RULES, RLSettings(batch_size=12), seed=0).step(make_batch(device=device))
    assert not any(map(torch.equal, players.qgen.parameters(), before.qgen.parameters()))


def test_both_directions_draw_at_the_methods_temperature():
    def log_probs(seed, tau):
        learner = new_learner(
            make_players(decoder="bidirectional"), SingleSettings(tau=tau), RULES, RLSettings(), seed
        )
        return learner.engine.rollout(make_batch(), learner.sampler)[1].words

    assert torch.equal(log_probs(0, tau=0), log_probs(1, tau=0))
    assert not torch.equal(log_probs(0, tau=1), log_probs(1, tau=1))


@pytest.mark.slow
def test_the_checkpoint_is_picked_with_no_leak_and_the_second_pass_follows():
    texts = ["is it a cat?", "is it a dog?", "left dog it?", "a left cat is it?"]
    games = as_tensors([make_game(dialogue=[(text, "No")]) for text in texts])
    features, cpu = Features(torch.tensor([1]), torch.zeros(1, 0), {}), torch.device("cpu")
    settings = QGenSettings(8, 8, dropout=0, lr=0.05, epochs=12, patience=12, decoder="bidirectional")
    for second_pass in (0, 3):
        qgen, curve = train_qgen(
            games, games, VOCABULARY, features, replace(settings, second_pass=second_pass), cpu
        )
        honest, leaky = (
            measure(qgen, [qgen_examples(direction, games, features, cpu)])
            for direction in (qgen.without_leak, qgen)
        )
        assert curve.best["valid_loss"] == honest["loss"] != leaky["loss"]
        assert honest["accuracy"] == max(
            row["valid_accuracy"] for row in curve.epochs[-(second_pass or 12) :]
        )
        assert (curve.leaky_epochs, curve.epochs[-1]["epoch"]) == (12, 12 + second_pass)
