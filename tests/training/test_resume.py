"""Training that is cut off goes on to the same result."""

import copy
import resource
import signal
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import pytest
import torch

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import (
    DynamicSettings,
    OracleSettings,
    ParallelSettings,
    QGenSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.data.features import Features
from guesswhat.models.oracle import Oracle
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.training.pretrain_oracle import oracle_examples
from guesswhat.training.pretrain_qgen import train_qgen
from guesswhat.training.supervised import fit
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.tiny import RULES, SIZES, VOCABULARY, as_tensors, make_batch, make_game, make_players

CPU = torch.device("cpu")
RL = RLSettings(epochs=4, batch_size=8, optimizer="adam", lr=0.02, guesser_lr=0.02)
GAMES = as_tensors([make_game(dialogue=[(q, "No")]) for q in ("a cat?", "is it a dog?", "left?", "it is?")])
EXACTLY = {"atol": 0, "rtol": 0}


def new_trainer(method, checkpoints=None, settings=RL, **kind):
    settings = TrainerSettings(method, RULES, settings)
    return Trainer(
        make_players(**kind), settings, train=make_batch(20), valid=make_batch(30), checkpoints=checkpoints
    )


def rl(method, checkpoints, steps=None, settings=RL, **kind):
    trainer = new_trainer(method, checkpoints, settings, **kind)
    steps_taken = len(list(islice(trainer.steps(), steps)))
    return steps_taken, trainer.curve, [player.state_dict() for player in trainer.learner.players]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "kind"),
    [(DynamicSettings(), {}), (ParallelSettings(), {}), (SingleSettings(), {"decoder": "bidirectional"})],
)
def test_rl_goes_on_to_the_same_result(tmp_path, method, kind):
    _, curve, weights = rl(method, None, **kind)
    for steps in (4, 5):  # an epoch is 3 steps; each try ends within the one after its checkpoint
        rl(method, Checkpoints(tmp_path), steps, **kind)
    for steps_left in (6, 0):
        resumed = rl(method, Checkpoints(tmp_path), **kind)
        assert resumed[:2] == (steps_left, curve)
        torch.testing.assert_close(resumed[2], weights, **EXACTLY)


@pytest.mark.slow
def test_a_trainer_goes_on_from_the_state_dict_of_another():
    first = new_trainer(DynamicSettings())
    assert len(list(first.steps_until_validation())) == 3
    second = new_trainer(DynamicSettings())
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert second.epochs_done == 1
    assert second.run() == first.run()
    torch.testing.assert_close(second.learner.parameters, first.learner.parameters, **EXACTLY)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [DynamicSettings(), SingleSettings(learner="ppo", baseline="critic")], ids=["dynamic", "ppo"]
)
def test_fewer_validations_leave_out_rows_of_the_curve_and_change_no_update(tmp_path, method):
    every_epoch = replace(RL, epochs=5)
    every_second = replace(every_epoch, validate_every=2)
    _, whole_curve, _ = rl(method, None, settings=every_epoch)
    rl(method, Checkpoints(tmp_path), steps=10, settings=every_second)  # stops within epoch 4
    steps_left, curve, _ = rl(method, Checkpoints(tmp_path), settings=every_second)
    assert steps_left == 9  # it goes on after epoch 2
    assert curve.epochs == [whole_curve.epochs[epoch] for epoch in (0, 2, 4, 5)]
    assert curve.best == max(curve.epochs[1:], key=lambda row: row["valid_success"])


def test_the_checkpoint_keeps_the_keys_that_earlier_releases_wrote():
    state = new_trainer(SingleSettings()).state_dict()
    assert set(state) == {"curve", "weights", "learner", "games"}
    assert set(state["weights"]) == {"now", "best", "score", "epoch"}
    assert set(state["learner"]) == {"optimizer", "schedule", "generator", "record"}


class Killed(Checkpoints):
    def save(self, name, state):
        super().save(name, state)
        raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.parametrize(
    "more", [{"patience": 2}, {"decoder": "bidirectional", "epochs": 3, "second_pass": 2}]
)
def test_pretraining_that_is_killed_after_every_epoch_gives_the_same_model(tmp_path, more):
    settings = replace(QGenSettings(8, 8, dropout=0.3, lr=0.2, lr_decay=0.9, batch_size=2), **more)
    valid = as_tensors([make_game(dialogue=[("is it a cat?", "Yes")])])
    inputs = GAMES, valid, VOCABULARY, Features(torch.tensor([1]), torch.ones(1, 2), {}), settings, CPU
    unbroken, curve = train_qgen(*inputs)
    assert 3 < len(curve.epochs) < 30
    for _ in curve.epochs:
        with pytest.raises(KeyboardInterrupt):
            train_qgen(*inputs, Killed(tmp_path))
    resumed, resumed_curve = train_qgen(*inputs, Killed(tmp_path))
    assert resumed_curve == curve
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), **EXACTLY)


@pytest.mark.parametrize(
    "damage",
    [
        lambda good: b"",
        lambda good: good[:-9],
        lambda good: good[:-1] + b"!",
        lambda good: good.replace(b"77", b"78"),
    ],
    ids=["empty", "cut", "in a tensor", "in the header"],
)
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(tmp_path, caplog, damage):
    checkpoints = Checkpoints(tmp_path)
    for epoch in (1, 2):
        checkpoints.save("run", {"epoch": epoch, "n": 77, "by": {3: [torch.ones(9)]}})
    newest = checkpoints.folder / "run.safetensors"
    newest.write_bytes(damage(newest.read_bytes()))
    torch.testing.assert_close(checkpoints.load("run"), {"epoch": 1, "n": 77, "by": {3: [torch.ones(9)]}})
    assert str(newest) in caplog.text
    assert "damaged" in caplog.text


@contextmanager
def room_for(size):
    """Make the system refuse to write past `size` bytes of any file."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_is_named_and_spoils_nothing(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.save("run", {"epoch": 1})
    for _ in range(2):
        with pytest.raises(GuessWhatError, match=r"run\.safetensors: the disk is full"), room_for(1000):
            checkpoints.save("run", {"epoch": 2, "weights": torch.ones(1000)})
    assert checkpoints.load("run") == {"epoch": 1}
    assert not list(tmp_path.rglob("*.tmp"))


def test_a_loss_that_is_not_finite_stops_pretraining_and_names_the_step():
    oracle, calls = Oracle(OracleSettings(4, 4, batch_size=1, object_size=4, mlp_size=4), SIZES), []
    task = oracle_examples(oracle, GAMES, CPU)

    def predict(rows):
        calls.append(rows)
        logits, classes = task.predict(rows)
        return logits * (torch.nan if len(calls) == 7 else 1), classes

    with pytest.raises(GuessWhatError, match="oracle: the loss is not finite in epoch 2, step 3"):
        fit(oracle, task._replace(predict=predict), task, "loss")
    assert len(calls) == 7


@pytest.mark.parametrize("kind", [{}, {"decoder": "bidirectional"}])
def test_a_loss_that_is_not_finite_stops_rl_and_is_not_saved(tmp_path, kind):
    with pytest.raises(GuessWhatError, match="rl, epoch 1, step 2: the loss is not finite"):
        rl(DynamicSettings(), Checkpoints(tmp_path), settings=replace(RL, lr=1e39), **kind)
    assert Checkpoints(tmp_path).load("training") is None
