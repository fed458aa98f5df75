"""Tempered Policy Gradient (Zhao & Tresp 2018, section 3), for any policy that gives logits.

Words are drawn at a temperature; the gradient is that of their untempered log-probability.
"""

import torch
from torch import Tensor

__all__ = ["Dynamic", "Parallel", "Schedule", "Single", "policy_loss", "temper"]

# Dividing by this leaves all the mass on the largest logit, with no branch on a tensor's values.
_COLDEST = 1e-20


def temper(logits: Tensor, tau: float | Tensor) -> Tensor:
    """Return p ** (1 / tau), renormalised over the last axis: the distribution that words are drawn from.

    `tau` is a number, or a tensor with one temperature for each distribution, shaped like `logits` without
    its last axis or with that axis as 1. A temperature of 0 is greedy.
    """
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if isinstance(tau, Tensor):
        tau = tau.to(logits.dtype).clamp_min(_COLDEST)
        return (logits / (tau if tau.dim() == logits.dim() else tau.unsqueeze(-1))).softmax(-1)
    if not tau >= 0:
        raise ValueError(f"tau must be 0 or more, not {tau}")
    return (logits / max(tau, _COLDEST)).softmax(-1)


def draw(logits: Tensor, tau: float | Tensor, generator: torch.Generator | None = None) -> Tensor:
    """Draw one index from each tempered distribution."""
    # Inverse CDF: one random number a row, where torch.multinomial spends one for each word.
    cdf = temper(logits, tau).cumsum_(-1)
    total = cdf[..., -1:]
    uniform = torch.rand(total.shape, generator=generator, device=cdf.device)
    # Logits that are not finite would give an index past the end; this way they show in the loss.
    return torch.searchsorted(cdf, (1 - uniform) * total).squeeze(-1).clamp_max_(cdf.shape[-1] - 1)


def policy_loss(log_probs: Tensor, rewards: Tensor, baseline: float | Tensor = 0.0) -> Tensor:
    """Return the loss whose descent is the paper's update, the sum of (r - b) * grad ln f(y).

    `log_probs` [games, ...] holds the untempered log-probability of each action, and 0 for padding.
    """
    return -((rewards - baseline) * log_probs.reshape(len(rewards), -1).sum(1)).sum()


class Schedule:
    """A rule for the temperature of each word."""

    plays = 1
    """How often each game is played for one update."""

    def tau(self, logits: Tensor, play: Tensor) -> float | Tensor:
        """Return the temperatures for `logits` [rows, words]; `play` [rows] counts from 0 to `plays` - 1."""
        raise NotImplementedError

    def sample(
        self, logits: Tensor, play: Tensor | None = None, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Draw an action from each row of `logits`, and return it with its untempered log-probability.

        Unless `play` says otherwise, the plays of one game are neighbouring rows.
        """
        if play is None:
            play = torch.arange(len(logits), device=logits.device) % self.plays
        actions = draw(logits.detach(), self.tau(logits.detach(), play), generator)
        return actions, logits.log_softmax(-1).gather(-1, actions[..., None])[..., 0]

    def observe(self, words: Tensor, drawn: Tensor | None = None) -> None:
        """Take note of a batch of training dialogues [dialogues, ...]; `drawn` is false on padding."""

    def state_dict(self) -> dict[str, Tensor]:
        """Return what has been observed, for a checkpoint."""
        return {}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Go on from a checkpoint."""


class Single(Schedule):
    """Single-TPG: one global temperature. At 1 it is REINFORCE."""

    def __init__(self, tau: float) -> None:
        self.global_tau = tau

    def tau(self, logits: Tensor, play: Tensor) -> float:
        return self.global_tau


class Parallel(Schedule):
    """Parallel-TPG: each game is played once at each temperature, and the gradients add up."""

    def __init__(self, taus: list[float], device: torch.device | None = None) -> None:
        self.taus = torch.tensor(taus, device=device)
        self.plays = len(taus)

    def tau(self, logits: Tensor, play: Tensor) -> Tensor:
        return self.taus.to(logits.device)[play].view(-1, *[1] * (logits.dim() - 1))[..., 0]


class Dynamic(Schedule):
    """Dynamic-TPG: the more often the likeliest next word has been said, the higher the temperature."""

    def __init__(
        self,
        words: int,
        tau_range: tuple[float, float] = (0.5, 1.5),
        tfidf_range: tuple[float, float] = (0.0, 8.0),
        device: torch.device | None = None,
    ) -> None:
        self.tau_range, self.tfidf_range = tau_range, tfidf_range
        self.counts = torch.zeros(words, dtype=torch.long, device=device)
        self.dialogues = torch.zeros((), dtype=torch.long, device=device)
        self.taus = self.heuristic(self.tfidf())

    def tfidf(self) -> Tensor:
        """Return each word's count over the generated dialogues, divided by their number."""
        return self.counts / self.dialogues.clamp_min(1)

    def heuristic(self, tfidf: Tensor) -> Tensor:
        """The paper's h: a straight line from (tfidf_min, tau_min) to (tfidf_max, tau_max), flat outside."""
        (tau_min, tau_max), (tfidf_min, tfidf_max) = self.tau_range, self.tfidf_range
        tau = tau_min + (tau_max - tau_min) * (tfidf - tfidf_min) / (tfidf_max - tfidf_min)
        return tau.clamp(tau_min, tau_max)

    def tau(self, logits: Tensor, play: Tensor) -> Tensor:
        return self.taus[logits.argmax(-1)]

    def observe(self, words: Tensor, drawn: Tensor | None = None) -> None:
        each = torch.ones_like(words) if drawn is None else drawn.long()
        self.counts.index_add_(0, words.flatten(), each.flatten())
        self.dialogues += len(words)
        self.taus.copy_(self.heuristic(self.tfidf()))

    def state_dict(self) -> dict[str, Tensor]:
        return {"counts": self.counts.clone(), "dialogues": self.dialogues.clone()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.counts.copy_(state["counts"])
        self.dialogues.copy_(state["dialogues"])
        self.taus.copy_(self.heuristic(self.tfidf()))
