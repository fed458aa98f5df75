"""The supervised training loop, with early stopping, that pretrains the Oracle, the Guesser and QGen.

Each of the three is a classifier: the Oracle predicts answers, the Guesser objects, and QGen next words. The
files pretrain_*.py describe each model's task as `Examples`, and call `fit`. `measure` gives the loss and the
accuracy, both for validation here and for the final scoring of the pretrained models.
"""

import logging
import math
import multiprocessing
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import PretrainSettings, QGenSettings, shifted_seed
from guesswhat.device import STEPS_BETWEEN_LOSS_CHECKS, describe
from guesswhat.models.base import Model
from guesswhat.models.seeding import seed_globals
from guesswhat.models.tape_reader import taped
from guesswhat.progress import Countdown, progress_bar
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.training.best import BestWeights

log = logging.getLogger(__name__)


class Examples(NamedTuple):
    """One model's task on one split of the games.

    The three models take different inputs. So this holds no inputs, only the examples' indices and a function
    that builds the batch for some of those indices and runs the model on it.
    """

    rows: Tensor  # the index of each example: a question for the Oracle, and a game for the other two
    predict: Callable[[Tensor], tuple[Tensor, Tensor]]  # takes rows; returns the logits and the true classes
    turns: Tensor | None = None  # for QGen only: the number of questions in each game

    def batches(self, settings: PretrainSettings) -> Sequence[Tensor]:
        """Split the rows into batches of `settings.batch_size`.

        With `qgen.batch_unit: questions`, the batch size counts questions rather than games. A batch is then
        as many whole games as hold about that many questions. A game is never split between batches, because
        its dialogue would then have to be encoded twice.
        """
        counts_questions = isinstance(settings, QGenSettings) and settings.batch_unit == "questions"
        if self.turns is None or not counts_questions:
            return self.rows.split(settings.batch_size)
        questions = self.turns[self.rows] + 1  # the final `<stop>` counts as a question
        # Number the questions of all games consecutively. A game joins the batch of its last question.
        last_question = questions.cumsum(0) - 1
        batch_of_game = last_question // settings.batch_size
        _, games_per_batch = batch_of_game.unique(return_counts=True)
        return self.rows.split(games_per_batch.tolist())


def fit(
    model: Model,
    train: Examples,
    valid: Examples,
    best_epoch_by: Literal["loss", "accuracy"],
    checkpoints: Checkpoints | None = None,
    epochs: int | None = None,
    phase: str = "training",
) -> Curve:
    """Train until validation stops improving, leave the model at its best epoch, and return the curve.

    `best_epoch_by` is the validation measure that decides. `epochs` overrides the limit in the model's
    settings. `phase` names the checkpoint, for a model that is fitted more than once.
    """
    _check_not_empty(model, "training", train)
    _check_not_empty(model, "validation", valid)
    settings = model.settings
    epochs = epochs or settings.epochs
    checkpoints = checkpoints or Checkpoints()
    name = checkpoints.label or model.role
    device = model.embedding.weight.device

    optimizer = new_optimizer(model)
    order_generator = torch.Generator().manual_seed(settings.seed)
    dropout_generator = _global_generator(device)
    best = BestWeights(model)
    curve = Curve()
    saved = checkpoints.load(phase)
    if saved:
        curve = Curve(**saved["curve"])
        best.load_state_dict(saved["weights"])
        optimizer.load_state_dict(saved["optimizer"])
        order_generator.set_state(saved["order"])
        dropout_generator.set_state(saved["dropout"])
        log.info("%s: going on after epoch %d", name, len(curve.epochs))
    log.info("%s: training on %s", name, describe(device))

    countdown = Countdown(epochs, len(curve.epochs))
    for epoch in range(len(curve.epochs) + 1, epochs + 1):
        epochs_without_gain = len(curve.epochs) - best.epoch
        if epochs_without_gain >= settings.patience:
            break

        # A user's own model may draw from Python's or NumPy's generator. Seeding those in every epoch lets a
        # resumed run draw the same numbers. torch's generator needs no seed, as the checkpoint restores it.
        seed_globals(shifted_seed(settings.seed, epoch), with_torch=False)
        optimizer.param_groups[0]["lr"] = max(settings.lr * settings.lr_decay ** (epoch - 1), settings.lr_min)
        shuffled = train.rows[torch.randperm(len(train.rows), generator=order_generator)]
        train_loss = train_epoch(model, train._replace(rows=shuffled), optimizer, epoch)

        scores = measure(model, [valid])
        loss = scores["loss"]
        accuracy = scores["accuracy"]
        if not math.isfinite(loss):
            raise GuessWhatError(
                f"{model.role}: the validation loss is not finite after epoch {epoch}; lower {model.role}.lr"
            )
        curve.epochs.append(
            {"epoch": epoch, "train_loss": train_loss, "valid_loss": loss, "valid_accuracy": accuracy}
        )
        best.keep_if_best(-loss if best_epoch_by == "loss" else accuracy, epoch)

        state = {
            "curve": asdict(curve),
            "weights": best.state_dict(),
            "optimizer": optimizer.state_dict(),
            "order": order_generator.get_state(),
            "dropout": dropout_generator.get_state(),
        }
        checkpoints.save(phase, state)
        log.info(
            f"{name}, epoch {epoch}: validation loss {loss:.4f}, accuracy {accuracy:.2f}%; "
            f"at most {countdown.left(epoch)} left"
        )

    best.restore()
    model.eval()
    curve.best_epoch = best.epoch
    return curve


