"""An example of a learner: self-critical sequence training (Rennie et al. 2017).

Its baseline is the return of a second, greedy play of the same game. To use it, add this to `methods`:

    self-critical: {schedule: single, tau: 1.0, learner: plugins.self_critical:SelfCritical}
"""

from guesswhat.extending import Batch, Learner


class SelfCritical(Learner):
    def learn(self, batch: Batch) -> None:
        greedy = self.play(batch, greedy=True)
        played = self.play(batch)
        advantages = played.returns - greedy.returns  # [dialogues, turns or 1]
        scores = self.score(played)  # its log_probs are [dialogues, turns, words]
        loss = -(advantages[:, :, None] * scores.log_probs).sum()
        self.update_both(self.with_penalties(loss, played, scores), played)
        self.log(greedy_success=100 * greedy.rollout.won.float().mean())
