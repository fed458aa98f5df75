"""The code that only a GPU runs, on a simulated one: nothing is on the wrong device, and steps never wait."""

import copy
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch

from guesswhat.config.settings import (
    PAPER_METHODS,
    DecodingSettings,
    OptimizerSettings,
    ParallelSettings,
    RLSettings,
)
from guesswhat.data.features import Features
from guesswhat.data.tensors import Games
from guesswhat.game.fast.choice import new_engine
from guesswhat.models.beam_search import Search
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.training.learners import new_learner
from guesswhat.training.pretrain_guesser import guesser_examples
from guesswhat.training.pretrain_oracle import oracle_examples
from guesswhat.training.pretrain_qgen import qgen_examples
from guesswhat.training.supervised import fit, measure, new_optimizer, train_epoch
from guesswhat.training.trainer import Trainer, TrainerSettings, one_game_per_picture, shuffled_batches
from tests.support.simulated_gpu import CPU, CUDA, simulated_gpu
from tests.support.tiny import RULES, as_tensors, make_batch, make_game, make_players, with_decoding

PLUS = ParallelSettings(
    taus=[1.0], guesser="belief", decoding=DecodingSettings(True, 0.9), rl=OptimizerSettings(optimizer="adam")
)
EVERY = PAPER_METHODS | {"plus": PLUS}
TURNS = [("Is it a cat?", "No"), ("A dog?", "Yes"), ("Is it left?", "N/A")]
GAMES: Games = as_tensors([make_game(n, n % 3, TURNS[n % 2 : 2 + n % 3 % 2], n % 3) for n in range(12)])
FEATURES = Features(torch.arange(3), torch.linspace(-1, 1, 15).view(3, 5), {})
MODELS = {
    "oracle": (0, {}),
    "qgen": (1, {}),
    "qgen, right to left": (1, {"decoder": "right-to-left"}),
    "qgen, lstm": (1, {"model": "lstm"}),
    "qgen, released": (1, {"released": True, "batch_unit": "questions", "reduction": "sum", "clamp": 5.0}),
    "oracle, released": (0, {"released": True}),
    "guesser, released": (2, {"released": True}),
    "guesser": (2, {}),
    "guesser, belief": (2, {"guesser": "belief"}),
    "guesser, lstm": (2, {"guesser": "lstm"}),
}


@pytest.fixture
def gpu():
    with simulated_gpu() as gpu:
        yield gpu


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.ones(3)[x.long()],
        lambda x: x.index_select(0, torch.tensor([1])),
        lambda x: torch.rand(3, device=x.device, generator=torch.Generator()),
        lambda x: torch.randperm(3, generator=torch.Generator(x.device)),
        lambda x: torch.nn.LSTM(3, 2)(x[None, None]),
        lambda x: x.numpy(),
    ],
)
def test_the_simulation_refuses_what_cuda_does(gpu, mistake):
    with pytest.raises((RuntimeError, TypeError), match=r"device|numpy"):
        mistake(torch.ones(3, device=CUDA))


@pytest.mark.parametrize(
    "look",
    [
        lambda x: float(x[0]),
        lambda x: x[x > 0],
        lambda x: x[torch.tensor([1])],
        lambda x: x.unique(),
        lambda x: x.tolist(),
        lambda x: torch.ones(3).to(x.device),
    ],
)
def test_the_simulation_notes_each_kind_of_wait(gpu, look):
    look(torch.ones(3, device=CUDA) * 2)
    assert len(gpu.waits) == 1


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN])
def test_the_simulation_has_no_backward_pass_for_a_recurrent_layer_in_evaluation_mode(gpu, kind):
    layer, inputs = kind(3, 2).to(CUDA), torch.ones(2, 1, 3, device=CUDA)
    layer(inputs)[0].sum().backward()
    with pytest.raises(RuntimeError, match="only be called in training mode"):
        layer.eval()(inputs)[0].sum().backward()


def test_the_simulation_counts_its_memory_and_can_be_full():
    with simulated_gpu(capacity=1000) as gpu:
        held = torch.ones(200, device=CUDA)
        with pytest.raises(torch.OutOfMemoryError):
            held * 2
        del held
        assert (gpu.used, gpu.peak) == (0, 800)


RECURRENT = """
from torch import nn

from guesswhat.extending import Guesser, Seq2SeqQGen


class Reading(Guesser):
    def __init__(self, settings, sizes):
        super().__init__(settings, sizes)
        self.recurrent = nn.GRU(settings.word_size, settings.hidden_size, batch_first=True)

    def forward(self, facts, objects):
        _, [dialogue] = self.recurrent(self.embedding(facts.flatten(1)))
        return self.match(self.encode_objects(objects), dialogue, objects)


class Writing(Seq2SeqQGen):
    def __init__(self, settings, sizes):
        super().__init__(settings, sizes)
        self.recurrent = nn.LSTM(settings.hidden_size, settings.hidden_size)

    def start(self, h, c, features):
        return super().start(self.recurrent(h[None])[0][0], c, features)
"""


@pytest.mark.slow
@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_plug_ins_with_recurrent_layers_of_their_own_learn_in_rl(plugins, real):
    plugins("recurrent", RECURRENT)
    players = make_players(guesser="plugins.recurrent:Reading", model="plugins.recurrent:Writing")
    before, settings = (
        [copy.deepcopy(each.recurrent) for each in players[1:]],
        RLSettings(2, 6, cuda_graph=False),
    )
    with nullcontext() if real else simulated_gpu():
        games = make_batch(12, CUDA)
        Trainer(
            players.to(CUDA), TrainerSettings(EVERY["reinforce"], RULES, settings), train=games, valid=games
        ).run()
        for player, old in zip(players[1:], before, strict=True):
            assert not torch.equal(player.recurrent.weight_ih_l0.cpu(), old.weight_ih_l0)