def new_optimizer(model: Model) -> torch.optim.Optimizer:
    return torch.optim.Adam(model.parameters(), model.settings.lr, fused=True)


def train_epoch(model: Model, examples: Examples, optimizer: torch.optim.Optimizer, epoch: int) -> float:
    """Take one pass over the examples, in their order, and return the mean loss. `epoch` is for messages."""
    settings = model.settings
    # Only QGen has these two settings, which follow the authors' code.
    sums_loss = isinstance(settings, QGenSettings) and settings.reduction == "sum"
    clamp = settings.clamp if isinstance(settings, QGenSettings) else None

    batches: Iterable[Tensor] = examples.batches(settings)
    # Only the main process shows a progress bar. Parallel workers would draw over each other's bars.
    if not multiprocessing.parent_process():
        batches = progress_bar(f"{model.role} {epoch}", batches)

    model.train()
    losses = []
    for step, rows in enumerate(batches, 1):
        with taped(model):  # runs the model's LSTMs in a faster way; see models/tape_reader.py
            logits, classes = examples.predict(rows)
        loss = cross_entropy(logits, classes)
        losses.append(loss.detach())
        # Reading a value from a GPU forces a synchronisation, so there the loss is checked only now and then.
        should_check = not loss.is_cuda or step % STEPS_BETWEEN_LOSS_CHECKS == 0
        if should_check and not loss.isfinite():
            break  # the error is raised below
        if sums_loss:
            loss = loss * len(classes)  # from the mean over the words to their sum
        optimizer.zero_grad()
        loss.backward()
        if clamp is not None:
            nn.utils.clip_grad_value_(model.parameters(), clamp)
        optimizer.step()

    step_losses = torch.stack(losses).cpu()
    is_finite = step_losses.isfinite().tolist()
    if not all(is_finite):
        first_bad_step = is_finite.index(False) + 1
        raise GuessWhatError(
            f"{model.role}: the loss is not finite in epoch {epoch}, step {first_bad_step}; "
            f"lower {model.role}.lr"
        )
    return float(step_losses.mean())


@torch.no_grad()
def measure(model: Model, parts: Iterable[Examples]) -> dict[str, float]:
    """Return the mean `loss` and the `accuracy` in percent, or {} if there are no examples.

    `parts` are sets of examples, which are pooled.
    """
    model.eval()
    batch_size = 4 * model.settings.batch_size  # without gradients, more fits in memory
    # The two sums stay on the model's device until the end, so that no batch waits for a GPU.
    total_loss = model.embedding.weight.new_zeros((), dtype=torch.double)
    correct = torch.zeros_like(total_loss)
    count = 0
    for examples in parts:
        for start in range(0, len(examples.rows), batch_size):
            with taped(model):
                logits, classes = examples.predict(examples.rows[start : start + batch_size])
            total_loss += cross_entropy(logits, classes, reduction="sum")
            correct += (logits.argmax(1) == classes).sum()
            count += len(classes)
    if count == 0:
        return {}
    return {"loss": float(total_loss) / count, "accuracy": 100 * int(correct) / count}


def _check_not_empty(model: Model, split: str, examples: Examples) -> None:
    if len(examples.rows) == 0:
        raise GuessWhatError(
            f"{model.role}: the {split} split has nothing to learn from. The Oracle needs questions; "
            "QGen and the Guesser need successful games with questions"
        )


def _global_generator(device: torch.device) -> torch.Generator:
    """Return the generator that dropout draws from on this device."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator
