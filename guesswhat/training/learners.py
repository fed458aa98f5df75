"""Build the learner that an entry of `methods` asks for: the paper's, PPO, or a user's own class."""

from guesswhat.config.plugins import build
from guesswhat.config.settings import GameSettings, MethodSettings, RLSettings
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.players import Players
from guesswhat.training.policy_gradient import Learner, LearnerContext
from guesswhat.training.ppo import PPO


def new_learner(
    players: Players,
    method: MethodSettings,
    rules: GameSettings,
    settings: RLSettings,
    seed: int,
    vocabulary: Vocabulary | None = None,
) -> Learner:
    """Return the method's learner. `LearnerContext` explains the arguments."""
    context = LearnerContext(players, method, rules, settings, seed, vocabulary)
    if method.learner is None:
        return Learner(context)
    if method.learner == "ppo":
        ppo = method.ppo
        return PPO(context, passes=ppo.passes, clip=ppo.clip, critic_lr=ppo.critic_lr)
    learner: Learner = build(method.learner, method.arguments_for(method.learner), context)
    return learner