@pytest.mark.slow
def test_a_step_of_the_authors_parallel_never_waits(gpu):
    settings = RLSettings(batch_size=4, guess="argmax", lagged_baseline=True, clamp_guesser=False)
    players, method = make_players(released=True).to(CUDA), ParallelSettings(taus=[1.0], guesser_steps=2)
    learner, batch = new_learner(players, method, RULES, settings, 0), make_batch(4, CUDA)
    gpu.waits.clear()
    assert learner.step(batch).is_cuda
    assert (gpu.waits, learner.engine.fixed_shapes) == ([], True)


def test_the_image_features_are_on_the_card_once(gpu):
    features = Features(torch.arange(40), torch.ones(40, 10_000), {})
    games = as_tensors([make_game(n, n % 40) for n in range(120)])
    for _ in shuffled_batches(one_game_per_picture(games, features, CUDA), 2, torch.Generator()):
        pass
    assert 1 < gpu.peak / features.vectors.nbytes < 1.2


def players_for(method):
    return make_players(guesser="belief" if method == "plus" else "memory").to(CUDA)


@pytest.mark.parametrize(
    ("method", "cuda_graph"), [*((method, "auto") for method in EVERY), ("reinforce", False)]
)
@pytest.mark.slow
def test_an_rl_step_never_waits(gpu, method, cuda_graph):
    settings = RLSettings(
        batch_size=4, optimizer="adam" if method == "plus" else "sgd", cuda_graph=cuda_graph
    )
    learner, batch = (
        new_learner(players_for(method), EVERY[method], RULES, settings, 0),
        make_batch(4, CUDA),
    )
    gpu.waits.clear()
    assert learner.step(batch).is_cuda
    assert gpu.waits == []


@pytest.mark.parametrize("correction", ["importance_weight", "tempered_gradient"])
@pytest.mark.slow
def test_a_step_with_the_rivals_that_can_be_captured_never_waits(gpu, correction):
    method = ParallelSettings(baseline="group", plays=2, entropy_bonus=0.1, **{correction: True})
    learner, batch = (
        new_learner(players_for(""), method, RULES, RLSettings(batch_size=2), 0),
        make_batch(2, CUDA),
    )
    gpu.waits.clear()
    assert learner.step(batch).is_cuda
    assert (gpu.waits, method.can_be_captured) == ([], True)


@pytest.mark.slow
def test_validation_never_waits_and_plays_the_cpus_games(gpu):
    expected = new_engine(make_players(seed=3), RULES).play(make_batch(7))
    engine, batch = new_engine(make_players(seed=3).to(CUDA), RULES, batch_size=4), make_batch(7, CUDA)
    gpu.waits.clear()
    played = engine.play(batch)
    assert gpu.waits == []
    assert [part.tolist() for part in played] == [part.tolist() for part in expected]


def pretraining(index, kind, device):
    model = make_players(**kind).to(device)[index]
    model.settings = replace(model.settings, batch_size=2, epochs=2)
    model.dropout.p = 0
    if index == 1:
        return model, qgen_examples(model, GAMES, FEATURES, device)
    return model, (guesser_examples if index else oracle_examples)(model, GAMES, device)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_pretraining_waits_once_an_epoch_and_learns_what_the_cpu_does(gpu, name):
    results = []
    for device in (CPU, CUDA):
        model, task = pretraining(*MODELS[name], device)
        gpu.waits.clear()
        loss = train_epoch(model, task._replace(rows=task.rows[:6]), new_optimizer(model), 1)
        results.append({"train": loss} | measure(model, [task]))
    assert len(gpu.waits) == 3  # the epoch's losses; validation's loss and its accuracy
    assert results[1] == pytest.approx(results[0], rel=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("name", MODELS)
def test_a_real_gpu_pretrains_as_the_cpu_does(name):
    losses = []
    for device in (CPU, CUDA):
        model, task = pretraining(*MODELS[name], device)
        losses.append([row["valid_loss"] for row in fit(model, task, task, "loss").epochs])
    assert losses[1] == pytest.approx(losses[0], rel=1e-2)  # cuDNN rounds to TF32


@pytest.mark.slow
@pytest.mark.parametrize("kind", [{"decoder": "bidirectional"}, {"model": "lstm"}, {}])
def test_the_other_decoders_keep_to_the_device(gpu, kind):
    players, batch = make_players(**kind).to(CUDA), make_batch(4, CUDA)
    learner = new_learner(players, PAPER_METHODS["dynamic"], RULES, RLSettings(batch_size=4), 0)
    assert learner.step(batch).isfinite().all()
    assert (
        new_engine(players, with_decoding(no_repeats=not kind), search=Search(2, RULES.max_words))
        .play(batch)
        .won.is_cuda
    )
    for predict in (players.qgen, players.qgen.without_leak):
        assert measure(players.qgen, [qgen_examples(predict, GAMES, FEATURES, CUDA)])["loss"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dynamic", "plus"])
def test_a_whole_run_keeps_to_the_device_and_goes_on_from_its_checkpoint(gpu, method, tmp_path, caplog):
    def run(epochs, folder):
        settings = TrainerSettings(
            EVERY[method], RULES, RLSettings(epochs=epochs, batch_size=4, cuda_graph=False)
        )
        games = make_batch(6, CUDA)
        checkpoints = Checkpoints(folder, CUDA)
        return Trainer(players_for(method), settings, train=games, valid=games, checkpoints=checkpoints).run()

    caplog.set_level("INFO")
    run(1, tmp_path)
    assert run(2, tmp_path) == run(2, None)
    assert "rl: training on cuda:0 (a simulated GPU)" in caplog.text
    assert "going on after epoch 1" in caplog.text
