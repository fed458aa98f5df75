"""Proximal Policy Optimization (PPO; Schulman et al. 2017), which an entry selects with `learner: ppo`.

REINFORCE takes one step on each batch of dialogues. PPO takes several, and keeps them small by clipping each
word's *ratio*: its probability now, over its probability under the weights that played. A *critic* learns to
predict the return from QGen's state before each turn, and that prediction is the baseline.

The words are drawn at the temperatures of the entry's schedule. As in the paper's methods, the probabilities
are untempered unless the entry has `tempered_gradient`.

All that this file imports from the library is also offered by `guesswhat.extending`, so a copy in plugins/
can start your own learner. Such a copy gets none of PPO's defaults: give its arguments in the entry, and have
it create the critic unconditionally, because `baseline: critic` is accepted only with `learner: ppo`.
"""

import torch
from torch import Tensor, nn

from guesswhat.game.batch import Batch
from guesswhat.training.losses import Played
from guesswhat.training.policy_gradient import Learner, LearnerContext

CRITIC_WIDTH = 128


class PPO(Learner):
    """Makes `passes` clipped updates of QGen on each batch. The Guesser learns as it does in the paper."""

    def __init__(self, context: LearnerContext, passes: int, clip: float, critic_lr: float) -> None:
        super().__init__(context)
        self.passes = passes
        self.clip = clip
        self.critic = None
        if self.method.baseline == "critic":
            state_size = self.players.qgen.settings.hidden_size
            self.critic = Critic(state_size, self.rules.max_questions).to(self.device)
            self.critic_optimizer = torch.optim.Adam(self.critic.parameters(), lr=critic_lr, fused=True)

    def learn(self, batch: Batch) -> None:
        played = self.play(batch)
        if self.critic:
            advantages = played.returns - self.critic(played).detach()  # [dialogues, turns]
            self.train_critic(self.critic, played)
        else:
            advantages = self.advantages(played)

        for done in range(self.passes):
            scores = self.score(played)
            log_ratios = scores.log_probs - played.log_probs  # [dialogues, turns, words]; 0 in the first pass
            loss = self.clipped_loss(log_ratios.exp(), advantages[:, :, None], played.is_word)
            loss = self.with_penalties(loss, played, scores)
            if done == 0:
                self.update_both(loss, played)
            else:
                self.update(loss)
        self.log_drift(log_ratios.detach(), played.is_word)

    def clipped_loss(self, ratios: Tensor, advantages: Tensor, is_word: Tensor) -> Tensor:
        """Return PPO's loss as a sum over the words, like the paper's. At ratios of 1, their gradients agree.

        The minimum takes away the reward for moving a ratio further than `clip` from 1.
        """
        clipped_ratios = ratios.clamp(1 - self.clip, 1 + self.clip)
        objective = torch.minimum(ratios * advantages, clipped_ratios * advantages)
        return -(objective * is_word).sum()

    def train_critic(self, critic: "Critic", played: Played) -> None:
        """Fit the critic to the batch's returns, and log its mean squared error before it has seen them."""
        for done in range(self.passes):
            value_loss = masked_mean((critic(played) - played.returns) ** 2, played.is_turn)
            if done == 0:
                self.log(value_loss=value_loss)
            self.critic_optimizer.zero_grad()
            value_loss.backward()
            self.critic_optimizer.step()

    def log_drift(self, log_ratios: Tensor, is_word: Tensor) -> None:
        """Log how far QGen had moved from the policy that played, when the last pass began."""
        ratios = log_ratios.exp()
        is_clipped = (ratios - 1).abs() > self.clip
        # The mean of r - 1 - log r estimates KL(old || new). That is exact only for words drawn from the old
        # policy itself, which tempered words are not.
        divergences = ratios - 1 - log_ratios
        self.log(clip_fraction=masked_mean(is_clipped, is_word), kl=masked_mean(divergences, is_word))


class Critic(nn.Module):
    """Predicts the return before each turn, from QGen's state, the turn's number and the count of objects.

    QGen does not know how many objects there are. The critic may, since that does not depend on any action.
    """

    def __init__(self, state_size: int, turns: int) -> None:
        super().__init__()
        self.from_state = nn.Linear(state_size + 1, CRITIC_WIDTH)
        self.from_turn = nn.Parameter(torch.zeros(turns, CRITIC_WIDTH))
        self.output = nn.Linear(CRITIC_WIDTH, 1)

    def forward(self, played: Played) -> Tensor:
        """Return the predicted returns, as [dialogues, turns]."""
        dialogues, turns, _ = played.states.shape
        log_objects = played.batch.objects.present.sum(1).log()  # [dialogues]
        inputs = torch.cat([played.states, log_objects[:, None, None].expand(dialogues, turns, 1)], 2)
        hidden = (self.from_state(inputs) + self.from_turn).tanh()
        return self.output(hidden)[:, :, 0]


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum()
