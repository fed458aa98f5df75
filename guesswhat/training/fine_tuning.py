"""Fine-tune the pretrained QGen on the dialogues that a method's `start_from` names. RL then starts from it.

This is pretraining (pretrain_qgen.py) once more, on other dialogues: QGen learns to predict each word of the
games that were won. If a better questioner played them, this distils that questioner into QGen. Some of the
dataset's recorded games are mixed in, so that QGen keeps the questions that its teacher never asks, and RL
can still try them. stages/start.py calls `fine_tune`.
"""

from dataclasses import replace

import pyarrow as pa
import torch

from guesswhat.config.settings import FineTuneSettings
from guesswhat.data.features import Features
from guesswhat.data.sampling import sample_of
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.qgen import QGen
from guesswhat.models.seeding import seed_globals
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.training.pretrain_qgen import qgen_examples
from guesswhat.training.supervised import fit

HELD_OUT_EVERY = 20  # the dialogues on one picture in so many choose the best epoch, and are not trained on


def fine_tune(
    qgen: QGen,
    settings: FineTuneSettings,
    *,
    dialogues: pa.Table,
    recorded: pa.Table,
    vocabulary: Vocabulary,
    features: Features,
    checkpoints: Checkpoints | None = None,
) -> Curve:
    """Train QGen in place, leave it at its best epoch, and return the curve.

    `dialogues` and the `recorded` training games are tables in the form of data/table.py. The curve's rows
    have the number of the dialogues as `games`.
    """
    device = qgen.output.weight.device
    mixed_in = sample_of(recorded, round(settings.recorded * len(dialogues)))
    games = Games.from_table(pa.concat_tables([dialogues, mixed_in]), vocabulary)
    train = qgen_examples(qgen, games, features, device)
    valid = qgen_examples(qgen.without_leak, games, features, device)

    # `rows` lists the games that were won. The dialogues come first in `games`.
    rows = train.rows
    is_dialogue = rows < len(dialogues)
    pictures = games.picture_ids[rows]
    held_out_pictures = pictures[is_dialogue].unique()[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
    is_held_out = torch.isin(pictures, held_out_pictures)
    train = train._replace(rows=rows[~is_held_out])
    # With too few pictures to spare one, the best epoch is the one that fits the dialogues best.
    valid = valid._replace(rows=rows[is_dialogue & is_held_out if is_held_out.any() else is_dialogue])

    # `fit` reads the learning rate from the model's settings. Those of pretraining are put back afterwards.
    pretraining = qgen.settings
    learning_rate = settings.lr or pretraining.lr
    qgen.settings = replace(pretraining, lr=learning_rate, lr_decay=1.0, lr_min=0.0, epochs=settings.epochs)
    seed_globals(pretraining.seed)
    if qgen.directions == 1:
        curve = fit(qgen, train, valid, best_epoch_by="loss", checkpoints=checkpoints)
    else:  # pretrain_qgen.py says why
        curve = fit(qgen, train, valid, best_epoch_by="accuracy", checkpoints=checkpoints)
    qgen.settings = pretraining
    curve.epochs = [row | {"games": len(dialogues)} for row in curve.epochs]
    return curve
