"""What holds of a rollout, with the plain engine and with the fast one."""

import pytest
import torch

from guesswhat.config.settings import GameSettings
from guesswhat.data.tensors import append_answers
from guesswhat.data.vocabulary import MARK, PAD, START, STOP, YES
from guesswhat.game.replay import Replay
from guesswhat.game.rollout import TemperedSampler
from guesswhat.game.search import Greedy
from guesswhat.tempering import Single
from tests.support.tiny import RULES, SIZES, gradients, make_batch, make_players, spoken


def sampler(tau=1.0, device="cpu"):
    return TemperedSampler(Single(tau), torch.Generator(device).manual_seed(0))


def one_game_at_a_time(players, batch, played):
    """Score the words with torch's own LSTM and autograd, reading the whole history for each question."""
    qgen, scores = players.qgen, batch.features.new_zeros(played.words.shape)
    for game, turn in (played.words[:, :, 0] != PAD).nonzero().tolist():
        history = [START]
        for earlier in range(turn):
            history += [*spoken(played.questions[game, earlier]), int(played.answers[game, earlier])]
        _, (h, c) = qgen.encoder(qgen.embedding(torch.tensor(history)))
        words = spoken(played.words[game, turn])
        state = qgen.start(h, c, batch.features[game, None])
        h, _ = qgen.decoder(qgen.embedding(torch.tensor([START, *words[:-1]])), state)
        logits = qgen.logits(h)
        logits[0, MARK] = -torch.inf
        scores[game, turn, : len(words)] = logits.log_softmax(1)[range(len(words)), words]
    return scores


@pytest.mark.parametrize("words", [SIZES.words, 300])  # the per-word table is filled at once, or as needed
@pytest.mark.parametrize("tau", [0.5, 1.5])
def test_the_gradient_is_that_of_the_untempered_log_probability(engine_class, tau, words):
    players, batch, weight = make_players(SIZES._replace(words=words)), make_batch(), torch.randn(12, 1, 1)
    for model in players:  # the tolerance is then a hundred times tighter, and still far above the rounding
        model.double()
    objects = batch.objects._replace(boxes=batch.objects.boxes.double())
    batch = batch._replace(features=batch.features.double(), objects=objects)
    played, scores = engine_class(players, RULES, 12).rollout(batch, sampler(tau))
    assert len(set((played.answers != PAD).sum(1).tolist())) > 1  # some games ended before others
    expected, parameters = one_game_at_a_time(players, batch, played), list(players.qgen.parameters())

    torch.testing.assert_close(scores.words, expected)
    torch.testing.assert_close(
        torch.autograd.grad((weight * scores.words).sum(), parameters),
        torch.autograd.grad((weight * expected).sum(), parameters),
    )


def one_word_game():
    """QGen says word 8 with the probability 0.2, and word 9 with 0.8."""
    players, rules = make_players(), GameSettings(max_questions=1, max_words=1)
    with torch.no_grad():
        players.qgen.output.weight.zero_()
        players.qgen.output.bias.fill_(-100)
        players.qgen.output.bias[8:10] = torch.tensor([0.2, 0.8]).log()
    return players, rules


def test_the_gradient_of_one_word_worked_out_by_hand(engine_class):
    players, rules = one_word_game()
    played, scores = engine_class(players, rules, 1).rollout(make_batch(1), sampler(0.05))
    scores.words.sum().backward()
    # The tempered distribution is all on word 9, so its gradient would be 0.
    assert played.words.item() == 9
    assert players.qgen.output.bias.grad[8:10].tolist() == pytest.approx([-0.2, 0.2])
    assert scores.entropies.item() == pytest.approx(0.5004, abs=1e-4)  # 0.2 ln 5 + 0.8 ln 1.25


