"""The one supervised loop, with early stopping, that trains all three models."""

import logging
import math
import multiprocessing
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import PretrainSettings, QGenSettings, shifted
from guesswhat.device import GPU_CHECK, describe
from guesswhat.models.base import Model
from guesswhat.models.seeding import seed_globals
from guesswhat.models.tape_reader import taped
from guesswhat.progress import Countdown
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.training.best import Best

log = logging.getLogger(__name__)

_PROGRESS = "%s, epoch %d: validation loss %.4f, accuracy %.2f%%; at most %s left"


class Examples(NamedTuple):
    """Rows of the data, and how the model predicts a batch of them: as logits, beside the right classes."""

    rows: Tensor
    predict: Callable[[Tensor], tuple[Tensor, Tensor]]
    turns: Tensor | None = None  # QGen's: the number of questions of every game

    def batches(self, settings: PretrainSettings) -> Sequence[Tensor]:
        """A batch of questions is whole games that hold about as many, so that a dialogue is read once."""
        if self.turns is None or not (
            isinstance(settings, QGenSettings) and settings.batch_unit == "questions"
        ):
            return self.rows.split(settings.batch_size)
        last = (self.turns[self.rows] + 1).cumsum(0) - 1  # `<stop>` counts as a question
        return self.rows.split((last // settings.batch_size).unique(return_counts=True)[1].tolist())


def fit(
    model: Model,
    train: Examples,
    valid: Examples,
    by: str,
    checkpoints: Checkpoints | None = None,
    epochs: int | None = None,
    phase: str = "training",
) -> Curve:
    """Train until validation `loss` or `accuracy` stops improving, and leave the model at its best epoch."""
    name, settings, checkpoints = model.role, model.settings, checkpoints or Checkpoints()
    epochs, label = epochs or settings.epochs, checkpoints.label or name
    for split, examples in (("training", train), ("validation", valid)):
        if not len(examples.rows):
            raise GuessWhatError(
                f"{name}: the {split} split has nothing to learn from. The Oracle needs questions; "
                "QGen and the Guesser need successful games with questions"
            )
    optimizer = new_optimizer(model)
    generator = torch.Generator().manual_seed(settings.seed)
    curve, best = Curve(), Best(model)
    device = model.embedding.weight.device
    dropout = (
        torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    )
    if saved := checkpoints.load(phase):
        curve = Curve(**saved["curve"])
        best.load_state_dict(saved["weights"])
        optimizer.load_state_dict(saved["optimizer"])
        generator.set_state(saved["order"])
        dropout.set_state(saved["dropout"])
        log.info("%s: going on after epoch %d", label, len(curve.epochs))
    log.info("%s: training on %s", label, describe(device))
    countdown = Countdown(epochs, len(curve.epochs))
    while len(curve.epochs) < epochs and len(curve.epochs) - best.epoch < settings.patience:
        epoch = len(curve.epochs) + 1
        seed_globals(shifted(settings.seed, epoch), with_torch=False)  # the checkpoint has torch's
        optimizer.param_groups[0]["lr"] = max(settings.lr * settings.lr_decay ** (epoch - 1), settings.lr_min)
        shuffled = train.rows[torch.randperm(len(train.rows), generator=generator)]
        train_loss = learn(model, train._replace(rows=shuffled), optimizer, epoch)
        scores = measure(model, [valid])
        if not math.isfinite(scores["loss"]):
            raise GuessWhatError(
                f"{name}: the validation loss is not finite after epoch {epoch}; lower {name}.lr"
            )
        curve.epochs.append(
            {"epoch": epoch, "train_loss": train_loss} | {f"valid_{k}": v for k, v in scores.items()}
        )
        best.offer(-scores["loss"] if by == "loss" else scores["accuracy"], epoch)
        state = {"curve": asdict(curve), "weights": best.state_dict(), "optimizer": optimizer.state_dict()}
        checkpoints.save(phase, state | {"order": generator.get_state(), "dropout": dropout.get_state()})
        log.info(_PROGRESS, label, epoch, *scores.values(), countdown.left(epoch))
    best.restore()
    model.eval()
    curve.best_epoch = best.epoch
    return curve


def new_optimizer(model: Model) -> torch.optim.Optimizer:
    return torch.optim.Adam(model.parameters(), model.settings.lr, fused=True)


def learn(model: Model, examples: Examples, optimizer: torch.optim.Optimizer, epoch: int) -> float:
    """Take one pass over the examples, and return the mean loss."""
    name, settings, losses = model.role, model.settings, []
    qgen = settings if isinstance(settings, QGenSettings) else QGenSettings()
    model.train()
    is_hidden = True if multiprocessing.parent_process() else None  # parallel jobs share one terminal
    batches = tqdm(examples.batches(settings), f"{name} {epoch}", leave=False, disable=is_hidden)
    for step, batch in enumerate(batches, 1):
        with taped(model):
            logits, classes = examples.predict(batch)
        losses.append((loss := cross_entropy(logits, classes)).detach())
        if (not loss.is_cuda or step % GPU_CHECK == 0) and not loss.isfinite():
            break
        optimizer.zero_grad()
        (loss * len(classes) if qgen.reduction == "sum" else loss).backward()
        if qgen.clamp is not None:
            nn.utils.clip_grad_value_(model.parameters(), qgen.clamp)
        optimizer.step()
    seen = torch.stack(losses).cpu()
    if len(bad := (~seen.isfinite()).nonzero()):
        raise GuessWhatError(
            f"{name}: the loss is not finite in epoch {epoch}, step {int(bad[0]) + 1}; lower {name}.lr"
        )
    return float(seen.mean())


@torch.no_grad()
def measure(model: Model, parts: Iterable[Examples]) -> dict[str, float]:
    """Return the mean loss and the accuracy in percent, or nothing if there is no example."""
    model.eval()
    loss, right = model.embedding.weight.new_zeros(2, dtype=torch.double)  # read once, at the end
    count, size = 0, 4 * model.settings.batch_size
    for examples in parts:
        for start in range(0, len(examples.rows), size):
            with taped(model):
                logits, classes = examples.predict(examples.rows[start : start + size])
            loss += cross_entropy(logits, classes, reduction="sum")
            right += (logits.argmax(1) == classes).sum()
            count += len(classes)
    return {"loss": float(loss) / count, "accuracy": 100 * int(right) / count} if count else {}
