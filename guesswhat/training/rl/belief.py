"""RL for an entry with `guesser: belief`. This is not from the paper."""

import torch
from torch import Tensor

from guesswhat.data.games.tensors import append_answers
from guesswhat.data.games.vocabulary import PAD
from guesswhat.models.guesser.belief import BeliefGuesser
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.rollout import LogProbs, Rollout
from guesswhat.training.rl.policy_gradient import Learner


class BeliefLearner(Learner):
    """QGen learns as in the paper. The Guesser is supervised with the target, in lost games too."""

    def guesser_loss(self, batch: Batch, rollout: Rollout, log_probs: LogProbs) -> Tensor:
        """After each turn the belief should favour the target, and each answer should be likely for it."""
        guesser, asked = self.engine.players.guesser, rollout.answers != PAD
        assert isinstance(guesser, BeliefGuesser)
        with self.engine.running():
            beliefs = guesser.beliefs(append_answers(rollout.questions, rollout.answers), batch.objects)
        games = torch.arange(len(beliefs), device=beliefs.device)
        target_log_probs = beliefs.log_softmax(2)[games, 1:, batch.targets]  # [games, turns]
        answer_log_probs = beliefs[games, -1, batch.targets]  # [games]
        return -((target_log_probs * asked).sum() + answer_log_probs.sum()) / asked.shape[1]
