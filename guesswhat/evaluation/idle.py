"""Count the questions that rule out nothing."""

import torch
from torch import Tensor

from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import PAD
from guesswhat.game.engine import EVALUATION_BATCH
from guesswhat.game.players import LearnedOracle
from guesswhat.game.rollout import answer
from guesswhat.models.tape_reader import taped


def count_idle(oracle: LearnedOracle, questions: Tensor, objects: Objects, targets: Tensor) -> int:
    """An object is ruled out once the Oracle would have answered otherwise for it than for the target.

    `questions` [games, turns, words] are those that were asked. Noise plays no part.
    """
    left, width, idle = objects.present.clone(), objects.present.shape[1], 0
    each_alone = Objects(*(column.flatten(0, 1)[:, None] for column in objects))
    oracle.begin(each_alone, targets.new_zeros(left.numel()))
    for turn in questions.unbind(1):
        is_asked, before = turn[:, 0] != PAD, left.sum(1)
        answers = targets.new_zeros(left.shape)
        pairs = (left & (is_asked & (before > 1))[:, None]).flatten().nonzero()[:, 0]
        for part in pairs.split(EVALUATION_BATCH) if len(pairs) else ():
            with torch.no_grad(), taped(oracle.oracle):
                answers.view(-1)[part] = answer(oracle, turn[part // width], part)
        left &= answers == answers.gather(1, targets[:, None])
        idle += int((is_asked & (left.sum(1) == before)).sum())
    return idle
