"""Tempered Policy Gradient (Zhao & Tresp 2018, section 3), for any policy that gives logits.

Words are drawn at a temperature; the gradient is that of their untempered log-probability. That gradient is
biased, and above a temperature of 1 it can diverge: the policy's entropy climbs until it draws noise.
`importance_weight` and `tempered_log_probs` are two corrections, which are not from the paper.
"""

import torch
from torch import Tensor

__all__ = [
    "Dynamic",
    "Parallel",
    "Schedule",
    "Single",
    "importance_weight",
    "policy_loss",
    "temper",
    "tempered_log_probs",
]

# Dividing by this leaves all the mass on the largest logit, with no branch on a tensor's values.
_COLDEST = 1e-20
_COLUMNS = 64


def temper(logits: Tensor, tau: float | Tensor) -> Tensor:
    """Return p ** (1 / tau), renormalised over the last axis: the distribution that words are drawn from.

    `tau` is a number, or a tensor with a temperature for each row of `logits` or for each distribution.
    A temperature of 0 is greedy.
    """
    return _divided(logits, tau).softmax(-1)


def _divided(logits: Tensor, tau: float | Tensor) -> Tensor:
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if not isinstance(tau, Tensor | int | float):
        tau = as_numbers("tau", tau, logits)
    if isinstance(tau, Tensor):
        tau = _lined_up("tau", tau, "logits", logits.shape, logits.dim() - 1)
        return logits / tau.to(logits.dtype).clamp_min(_COLDEST)
    if not tau >= 0:
        raise ValueError(f"tau must be 0 or more, not {tau}")
    return logits if tau == 1 else logits / max(tau, _COLDEST)


def _lined_up(name: str, values: Tensor, other: str, shape: torch.Size, axes: int) -> Tensor:
    """Line `values` up with the first `axes` of `shape`. Broadcasting would line them up with the last."""
    own = [*values.shape, *[1] * len(shape)]
    if any(size not in (1, *shape[:axes][axis : axis + 1]) for axis, size in enumerate(own)):
        raise _misfit(name, values, other, shape, f"use {list(shape[:axes])}, or its first axes")
    return values.reshape(own[: len(shape)])


def _misfit(name: str, values: Tensor, other: str, shape: torch.Size, advice: str) -> ValueError:
    return ValueError(
        f"{name} of shape {list(values.shape)} cannot go with {other} of shape {list(shape)}; {advice}"
    )


def draw(logits: Tensor, tau: float | Tensor, generator: torch.Generator | None = None) -> Tensor:
    """Draw one index from each tempered distribution."""
    probs, count = temper(logits, tau), logits.shape[-1]
    if probs.is_cuda or count < _COLUMNS**2 // 4:
        return _pick(probs, generator)
    # A CPU is slow at a long running sum. So lay the words out in rows, and pick a column and then a row.
    even = count - count % _COLUMNS
    columns = probs[..., :even].unflatten(-1, (-1, _COLUMNS)).sum(-2)
    columns[..., : count - even] += probs[..., even:]
    words = _pick(columns, generator)[..., None] + torch.arange(0, count, _COLUMNS)
    is_word = words < count
    row = _pick(probs.gather(-1, words.clamp_max_(count - 1)).mul_(is_word), generator)
    return words.gather(-1, row[..., None])[..., 0]


def _pick(weights: Tensor, generator: torch.Generator | None) -> Tensor:
    """Inverse CDF: one random number a row, where torch.multinomial spends one for each word."""
    cdf = weights.cumsum_(-1)
    total = cdf[..., -1:]
    uniform = torch.rand(total.shape, generator=generator, device=cdf.device)
    # Logits that are not finite would give an index past the end; this way they show in the loss.
    return torch.searchsorted(cdf, (1 - uniform) * total).squeeze(-1).clamp_max_(cdf.shape[-1] - 1)


def policy_loss(log_probs: Tensor, rewards: object, baseline: object = 0.0) -> Tensor:
    """Return the loss whose descent is the paper's update, the sum of (r - b) * grad ln f(y).

    `log_probs` [games, ...] holds the untempered log-probability of each action, and 0 for padding.
    `rewards` has a value for each game, or for each action. So has `baseline`, unless it is one number.
    Both may be tensors, arrays or lists. They are constants: no gradient reaches a critic that made them.
    """
    if not isinstance(log_probs, Tensor) or not log_probs.is_floating_point():
        raise ValueError("log_probs must be one tensor of floats; join a list of them with torch.stack")

    def lined_up(name: str, values: Tensor) -> Tensor:
        if values.shape[:1] != log_probs.shape[:1]:
            raise _misfit(name, values, "log_probs", log_probs.shape, "the first axis of both is the games")
        return _lined_up(name, values, "log_probs", log_probs.shape, log_probs.dim())

    if not isinstance(baseline, float):
        baseline = as_numbers("baseline", baseline, log_probs)
        baseline = baseline.reshape(()) if baseline.numel() == 1 else lined_up("baseline", baseline)
    return -((lined_up("rewards", as_numbers("rewards", rewards, log_probs)) - baseline) * log_probs).sum()


