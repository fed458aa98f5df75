"""Measure what a dialogue's answers reveal about the target, apart from what the Guesser makes of them.

Both measures put each question to the Oracle again, as if another object were the target. An object *fits* an
answer if the Oracle would have given that answer about it.
"""

import torch
from torch import Tensor

from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import PAD
from guesswhat.game.engine import EVALUATION_BATCH
from guesswhat.game.players import LearnedOracle
from guesswhat.game.rollout import answer
from guesswhat.models.tape_reader import taped


@torch.no_grad()
def count_idle(oracle: LearnedOracle, questions: Tensor, objects: Objects, targets: Tensor) -> int:
    """Return how many of the asked `questions` [games, turns, words] were *idle*, and ruled out no object.

    An object is ruled out once the Oracle, without noise, would have answered otherwise for it than for the
    target.
    """
    targets = targets.to(questions.device)
    possible = objects.present.to(questions.device).clone()  # [games, objects]
    _make_each_object_a_target(oracle, objects, questions.device)

    idle = 0
    for turn_questions in questions.unbind(1):  # [games, words]
        is_asked = turn_questions[:, 0] != PAD
        count_before = possible.sum(1)
        # Where only the target is left, any question is idle, so the Oracle need not be asked. The answers
        # of such a game all stay 0, which rules nothing out.
        is_undecided = is_asked & (count_before > 1)
        answers = _answers_about(oracle, turn_questions, possible & is_undecided[:, None])
        answers_for_target = answers.gather(1, targets[:, None])  # [games, 1]
        possible &= answers == answers_for_target
        ruled_out_nothing = possible.sum(1) == count_before
        idle += int((is_asked & ruled_out_nothing).sum())
    return idle


@torch.no_grad()
def count_guesser_errors(
    oracle: LearnedOracle,
    questions: Tensor,
    answers: Tensor,
    guesses: Tensor,
    objects: Objects,
    targets: Tensor,
) -> int:
    """Return how many games were lost although their answers singled out the target.

    The answers single out the target if it fits more of them than any other object does. `answers`
    [games, turns] are those that the players heard, so under a noisy Oracle the target may not fit them all.
    In every other lost game, some other object fits the answers at least as well as the target.
    """
    targets = targets.to(questions.device)
    present = objects.present.to(questions.device)  # [games, objects]
    is_lost = guesses.to(questions.device) != targets
    _make_each_object_a_target(oracle, objects, questions.device)

    fitting_answers = torch.zeros_like(present, dtype=torch.long)  # [games, objects]
    for turn_questions, heard in zip(questions.unbind(1), answers.unbind(1), strict=True):
        needs_answer = present & (is_lost & (heard != PAD))[:, None]
        fits = _answers_about(oracle, turn_questions, needs_answer) == heard[:, None]
        fitting_answers += fits & needs_answer

    fit_of_target = fitting_answers.gather(1, targets[:, None])  # [games, 1]
    fits_as_well = present & (fitting_answers >= fit_of_target)  # the target itself is among these
    is_singled_out = fits_as_well.sum(1) == 1
    return int((is_lost & is_singled_out).sum())


def _make_each_object_a_target(oracle: LearnedOracle, objects: Objects, device: torch.device) -> None:
    """Give the Oracle a game for each pair of a game and an object, with that object as its only one."""
    # The tensors go from [games, objects, ...] to [games * objects, 1, ...].
    pairs = Objects(
        boxes=objects.boxes.flatten(0, 1)[:, None].to(device),
        categories=objects.categories.flatten()[:, None].to(device),
        present=objects.present.flatten()[:, None].to(device),
    )
    oracle.begin(pairs, torch.zeros(objects.present.numel(), dtype=torch.long, device=device))


def _answers_about(oracle: LearnedOracle, questions: Tensor, wanted: Tensor) -> Tensor:
    """Answer each game's question [games, words] about the objects that are `wanted` [games, objects].

    Return the answers' tokens [games, objects], with 0 for the objects that are not wanted.
    """
    objects_per_game = wanted.shape[1]
    pairs = wanted.flatten().nonzero()[:, 0]  # each is game * objects_per_game + object
    answers = torch.zeros_like(wanted, dtype=torch.long)
    for start in range(0, len(pairs), EVALUATION_BATCH):
        batch = pairs[start : start + EVALUATION_BATCH]
        with taped(oracle.oracle):  # a faster way to run the model's LSTM
            answers.view(-1)[batch] = answer(oracle, questions[batch // objects_per_game], batch)
    return answers
