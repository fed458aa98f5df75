"""Measure the pretrained Oracle, Guesser and QGen on the dialogues of the test split.

No game is played here. Each model is only asked to predict its part of the dataset's dialogues.
"""

from dataclasses import replace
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
    """Return the fields of `Results` (storage/results.py) about the pretrained models and the data."""
    recipe = team.features.recipe  # how the image features were made
    on_all_games = replace(scorer, limit=None)  # `evaluate.games` limits only the games that are played
    return {
        "models": score_models(on_all_games, team),
        "backbone": recipe["backbone"],
        "detector": {key: value for key, value in recipe.items() if key in ("detector", "knows_coco")},
        "confusion": oracle_confusion(on_all_games, team),
        "new_objects": describe_new_objects(scorer.games, scorer.limit),
    }


def score_models(scorer: Scorer, team: QGenTeam) -> dict[str, dict[str, float]]:
    """Return each model's loss and accuracy on the test split, at the task on which it was pretrained."""
    # Each of these functions turns a chunk of games into one model's examples. A bidirectional QGen writes a
    # question from both ends, and under teacher forcing each direction could read the true words from the
    # other. `without_leak` is the forward pass that prevents this.
    examples_of = {
        team.oracle: partial(oracle_examples, team.oracle),
        team.guesser: partial(guesser_examples, team.guesser),
        team.qgen: partial(qgen_examples, team.qgen.without_leak, features=team.features),
    }
    scores = {}
    for model, make_examples in examples_of.items():
        examples = (make_examples(chunk.tensors, device=team.device) for chunk in scorer.chunks("test"))
        scores[model.role] = measure(model, examples)
    # The two directions of a bidirectional QGen do not define one distribution over questions. Its loss is
    # therefore no log-likelihood, and is dropped so that the report does not show it as a perplexity.
    if team.qgen.directions > 1:
        scores["qgen"].pop("loss", None)
    return scores


@torch.no_grad()
def oracle_confusion(scorer: Scorer, team: QGenTeam) -> list[list[int]]:
    """Return the Oracle's confusion matrix on the test questions, as counts [true answer][its answer]."""
    answer_count = len(ANSWERS)
    counts = torch.zeros(answer_count * answer_count, dtype=torch.long)
    for chunk in scorer.chunks("test"):
        examples = oracle_examples(team.oracle.eval(), chunk.tensors, team.device)
        for start in range(0, len(examples.rows), EVALUATION_BATCH):
            with taped(team.oracle):  # a faster way to run the model's LSTM
                logits, true_answers = examples.predict(examples.rows[start : start + EVALUATION_BATCH])
            cells = true_answers * answer_count + logits.argmax(1)  # indices into the flattened matrix
            counts += cells.cpu().bincount(minlength=len(counts))
    return counts.view(answer_count, answer_count).tolist()