def test_the_rules_of_the_game(engine_class):
    script = torch.zeros(4, 4, 5, dtype=torch.long)
    script[0, 0, 0] = STOP  # no question at all
    script[1, :2, :2] = torch.tensor([[8, MARK], [9, STOP]])  # stops in the middle of its second
    script[2] = 8  # never a question mark
    script[3, :, :2] = torch.tensor([9, MARK])
    played = engine_class(make_players(), RULES).play(make_batch(4), Replay(script, torch.zeros(4).long()))
    assert torch.equal(played.words, script)
    assert (played.questions != PAD).sum(2).tolist() == [[0] * 4, [2, 0, 0, 0], [5] * 4, [2] * 4]
    assert (played.answers != PAD).sum(1).tolist() == [0, 1, 4, 4]


def test_finished_games_are_dropped(engine_class):
    rows = []

    class Counting(TemperedSampler):
        def word(self, logits, games, turn, position):
            rows.append(len(logits))
            return super().word(logits, games, turn, position)

    played = engine_class(make_players(), RULES).play(make_batch(), Counting(Single(1.0), torch.Generator()))
    assert sum(rows) == len(spoken(played.words)) < played.words.numel()


def test_the_oracle_answers_about_the_target_and_the_guesser_reads_it_all(engine_class):
    players, batch = make_players(), make_batch(40)
    played, scores = engine_class(players, RULES, 40).rollout(batch, sampler())
    game, turn = (played.answers != PAD).nonzero(as_tuple=True)
    target = game, batch.targets[game]
    logits = players.oracle(played.questions[game, turn], *(column[target] for column in batch.objects[:2]))
    assert torch.equal(played.answers[game, turn], YES + logits.argmax(1))
    assert len(logits.argmax(1).unique()) > 1

    belief = players.guesser(append_answers(played.questions, played.answers), batch.objects).log_softmax(1)
    torch.testing.assert_close(scores.guesses, belief[range(40), played.guesses])
    assert torch.equal(played.won, played.guesses == batch.targets)


def test_the_target_reaches_qgen_and_the_guesser_through_the_answers_alone(engine_class):
    players, batch = make_players(), make_batch(40)
    other = batch._replace(targets=(batch.targets + 1) % 3)

    def play(batch):
        played, scores = engine_class(players, RULES, 40).rollout(batch, sampler())
        return played.words, played.guesses, scores.words.detach(), scores.guesses.detach()

    assert not torch.equal(play(batch)[2], play(other)[2])
    with torch.no_grad():
        players.oracle.from_target.weight.zero_()  # now the answers tell nothing
    torch.testing.assert_close(play(batch), play(other), atol=0, rtol=0)


def test_a_game_goes_the_same_in_any_batch(engine_class):
    players, batch = make_players(seed=3), make_batch(30)
    together = engine_class(players, RULES).play(batch)
    assert len(together.words.unique(dim=0)) > 3
    for size in (1, 7):
        torch.testing.assert_close(engine_class(players, RULES, size).play(batch), together)


def test_dropout_is_off_in_self_play(engine_class):
    players, batch = make_players(), make_batch()
    for player in players:
        player.train()
    engine = engine_class(players, RULES, 12)
    first, second = (engine.rollout(batch, Greedy())[1] for _ in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu(engine_class):
    results = []
    played = engine_class(make_players(), RULES).play(make_batch(), sampler())
    for device in ("cpu", "cuda"):
        players, replay = (
            make_players().to(device),
            Replay(played.words.to(device), played.guesses.to(device)),
        )
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            _, scores = engine_class(players, RULES, 12).rollout(make_batch(device=device), replay)
            (scores.words.sum() + scores.guesses.sum()).backward()
        results.append([scores.words, *gradients(players)])
    torch.testing.assert_close(*results, check_device=False, atol=1e-4, rtol=1e-4)


def test_the_entropys_gradient_worked_out_by_hand(engine_class):
    players, rules = one_word_game()
    engine_class(players, rules, 1).rollout(make_batch(1), sampler())[1].entropies.sum().backward()
    # -p (ln p + H) = 0.2 * 0.8 * ln 4
    assert players.qgen.output.bias.grad[8:10].tolist() == pytest.approx([0.22181, -0.22181], abs=1e-5)
