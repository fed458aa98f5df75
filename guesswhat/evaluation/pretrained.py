"""Measure the three pretrained models on the recorded test dialogues, where no game is played."""

from functools import partial
from typing import Any

import torch

from guesswhat.data.records import ANSWERS
from guesswhat.evaluation.new_objects import describe_new_objects
from guesswhat.evaluation.scoring import Scorer
from guesswhat.evaluation.teams import QGenTeam
from guesswhat.game.engine import EVALUATION_BATCH
from guesswhat.models.tape_reader import taped
from guesswhat.training.pretrain_guesser import guesser_examples
from guesswhat.training.pretrain_oracle import oracle_examples
from guesswhat.training.pretrain_qgen import qgen_examples
from guesswhat.training.supervised import measure


def describe_pretraining(scorer: Scorer, team: QGenTeam) -> dict[str, Any]:
    """Return the fields of `Results` that are about the supervised agent and the data."""
    recipe = team.features.recipe  # how the image features were made
    return {
        "models": score_models(scorer, team),
        "backbone": recipe["backbone"],
        "detector": {key: value for key, value in recipe.items() if key in ("detector", "knows_coco")},
        "confusion": oracle_confusion(scorer, team),
        "new_objects": describe_new_objects(scorer.games),
    }


def score_models(scorer: Scorer, team: QGenTeam) -> dict[str, dict[str, float]]:
    """Return each model's loss and accuracy on the test split, at the task on which it was pretrained."""
    # Each of these functions turns a chunk of games into one model's examples. A bidirectional QGen is
    # measured `without_leak`, so that neither direction can read the recorded words from the other.
    examples_of = {
        team.oracle: partial(oracle_examples, team.oracle),
        team.guesser: partial(guesser_examples, team.guesser),
        team.qgen: partial(qgen_examples, team.qgen.without_leak, features=team.features),
    }
    scores = {}
    for model, make_examples in examples_of.items():
        examples = (make_examples(chunk.tensors, device=team.device) for chunk in scorer.chunks("test"))
        scores[model.role] = measure(model, examples)
    if team.qgen.directions > 1:  # two directions make no probability model, and so have no perplexity
        scores["qgen"].pop("loss", None)
    return scores


@torch.no_grad()
def oracle_confusion(scorer: Scorer, team: QGenTeam) -> list[list[int]]:
    """Count the test questions, with a row for each recorded answer and a column for each of the Oracle's."""
    kinds = len(ANSWERS)
    counts = torch.zeros(kinds * kinds, dtype=torch.long)
    for chunk in scorer.chunks("test"):
        examples = oracle_examples(team.oracle.eval(), chunk.tensors, team.device)
        for start in range(0, len(examples.rows), EVALUATION_BATCH):
            with taped(team.oracle):  # a faster way to run the model's LSTM
                logits, recorded = examples.predict(examples.rows[start : start + EVALUATION_BATCH])
            cells = recorded * kinds + logits.argmax(1)  # each question's place in the flattened matrix
            counts += cells.cpu().bincount(minlength=len(counts))
    return counts.view(kinds, kinds).tolist()
