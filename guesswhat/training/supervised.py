"""The one supervised loop, with early stopping, that trains all three models."""

import logging
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from guesswhat.curve import Curve
from guesswhat.errors import GuessWhatError
from guesswhat.models.base import Model
from guesswhat.training.best import Best

log = logging.getLogger(__name__)


class Task(NamedTuple):
    """Examples, and how the model predicts a batch of them: as logits, beside the right classes."""

    examples: Tensor
    predict: Callable[[Tensor], tuple[Tensor, Tensor]]


def fit(model: Model, train: Task, valid: Task, by: str, epochs: int | None = None) -> Curve:
    """Train until validation `loss` or `accuracy` stops improving, and leave the model at its best epoch."""
    name, settings = model.role, model.settings
    epochs = epochs or settings.epochs
    for split, task in (("training", train), ("validation", valid)):
        if not len(task.examples):
            raise GuessWhatError(
                f"{name}: the {split} split has nothing to learn from. The Oracle needs questions; "
                "QGen and the Guesser need successful games with questions"
            )
    optimizer = torch.optim.Adam(model.parameters(), settings.lr, fused=True)
    generator = torch.Generator().manual_seed(settings.seed)
    curve, best = Curve(), Best(model)
    for epoch in range(1, epochs + 1):
        optimizer.param_groups[0]["lr"] = max(settings.lr * settings.lr_decay ** (epoch - 1), settings.lr_min)
        shuffled = train.examples[torch.randperm(len(train.examples), generator=generator)]
        losses = []
        model.train()
        for batch in tqdm(shuffled.split(settings.batch_size), f"{name} {epoch}", leave=False, disable=None):
            loss = cross_entropy(*train.predict(batch))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        train_loss, scores = float(torch.stack(losses).mean()), measure(model, [valid])
        if not math.isfinite(train_loss + scores["loss"]):
            raise GuessWhatError(f"{name}: the loss is not finite in epoch {epoch}; lower {name}.lr")
        curve.epochs.append(
            {"epoch": epoch, "train_loss": train_loss} | {f"valid_{k}": v for k, v in scores.items()}
        )
        log.info("%s, epoch %d: validation loss %.4f, accuracy %.2f%%", name, epoch, *scores.values())
        best.offer(-scores["loss"] if by == "loss" else scores["accuracy"], epoch)
        if epoch - best.epoch >= settings.patience:
            break
    else:
        log.warning("%s: stopped by the limit of %d epochs, not by validation", name, epochs)
    best.restore()
    curve.best_epoch = best.epoch
    return curve


@torch.no_grad()
def measure(model: Model, tasks: Iterable[Task]) -> dict[str, float]:
    """Return the mean loss and the accuracy in percent, or nothing if there is no example."""
    model.eval()
    loss, right, count, size = 0.0, 0, 0, 4 * model.settings.batch_size
    for task in tasks:
        for start in range(0, len(task.examples), size):
            logits, classes = task.predict(task.examples[start : start + size])
            loss += float(cross_entropy(logits, classes, reduction="sum"))
            right += int((logits.argmax(1) == classes).sum())
            count += len(classes)
    return {"loss": loss / count, "accuracy": 100 * right / count} if count else {}
