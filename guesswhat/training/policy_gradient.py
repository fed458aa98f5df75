"""One update of QGen and the Guesser (the paper's section 4.2): rollout, advantage, loss, step."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from guesswhat.config.plugins import build
from guesswhat.config.settings import (
    DynamicSettings,
    GameSettings,
    MethodSettings,
    ParallelSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.data.tensors import append_answers
from guesswhat.data.vocabulary import PAD, Vocabulary
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.game.rewards import Reward
from guesswhat.game.rollout import Rollout, Sampler, Tempered
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.tempering import Dynamic, Parallel, Schedule, Single, policy_loss
from guesswhat.training.losses import Objective, belief_loss, group_relative, leave_one_out

MEASURES = ("train_success", "train_questions", "entropy", "loss", "train_reward")


def make_schedule(method: MethodSettings, words: int, tempering: bool, device: torch.device) -> Schedule:
    """Return the method's temperatures. Without `tempering` all are 1, as they are in the released code."""
    schedule: Schedule
    if isinstance(method, SingleSettings):
        schedule = Single(method.tau)
    elif isinstance(method, ParallelSettings):
        schedule = Parallel(method.taus, device)
    elif isinstance(method, DynamicSettings):
        schedule = Dynamic(
            words, (method.tau_min, method.tau_max), (method.tfidf_min, method.tfidf_max), device
        )
    else:
        schedule = build(method.schedule, method.arguments | {"words": words, "device": device})
    return schedule if tempering else Parallel([1.0] * schedule.plays, device)


class Learner:
    """REINFORCE and the three tempered methods. They differ only in their schedule of temperatures."""

    def __init__(
        self,
        players: Players,
        method: MethodSettings,
        rules: GameSettings,
        settings: RLSettings,
        seed: int,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        device = players.qgen.output.weight.device
        self.method, self.settings, self.reward = method, settings, Reward(method, vocabulary)
        if method.oracle_noise is not None:
            rules = replace(rules, oracle_noise=method.oracle_noise)
        self.schedule = make_schedule(method, players.qgen.sizes.words, settings.tempering, device)
        self.generator = torch.Generator(device).manual_seed(seed)
        guess_tau = 1.0 if settings.guess == "sample" else 0.0
        self.plays = self.schedule.plays * method.plays  # of each game, for one update
        # For the paper's methods this is `policy_loss` of tempering.py.
        self.qgen_loss = Objective(method, players, self.schedule)
        games, words = settings.batch_size * self.plays, players.qgen.directions * rules.max_words
        shape = games, rules.max_questions, words
        self.taus = torch.ones(shape, device=device) if self.qgen_loss.needs_logits else None
        self.sampler: Sampler = Tempered(
            self.schedule, self.generator, guess_tau, self.taus, is_plugin="schedule" in method.plugins
        )
        # An Engine of game/rollout.py, with a faster decoder and Oracle where they can serve.
        self.engine = new_engine(players, rules, games, rl=settings)
        self.parameters = [*players.qgen.parameters(), *players.guesser.parameters()]
        self.optimizer = _new_optimizer(players, settings)
        # For the baseline: the sums of the returns, and then the games. float32 stops counting at 17 million.
        columns = rules.max_questions if method.has_reward else 1
        self.record = torch.zeros(columns + 1, dtype=torch.double, device=device)

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch of games, and return its MEASURES."""
        # 1. Rollout. Parallel-TPG plays each game once at each of its temperatures.
        games, plays = len(batch.targets), self.plays
        batch = batch.take(torch.arange(games * plays, device=batch.targets.device) // plays)
        rollout, log_probs = self.engine.rollout(batch, self.sampler, self.qgen_loss.needs_logits)

        # 2. Advantage: the return, in the paper 1 for a win, less the baseline, which is its mean so far.
        returns = self.reward.returns(self.engine, batch, rollout)  # [games, turns or 1]
        earlier = self.record.clone()
        self.record[:-1] += returns.sum(0)
        self.record[-1] += len(returns)
        if self.method.baseline == "running":
            record = (earlier if self.settings.lagged_baseline else self.record).float()
            advantages = returns - record[:-1] / record[-1].clamp_min(1)
        else:  # not from the paper: the plays of one game are each other's baseline
            compare = group_relative if self.method.baseline == "group" else leave_one_out
            advantages = compare(returns.view(games, plays, -1)).flatten(0, 1)

        # 3. Loss: minus the sum of advantage * log-probability.
        losses = {
            "qgen": self.qgen_loss(batch, rollout, log_probs, returns, advantages, self.taus),
            "guesser": self.guesser_loss(batch, rollout, log_probs.guesses),
        }
        loss = torch.stack([own for player, own in losses.items() if player != self.method.freeze]).sum()

        # 4. Update. Under Parallel-TPG, the authors' code gives the Guesser a second step on the same games.
        self.update(loss, games)
        for _ in range(self.method.guesser_steps - 1 if self.method.freeze != "guesser" else 0):
            self.update(self.guesser_loss(batch, rollout), games)

        # 5. Dynamic-TPG counts the words that were said, for the next step's temperatures.
        said = rollout.words[:, :, : self.engine.rules.max_words].clone()  # a plug-in may change it
        self.schedule.observe(said, said != PAD)

        questions = (rollout.answers != PAD).sum(1).float().mean()
        entropy = log_probs.entropies.sum() / (rollout.words != PAD).sum()
        success, reward = 100 * rollout.won.float().mean(), returns[:, 0].mean()
        return torch.stack([success, questions, entropy, loss / games, reward]).detach()

    def update(self, loss: Tensor, games: int) -> None:
        self.optimizer.zero_grad()
        (loss / games if self.settings.reduction == "mean" else loss).backward()
        clamped = self.parameters if self.settings.clamp_guesser else self.engine.players.qgen.parameters()
        if self.settings.clamp is not None and (clamped := [w for w in clamped if w.grad is not None]):
            nn.utils.clip_grad_value_(clamped, self.settings.clamp)
        self.optimizer.step()

    def guesser_loss(self, batch: Batch, rollout: Rollout, log_probs: Tensor | None = None) -> Tensor:
        """The Guesser has no baseline, so it learns from the games that it won.

        `log_probs` are those of its guesses. Without them, it reads the dialogues again.
        """
        guesser = self.engine.players.guesser
        with self.engine.running():
            if self.method.guesser and isinstance(guesser, BeliefGuesser):  # not from the paper
                return belief_loss(guesser, batch, rollout)
            if log_probs is None:
                logits = guesser(append_answers(rollout.questions, rollout.answers), batch.objects)
                log_probs = logits.log_softmax(1).gather(1, rollout.guesses[:, None])[:, 0]
        return policy_loss(log_probs, rollout.won.float())

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next step depends on, but for the players' weights."""
        parts = {"optimizer": self.optimizer.state_dict(), "schedule": self.schedule.state_dict()}
        return parts | {"generator": self.generator.get_state(), "record": self.record}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        self.schedule.load_state_dict(state["schedule"])
        self.generator.set_state(state["generator"])
        self.record.copy_(state["record"])


def _new_optimizer(players: Players, settings: RLSettings) -> torch.optim.Optimizer:
    groups = [
        {"params": players.qgen.parameters(), "lr": settings.lr},
        {"params": players.guesser.parameters(), "lr": settings.guesser_lr},
    ]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, fused=True)
    capturable = bool(settings.cuda_graph) and players.qgen.output.weight.is_cuda
    return torch.optim.Adam(groups, fused=True, capturable=capturable)
