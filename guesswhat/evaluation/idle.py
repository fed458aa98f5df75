"""Count the *idle* questions: those whose answer rules out none of the objects that were still possible."""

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
    """Return how many of the asked `questions` [games, turns, words] were idle.

    An object is ruled out once the Oracle, without noise, would have answered otherwise for it than for the
    target. So each question is put to the Oracle again, for every object that is still possible.
    """
    device = questions.device
    targets = targets.to(device)
    possible = objects.present.to(device).clone()  # [games, objects]
    objects_per_game = possible.shape[1]

    # To the Oracle, each pair of a game and an object is a game of its own, whose only object is the target.
    # The tensors go from [games, objects, ...] to [games * objects, 1, ...].
    pairs = Objects(
        boxes=objects.boxes.flatten(0, 1)[:, None].to(device),
        categories=objects.categories.flatten()[:, None].to(device),
        present=objects.present.flatten()[:, None].to(device),
    )
    oracle.begin(pairs, targets.new_zeros(possible.numel()))

    idle = 0
    for turn_questions in questions.unbind(1):  # [games, words]
        is_asked = turn_questions[:, 0] != PAD
        count_before = possible.sum(1)
        # Where only the target is left, any question is idle, so the Oracle need not be asked. The answers
        # of such a game all stay 0, which rules nothing out.
        is_undecided = is_asked & (count_before > 1)
        needs_answer = possible & is_undecided[:, None]  # [games, objects]
        pairs_to_ask = needs_answer.flatten().nonzero()[:, 0]  # each is game * objects_per_game + object
        answers = targets.new_zeros(possible.shape)  # [games, objects]
        for start in range(0, len(pairs_to_ask), EVALUATION_BATCH):
            batch = pairs_to_ask[start : start + EVALUATION_BATCH]
            game_of_pair = batch // objects_per_game
            with taped(oracle.oracle):  # a faster way to run the model's LSTM
                answers.view(-1)[batch] = answer(oracle, turn_questions[game_of_pair], batch)
        answers_for_target = answers.gather(1, targets[:, None])  # [games, 1]
        possible &= answers == answers_for_target
        ruled_out_nothing = possible.sum(1) == count_before
        idle += int((is_asked & ruled_out_nothing).sum())
    return idle
