"""One update of QGen and the Guesser: play, loss, step (the paper's section 4.2)."""

from typing import Any

import torch
from torch import Tensor, nn

from guesswhat.data.vocabulary import PAD
from guesswhat.selfplay.batch import Batch, Chooser, Played, Scores
from guesswhat.selfplay.choosers import Tempered
from guesswhat.selfplay.engine import Engine
from guesswhat.selfplay.players import Players
from guesswhat.settings import GameSettings, MethodSettings, RLSettings
from guesswhat.tempering import Dynamic, Parallel, Schedule, Single, policy_loss

MEASURES = ("train_success", "train_questions", "entropy", "loss")


def make_schedule(method: MethodSettings, words: int, tempering: bool, device: torch.device) -> Schedule:
    """Return the method's temperatures. Without `tempering` all are 1, as they are in the released code."""
    if method.schedule == "parallel":
        return Parallel([tau if tempering else 1.0 for tau in method.taus], device)
    if not tempering:
        return Single(1.0)
    if method.schedule == "single":
        return Single(method.tau)
    return Dynamic(words, (method.tau_min, method.tau_max), (method.tfidf_min, method.tfidf_max), device)


class Learner:
    def __init__(
        self, players: Players, method: MethodSettings, rules: GameSettings, settings: RLSettings, seed: int
    ) -> None:
        device = players.qgen.output.weight.device
        self.settings, self.frozen = settings, method.freeze
        self.schedule = make_schedule(method, players.qgen.sizes.words, settings.tempering, device)
        self.generator = torch.Generator(device).manual_seed(seed)
        self.chooser: Chooser = Tempered(self.schedule, self.generator, float(settings.guess == "sample"))
        games = settings.batch_size * self.schedule.plays
        self.engine = Engine(players, rules, games, fixed=settings.cuda_graph is True)
        self.parameters = [*players.qgen.parameters(), *players.guesser.parameters()]
        groups = [
            {"params": players.qgen.parameters(), "lr": settings.lr},
            {"params": players.guesser.parameters(), "lr": settings.guesser_lr},
        ]
        self.optimizer: torch.optim.Optimizer = (
            torch.optim.Adam(
                groups, fused=True, capturable=bool(settings.cuda_graph) and device.type == "cuda"
            )
            if settings.optimizer == "adam"
            else torch.optim.SGD(groups, fused=True)
        )
        # Won and played, for the baseline. Whole numbers: float32 stops counting at 17 million.
        self.record = torch.zeros(2, dtype=torch.long, device=device)

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next step depends on, but for the players' weights."""
        parts = {"optimizer": self.optimizer.state_dict(), "schedule": self.schedule.state_dict()}
        return parts | {"generator": self.generator.get_state(), "record": self.record}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        self.schedule.load_state_dict(state["schedule"])
        self.generator.set_state(state["generator"])
        self.record.copy_(state["record"])

    def losses(self, batch: Batch, played: Played, scores: Scores, baseline: Tensor) -> dict[str, Tensor]:
        rewards = played.won.float()
        return {
            "qgen": policy_loss(scores.words, rewards, baseline),
            "guesser": policy_loss(scores.guesses, rewards),
        }

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch of games, and return its MEASURES."""
        games, plays = len(batch.targets), self.schedule.plays
        batch = batch.take(torch.arange(games * plays, device=batch.targets.device) // plays)
        played, scores = self.engine.play_to_learn(batch, self.chooser)

        rewards = played.won.float()
        self.record[0] += played.won.sum()
        self.record[1] += len(rewards)
        losses = self.losses(batch, played, scores, self.record[0] / self.record[1])
        loss = torch.stack([own for player, own in losses.items() if player != self.frozen]).sum()

        self.optimizer.zero_grad()
        (loss / games if self.settings.reduction == "mean" else loss).backward()
        if self.settings.clamp is not None:
            nn.utils.clip_grad_value_(self.parameters, self.settings.clamp)
        self.optimizer.step()
        self.schedule.observe(played.words, played.words != PAD)
        return torch.stack(
            [
                100 * rewards.mean(),
                (played.answers != PAD).sum(1).float().mean(),
                scores.entropy,
                loss.detach() / games,
            ]
        )
