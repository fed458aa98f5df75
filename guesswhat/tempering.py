"""Tempered Policy Gradient (TPG; Zhao & Tresp 2018, section 3), for any policy that gives logits.

TPG is REINFORCE with the actions drawn at a temperature tau. They come from q, which is p ** (1 / tau)
renormalised, instead of from the policy's own distribution p. The gradient is still that of the untempered
log p. In this project an action is a word, and a *game* is one episode.

    temper, draw     the distribution q, and a sample from it
    policy_loss      the paper's update
    Schedule         a rule that gives each action its temperature. `Single`, `Parallel` and `Dynamic` are
                     the paper's three

The paper's gradient is biased, and over a long training it can diverge. Under `Single` and `Parallel`, the
policy's entropy can climb until it draws noise. Under `Dynamic`, the policy's reward can suddenly fall, and
it then collapses onto poor actions. Passing `tempered_gradient=True` to a schedule's `sample` removes the
bias. `importance_weight` is another correction. Neither is from the paper.

This module depends on torch alone, so that it can be used outside this project.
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

# Stands in for a temperature of 0. Dividing by it leaves all the mass on the largest logit. Greedy decoding
# thus needs no `if` on a tensor's values, which would force a synchronisation with the GPU.
_MIN_TAU = 1e-20
# On a CPU, `draw` lays a vocabulary of at least this size out in a grid with this many columns.
_MIN_WORDS_FOR_GRID = 1024
_GRID_COLUMNS = 64


def temper(logits: Tensor, tau: float | Tensor) -> Tensor:
    """Return p ** (1 / tau), renormalised over the last axis: the distribution that words are drawn from.

    `tau` is a number, or a tensor that matches the first axes of `logits`. For logits [games, steps, words],
    it may be [games] or [games, steps]. A temperature of 0 is greedy.
    """
    return _tempered_logits(logits, tau).softmax(-1)


def draw(logits: Tensor, tau: float | Tensor, generator: torch.Generator | None = None) -> Tensor:
    """Draw one index from each tempered distribution: from `logits` [..., words] to indices [...]."""
    probs = temper(logits, tau)
    if probs.is_cuda or probs.shape[-1] < _MIN_WORDS_FOR_GRID:
        return _draw_by_cdf(probs, generator)
    return _draw_from_grid(probs, generator)


def policy_loss(log_probs: Tensor, rewards: object, baseline: object = 0.0) -> Tensor:
    """Return minus the sum of (reward - baseline) * log p. Descending this loss is the paper's update.

    `log_probs` [games, ...] holds the untempered log-probability of each action, and 0 for padding.
    `rewards` has a value for each game, or for each action. `baseline` is the same, or a single number.
    Both may be tensors, arrays or lists. They are detached, so a learned baseline gets no gradient from here.
    """
    if not isinstance(log_probs, Tensor) or not log_probs.is_floating_point():
        raise ValueError("log_probs must be one tensor of floats; join a list of them with torch.stack")

    def align(name: str, values: Tensor) -> Tensor:
        """Reshape values for each game or action, so that they broadcast against `log_probs`."""
        if values.shape[:1] != log_probs.shape[:1]:
            advice = "the first axis of both is the games"
            raise _shape_error(name, values, "log_probs", log_probs, advice)
        return _align_first_axes(name, values, "log_probs", log_probs, axes=log_probs.dim())

    if not isinstance(baseline, float):
        baseline = as_numbers("baseline", baseline, log_probs)
        baseline = baseline.reshape(()) if baseline.numel() == 1 else align("baseline", baseline)
    advantages = align("rewards", as_numbers("rewards", rewards, log_probs)) - baseline
    return -(advantages * log_probs).sum()


def tempered_log_probs(logits: Tensor, actions: Tensor, tau: float | Tensor) -> Tensor:
    """Return log q(action), q being the tempered distribution.

    The actions were drawn from q, so using this for log p gives the unbiased gradient of the tempered policy.
    """
    return _log_probs(_tempered_logits(logits, tau), actions)


@torch.no_grad()
def importance_weight(logits: Tensor, actions: Tensor, tau: float | Tensor) -> Tensor:
    """Return p(action) / q(action), with no gradient.

    Multiplying an action's log p by this weight corrects for its having been drawn from q rather than p.
    """
    log_p = tempered_log_probs(logits, actions, 1.0)
    log_q = tempered_log_probs(logits, actions, tau)
    return (log_p - log_q).exp()


class Schedule:
    """The base class of rules that give each word its temperature.

    A subclass must define `tau`. One that adapts during training also overrides `observe`, and `state_dict`
    and `load_state_dict` so that a run can resume.
    """

    plays = 1
    """How often each game is played for one update."""

    progress = 0.0
    """How far training has got: 0 at its first step, and 1 at its last. The trainer sets it."""

    def tau(self, logits: Tensor, play: Tensor) -> float | Tensor:
        """Return one temperature, or one for each row of `logits` [rows, words].

        `play` [rows] tells which play of its game each row belongs to, from 0 to `plays` - 1.
        """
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

        This is the entry point for a training loop of your own. `play` is as in `tau`; by default, the plays
        of one game are taken to be adjacent rows.

        Either flag corrects the bias of the paper's gradient, by changing the second result from log p:
        `importance_weight` makes it (p / q) log p, and `tempered_gradient` makes it log q.
        """
        if importance_weight and tempered_gradient:
            raise ValueError("importance_weight and tempered_gradient correct the same bias; use one of them")
        if play is None:
            play = torch.arange(len(logits), device=logits.device) % self.plays
        play = _align_first_axes("play", play, "logits", logits, axes=1).flatten()
        tau = self.tau(logits.detach(), play)
        actions = draw(logits.detach(), tau, generator)
        if tempered_gradient:
            return actions, tempered_log_probs(logits, actions, tau)
        if importance_weight:
            return actions, _weighted_log_probs(logits, actions, tau)
        return actions, _log_probs(logits, actions)

    def observe(self, words: Tensor, drawn: Tensor | None = None) -> None:
        """Learn from the `words` [dialogues, ...] of a training batch. `drawn` is false on padding."""

    def state_dict(self) -> dict[str, Tensor]:
        """Return what has been observed, for a checkpoint."""
        return {}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Restore what `state_dict` returned."""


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

    `words` is the size of the vocabulary. The logits may have more columns, since language models often pad
    their output layer. Such an extra action is never counted, so it is treated as a word that was never said.
    """

    def __init__(
        self,
        words: int,
        tau_range: tuple[float, float] = (0.5, 1.5),
        tfidf_range: tuple[float, float] = (0.0, 8.0),
        device: torch.device | None = None,
    ) -> None:
        self.tau_range = tau_range
        self.tfidf_range = tfidf_range
        # These three tensors are only ever changed in place, so that a CUDA graph can replay a step.
        self.counts = torch.zeros(words, dtype=torch.long, device=device)
        self.dialogues = torch.zeros((), dtype=torch.long, device=device)
        # `taus[w]` is the temperature to draw at whenever w is the likeliest next word.
        self.taus = self.heuristic(self.tfidf())

    def tfidf(self) -> Tensor:
        """Return what the paper calls tf-idf: how often each word was said, per dialogue so far."""
        return self.counts / self.dialogues.clamp_min(1)

    def heuristic(self, tfidf: Tensor) -> Tensor:
        """Return the temperature for each tf-idf. The paper calls this function h.

        It rises linearly from tau_min at tfidf_min to tau_max at tfidf_max, and is constant beyond those.
        """
        tau_min, tau_max = self.tau_range
        tfidf_min, tfidf_max = self.tfidf_range
        tau = tau_min + (tau_max - tau_min) * (tfidf - tfidf_min) / (tfidf_max - tfidf_min)
        return tau.clamp(tau_min, tau_max)

    def tau(self, logits: Tensor, play: Tensor) -> Tensor:
        taus = self.taus
        padding = logits.shape[-1] - len(taus)
        if padding > 0:
            taus = torch.cat([taus, self.heuristic(taus.new_zeros(padding))])
        return taus[logits.argmax(-1)]

    def observe(self, words: Tensor, drawn: Tensor | None = None) -> None:
        """Count the words of these dialogues, and update the temperatures."""
        is_counted = (words >= 0) & (words < len(self.counts))
        if drawn is not None:
            if drawn.shape != words.shape:
                raise _shape_error("drawn", drawn, "words", words, "use the same shape")
            is_counted = is_counted & drawn.bool()
        # Boolean indexing would force a synchronisation with the GPU. So every entry is kept, and one that is
        # not to be counted adds 0 to the count of word 0.
        word_indices = (words * is_counted).flatten()
        increments = is_counted.flatten().long()
        self.counts.index_add_(0, word_indices, increments)
        self.dialogues += len(words)
        self.taus.copy_(self.heuristic(self.tfidf()))

    def state_dict(self) -> dict[str, Tensor]:
        return {"counts": self.counts.clone(), "dialogues": self.dialogues.clone()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.counts.copy_(state["counts"])
        self.dialogues.copy_(state["dialogues"])
        self.taus.copy_(self.heuristic(self.tfidf()))


def as_numbers(name: str, values: object, like: Tensor) -> Tensor:
    """Return a tensor, an array or a list as floats with no gradient, on the device of `like`.

    `name` is what an error calls the values.
    """
    dtype = torch.promote_types(like.dtype, torch.float32)
    if isinstance(values, Tensor):
        return values.detach().to(like.device, dtype)
    try:
        with torch.no_grad():
            plain = values.tolist() if hasattr(values, "tolist") else values
            return torch.tensor(plain, dtype=dtype, device=like.device)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a tensor, an array or a list of numbers ({error})") from error


def _tempered_logits(logits: Tensor, tau: float | Tensor) -> Tensor:
    """Return logits / tau, in float32 or wider."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if not isinstance(tau, Tensor | int | float):
        tau = as_numbers("tau", tau, logits)
    if isinstance(tau, Tensor):
        tau = _align_first_axes("tau", tau, "logits", logits, axes=logits.dim() - 1)
        return logits / tau.to(logits.dtype).clamp_min(_MIN_TAU)
    if not tau >= 0:  # unlike `tau < 0`, this refuses NaN too
        raise ValueError(f"tau must be 0 or more, not {tau}")
    if tau == 1:
        return logits
    return logits / max(tau, _MIN_TAU)


def _log_probs(logits: Tensor, actions: Tensor) -> Tensor:
    """Return the log-probability [...] of each action under its `logits` [..., words]."""
    if actions.shape != logits.shape[:-1]:
        raise _shape_error("actions", actions, "logits", logits, f"use {list(logits.shape[:-1])}")
    return logits.log_softmax(-1).gather(-1, actions[..., None])[..., 0]


def _weighted_log_probs(logits: Tensor, actions: Tensor, tau: float | Tensor) -> Tensor:
    """Return (p / q) log p of each action.

    `Schedule.sample` cannot compute this itself, because its flag `importance_weight` shadows the function.
    """
    return _log_probs(logits, actions) * importance_weight(logits, actions, tau)


def _draw_by_cdf(weights: Tensor, generator: torch.Generator | None) -> Tensor:
    """Draw an index in proportion to `weights` [..., choices], which are overwritten.

    This is inverse-CDF sampling, which needs one random number for each row. torch.multinomial is slower,
    because it draws a random number for each choice.
    """
    cdf = weights.cumsum_(-1)
    total = cdf[..., -1:]
    uniform = torch.rand(total.shape, generator=generator, device=cdf.device)
    # `uniform` can be exactly 0, which would select a first choice of weight 0. 1 - uniform is never 0.
    indices = torch.searchsorted(cdf, (1 - uniform) * total).squeeze(-1)
    # NaN weights, from a diverged policy, give an index past the end. Clamping avoids an obscure indexing
    # error, and the caller finds a loss that is not finite instead.
    return indices.clamp_max_(cdf.shape[-1] - 1)


def _draw_from_grid(probs: Tensor, generator: torch.Generator | None) -> Tensor:
    """Draw an index from `probs` [..., words] in two steps, because a CPU is slow at a long cumulative sum.

    The words are laid out row by row in a grid. First a column is drawn, by the total probability of its
    words, and then a word within that column. The result has the same distribution as a direct draw.
    """
    words = probs.shape[-1]
    in_full_rows = words - words % _GRID_COLUMNS
    grid = probs[..., :in_full_rows].unflatten(-1, (-1, _GRID_COLUMNS))  # [..., full rows, columns]
    column_probs = grid.sum(-2)  # [..., columns]
    column_probs[..., : words - in_full_rows] += probs[..., in_full_rows:]  # the last row may be short
    column = _draw_by_cdf(column_probs, generator)

    # The indices of the words in the drawn column: [..., rows].
    candidates = column[..., None] + torch.arange(0, words, _GRID_COLUMNS)
    is_word = candidates < words  # false past the end of the last row
    candidates.clamp_max_(words - 1)
    candidate_probs = probs.gather(-1, candidates).mul_(is_word)
    row = _draw_by_cdf(candidate_probs, generator)
    return candidates.gather(-1, row[..., None])[..., 0]


def _align_first_axes(name: str, values: Tensor, other_name: str, other: Tensor, axes: int) -> Tensor:
    """Reshape `values` so that it broadcasts along the first axes of `other`, and not the last as usual.

    For example, beside `other` [4, 8, 12], `values` [4] becomes [4, 1, 1]. It may vary only along the first
    `axes` axes. The names are for the error that any other shape raises.
    """
    allowed = other.shape[:axes]
    for axis, size in enumerate(values.shape):
        matches = axis < len(allowed) and size == allowed[axis]
        if size != 1 and not matches:
            raise _shape_error(name, values, other_name, other, f"use {list(allowed)}, or its first axes")
    shape = list(values.shape[: other.dim()])
    shape += [1] * (other.dim() - len(shape))
    return values.reshape(shape)


def _shape_error(name: str, values: Tensor, other_name: str, other: Tensor, advice: str) -> ValueError:
    return ValueError(
        f"{name} of shape {list(values.shape)} cannot go with {other_name} of shape {list(other.shape)}; "
        f"{advice}"
    )
