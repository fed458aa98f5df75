"""The update with the additions that are not from the paper."""

import copy

import torch
from torch import Tensor

from guesswhat.data.games import append_answers
from guesswhat.data.vocabulary import PAD
from guesswhat.selfplay.batch import Batch, Played, Scores
from guesswhat.selfplay.engine import Engine
from guesswhat.selfplay.players import Players
from guesswhat.settings import GameSettings, MethodSettings, RLSettings
from guesswhat.tempering import temper
from guesswhat.training.policy_gradient import Learner


class _Replay:
    def __init__(self, played: Played) -> None:
        self.played = played

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        return self.played.words[games, turn, position]

    def guess(self, logits: Tensor) -> Tensor:
        return self.played.guesses


class PlusLearner(Learner):
    def __init__(
        self, players: Players, method: MethodSettings, rules: GameSettings, settings: RLSettings, seed: int
    ) -> None:
        super().__init__(players, method, rules, settings, seed)
        assert method.beyond
        self.beyond, self.guesser = method.beyond, players.guesser
        if self.beyond.kl:
            self.reference = Engine(copy.deepcopy(players), rules, self.engine.games)
        if self.beyond.importance:
            self.inner, self.chooser = self.chooser, self
            self.log_q = torch.zeros(self.engine.games, rules.max_questions, device=self.record.device)

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        if turn == position == 0:
            self.log_q.zero_()
        word = self.inner.word(logits, games, turn, position)
        q = temper(logits, self.schedule.tau(logits, games % self.schedule.plays))
        self.log_q[games, turn] += q.gather(1, word[:, None])[:, 0].log()
        return word

    def guess(self, logits: Tensor) -> Tensor:
        return self.inner.guess(logits)

    def losses(self, batch: Batch, played: Played, scores: Scores, baseline: Tensor) -> dict[str, Tensor]:
        beyond, losses = self.beyond, super().losses(batch, played, scores, baseline)
        asked, log_probs = played.answers != PAD, scores.words.sum(2)  # [games, turns]
        if beyond.belief or beyond.turn_reward:
            with torch.set_grad_enabled(beyond.belief):
                beliefs = self.guesser.beliefs(
                    append_answers(played.questions, played.answers), batch.objects
                )
            truth = beliefs.log_softmax(2)[torch.arange(len(beliefs)), :, batch.targets]  # [games, turns + 1]
        if beyond.belief:
            # Every turn's belief should find the target, and every answer should be likely for it.
            foreseen = beliefs[torch.arange(len(beliefs)), -1, batch.targets]
            losses["guesser"] = -((truth[:, 1:] * asked).sum() + foreseen.sum()) / asked.shape[1]

        rewards = played.won.float() - beyond.question_cost * asked.sum(1)
        if beyond.leave_one_out:
            plays = rewards.view(-1, self.schedule.plays)
            baseline = ((plays.sum(1, keepdim=True) - plays) / (self.schedule.plays - 1)).flatten()
        else:
            baseline = baseline - beyond.question_cost * asked.sum(1).float().mean()
        advantages = (rewards - baseline)[:, None].expand_as(log_probs)
        if beyond.turn_reward:
            gains, spoke = truth.detach().diff(dim=1), played.words[:, :, 0] != PAD
            advantages = advantages + beyond.turn_reward * (gains - gains.sum(0) / spoke.sum(0).clamp_min(1))
        if beyond.kl:
            with torch.no_grad():
                before = self.reference.play_to_learn(batch, _Replay(played))[1].words.sum(2)
                advantages = advantages - beyond.kl * (log_probs - before)
        if beyond.importance:
            advantages = advantages * (log_probs.detach() - self.log_q[: len(log_probs)]).exp().clamp_max(2)
        return losses | {"qgen": -(advantages * log_probs).sum()}
