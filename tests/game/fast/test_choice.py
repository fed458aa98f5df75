"""The fast engine is chosen when it can serve, and then it equals the plain one."""

import pytest
import torch
from torch import nn

from guesswhat.config.settings import RLSettings, SingleSettings
from guesswhat.game.engine import Engine
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.fast.engine import FastEngine
from guesswhat.game.replay import Replay
from guesswhat.game.rollout import TemperedSampler
from guesswhat.models.beam_search import Search
from guesswhat.models.oracle import Oracle
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.tempering import Single
from guesswhat.training.learners import new_learner
from tests.support.tiny import RULES, gradients, make_batch, make_players, with_decoding


@pytest.mark.parametrize(
    ("kind", "backend", "chosen"),
    [
        ({}, "auto", FastEngine),
        ({"decoder": "right-to-left", "guesser": "belief"}, "auto", FastEngine),
        ({"released": True}, "auto", FastEngine),
        ({}, "plain", Engine),
        ({"decoder": "bidirectional"}, "auto", Engine),
        ({"model": "lstm"}, "auto", Engine),
    ],
)
def test_the_choice_is_silent_and_draws_no_random_number(kind, backend, chosen, caplog):
    players, state = make_players(**kind), torch.get_rng_state()
    with torch.no_grad():
        assert type(new_engine(players, RULES, rl=RLSettings(backend=backend))) is chosen
    assert (caplog.text, torch.equal(state, torch.get_rng_state())) == ("", True)


@pytest.mark.parametrize("fixed_shapes", [False, True])
@pytest.mark.parametrize(
    "kind",
    [{}, {"decoder": "right-to-left", "guesser": "belief"}, {"guesser": "lstm"}, {"released": True}],
    ids=str,
)
def test_values_and_gradients_equal_the_plain_engines_with_an_entropy_bonus_too(kind, fixed_shapes, device):
    plain, fast, batch = (
        make_players(**kind).to(device),
        make_players(**kind).to(device),
        make_batch(12, device),
    )
    played, expected = Engine(plain, RULES).rollout(
        batch, TemperedSampler(Single(1.2), torch.Generator(device))
    )
    again, actual = FastEngine(fast, RULES, 12, fixed_shapes=fixed_shapes).rollout(
        batch, Replay(played.words, played.guesses)
    )
    for each in (expected, actual):
        (each.words.sum() + each.guesses.sum() + each.entropies.sum() / 2).backward()
    torch.testing.assert_close((again, actual), (played, expected), atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(gradients(fast), gradients(plain), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("beam", "rules"), [(1, RULES), (3, RULES), (1, with_decoding(no_repeats=True, stop_at=0.45))]
)
def test_both_engines_play_the_same_games_in_evaluation(beam, rules):
    players, batch, search = make_players(seed=3), make_batch(30), Search(beam, RULES.max_words)
    torch.testing.assert_close(
        *(kind(players, rules, 30, search).play(batch) for kind in (FastEngine, Engine))
    )


@pytest.mark.parametrize(
    ("model", "method", "edit"),
    [
        (Seq2SeqQGen, "logits", lambda logits: logits / 2),
        (Seq2SeqQGen, "next_state", lambda state: (state[0].relu(), state[1])),
        (Seq2SeqQGen, "encode_token", lambda state: tuple(part.detach() for part in state)),
        (Oracle, "forward", lambda logits: -logits),
    ],
)
def test_an_edit_to_a_model_changes_training(monkeypatch, caplog, model, method, edit):
    def gradient(backend):
        settings = RLSettings(batch_size=12, backend=backend)
        new_learner(players := make_players(), SingleSettings(), RULES, settings, seed=0).step(make_batch())
        return torch.cat(
            [w.grad.flatten() for w in players.qgen.decoder.parameters()]
            + [players.qgen.embedding.weight.grad.flatten()]
        )

    before, original = gradient("plain"), getattr(model, method)
    monkeypatch.setattr(model, method, lambda *arguments: edit(original(*arguments)))
    assert torch.equal(after := gradient("auto"), gradient("plain"))
    assert not torch.allclose(after, before)
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_a_model_that_breaks_the_fast_engine_is_played_plainly(monkeypatch, caplog):
    players, logits = make_players(), Seq2SeqQGen.logits
    players.qgen.output = nn.Linear(16, players.qgen.sizes.words)
    monkeypatch.setattr(Seq2SeqQGen, "logits", lambda self, h, direction=0: logits(self, h.repeat(1, 2)))
    engine = new_engine(players, RULES)
    assert type(engine) is Engine
    assert len(engine.play(make_batch()).won) == 12
    assert "RuntimeError" in caplog.text