def as_numbers(name: str, values: object, like: Tensor) -> Tensor:
    """Return a tensor, an array or a list as floats with no gradient, on the device of `like`."""
    dtype = torch.promote_types(like.dtype, torch.float32)
    if isinstance(values, Tensor):
        return values.detach().to(like.device, dtype)
    try:
        with torch.no_grad():
            plain = values.tolist() if hasattr(values, "tolist") else values
            return torch.tensor(plain, dtype=dtype, device=like.device)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a tensor, an array or a list of numbers ({error})") from error


def tempered_log_probs(logits: Tensor, actions: Tensor, tau: float | Tensor) -> Tensor:
    """Return log q(action), q being the tempered distribution. Its gradient has no bias."""
    return _of_actions(_divided(logits, tau), actions)


@torch.no_grad()
def importance_weight(logits: Tensor, actions: Tensor, tau: float | Tensor) -> Tensor:
    """Return p(action) / q(action), with no gradient. Multiply each action's log p by it."""
    return (tempered_log_probs(logits, actions, 1.0) - tempered_log_probs(logits, actions, tau)).exp()


def _of_actions(logits: Tensor, actions: Tensor) -> Tensor:
    if actions.shape != logits.shape[:-1]:
        raise _misfit("actions", actions, "logits", logits.shape, f"use {list(logits.shape[:-1])}")
    return logits.log_softmax(-1).gather(-1, actions[..., None])[..., 0]


_weight = importance_weight  # `sample` has a flag of that name


class Schedule:
    """A rule for the temperature of each word."""

    plays = 1
    """How often each game is played for one update."""

    progress = 0.0
    """How far training has got: 0 at its first step, and 1 at its last. The trainer sets it."""

    def tau(self, logits: Tensor, play: Tensor) -> float | Tensor:
        """Return the temperatures for `logits` [rows, words]; `play` [rows] counts from 0 to `plays` - 1."""
        raise NotImplementedError

    def sample(
        self,
        logits: Tensor,
        play: Tensor | None = None,
        generator: torch.Generator | None = None,
        *,
        importance_weight: bool = False,
        tempered_gradient: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """Draw an action from each row of `logits`, and return it with its untempered log-probability.

        Unless `play` says otherwise, the plays of one game are neighbouring rows. Either flag corrects the
        paper's gradient: the second value is then (p / q) log p, or log q.
        """
        if importance_weight and tempered_gradient:
            raise ValueError("importance_weight and tempered_gradient correct the same bias; use one of them")
        if play is None:
            play = torch.arange(len(logits), device=logits.device) % self.plays
        tau = self.tau(logits.detach(), _lined_up("play", play, "logits", logits.shape, 1).flatten())
        actions = draw(logits.detach(), tau, generator)
        if tempered_gradient:
            return actions, tempered_log_probs(logits, actions, tau)
        log_probs = _of_actions(logits, actions)
        return actions, log_probs * _weight(logits, actions, tau) if importance_weight else log_probs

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
        return self.taus.to(logits.device)[play]


class Dynamic(Schedule):
    """Dynamic-TPG: the more often the likeliest next word has been said, the higher the temperature.

    Language models pad their logits. An action from `words` on is never counted, so it stays at a count of 0.
    """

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
        taus, padding = self.taus, logits.shape[-1] - len(self.taus)
        if padding > 0:
            taus = torch.cat([taus, self.heuristic(taus.new_zeros(padding))])
        return taus[logits.argmax(-1)]

    def observe(self, words: Tensor, drawn: Tensor | None = None) -> None:
        if drawn is not None and drawn.shape != words.shape:
            raise _misfit("drawn", drawn, "words", words.shape, "use the same shape")
        counted = (words >= 0) & (words < len(self.counts))
        counted = counted if drawn is None else counted & drawn.bool()
        self.counts.index_add_(0, (words * counted).flatten(), counted.flatten().long())
        self.dialogues += len(words)
        self.taus.copy_(self.heuristic(self.tfidf()))

    def state_dict(self) -> dict[str, Tensor]:
        return {"counts": self.counts.clone(), "dialogues": self.dialogues.clone()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.counts.copy_(state["counts"])
        self.dialogues.copy_(state["dialogues"])
        self.taus.copy_(self.heuristic(self.tfidf()))
