"""What an entry's `beyond` changes in RL. None of it is from the paper."""

from dataclasses import replace

import torch
from torch import Tensor

from guesswhat.data.games import append_answers
from guesswhat.data.vocabulary import PAD
from guesswhat.models.belief import BeliefGuesser
from guesswhat.selfplay.batch import Batch, Played, Scores
from guesswhat.selfplay.players import Players
from guesswhat.settings import Beyond, GameSettings, MethodSettings, RLSettings
from guesswhat.training.policy_gradient import Learner


class BeliefLearner(Learner):
    """QGen learns as in the paper. The Guesser is taught, from lost games as from won ones."""

    def losses(self, batch: Batch, played: Played, scores: Scores, baseline: Tensor) -> dict[str, Tensor]:
        guesser, asked = self.engine.players.guesser, played.answers != PAD
        assert isinstance(guesser, BeliefGuesser)
        beliefs = guesser.beliefs(
            append_answers(played.questions, played.answers), batch.objects, self.engine.fixed
        )
        games = torch.arange(len(beliefs), device=beliefs.device)
        # Every turn's belief should find the target, and every answer should be likely for it.
        found, foreseen = beliefs.log_softmax(2)[games, 1:, batch.targets], beliefs[games, -1, batch.targets]
        taught = -((found * asked).sum() + foreseen.sum()) / asked.shape[1]
        return super().losses(batch, played, scores, baseline) | {"guesser": taught}


def new_learner(
    players: Players, method: MethodSettings, rules: GameSettings, settings: RLSettings, seed: int
) -> Learner:
    """Rules of play go into the models' settings, and so hold wherever the saved models play."""
    beyond = method.beyond or Beyond()
    if beyond.no_repeats:
        players.qgen.settings = replace(players.qgen.settings, no_repeats=True)
    if beyond.stop_at:
        players.guesser.settings = replace(players.guesser.settings, stop_at=beyond.stop_at)
    return (BeliefLearner if beyond.belief else Learner)(players, method, rules, settings, seed)
