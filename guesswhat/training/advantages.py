"""Turn returns into advantages, by subtracting a baseline. A `Learner` calls this once for each batch.

A *game* is a picture with a target. A *play* is one dialogue on that game, and one update may play each game
several times. A *turn* is one question and its answer, and its *return* is the sum of the rewards from that
turn on. The paper's only reward is 1 for a win. All turns then have the same return, so the tensor of returns
has a single column; with any other reward it has a column for each turn.

The key `baseline` of a method in params.yaml chooses among these:

    running         the mean return of all the dialogues so far; this is the paper's
    leave-one-out   the mean return of the same game's other plays, as in RLOO
    group           the mean return of the same game's plays, as in GRPO; the advantages are then divided by
                    the standard deviation of those returns

PPO's baseline, `critic`, is a network, and is in ppo.py.

To add an estimator:

1. Write a function from returns to advantages, and give it a branch in `Baseline.advantages`. Pass it
   `by_game` if it compares the plays of one game, as `leave_one_out` does, and otherwise `returns`.
   On a GPU the update is replayed as a CUDA graph, so it must not call `.item()` or branch on a tensor.
2. In config/settings.py, add its name to the allowed values of `baseline`. If it needs two or more plays of
   each game, name it in `baseline_errors` too.
3. Add it to the table in docs/extending.md. An entry of `methods` can then have `baseline: YOUR_NAME`.
"""

import torch
from torch import Tensor

from guesswhat.config.settings import MethodSettings


class Baseline:
    """Computes the advantages of one method, and keeps the running mean of its returns."""

    def __init__(self, method: MethodSettings, turns: int, is_lagged: bool, device: torch.device) -> None:
        """Start with no returns seen. `turns` is the most questions that a dialogue may have.

        With `is_lagged`, the running mean covers only the earlier batches, as in the authors' released code.
        Otherwise it includes the batch whose advantages are being computed.
        """
        self.kind = method.baseline
        self.is_lagged = is_lagged
        columns = turns if method.has_reward else 1  # `has_reward`: it has a reward other than the paper's
        # `totals[:-1]` sums each column of the returns so far, and `totals[-1]` counts the dialogues.
        # They are doubles, because adding 1 to a float32 has no effect beyond 17 million.
        self.totals = torch.zeros(columns + 1, dtype=torch.double, device=device)

    def advantages(self, returns: Tensor, plays: int) -> Tensor:
        """Add a batch of returns to the running mean, and return their advantages.

        Both are [games * plays, turns or 1], with the plays of one game in neighbouring rows.
        """
        earlier_totals = self.totals.clone()
        self.totals[:-1] += returns.sum(0)
        self.totals[-1] += len(returns)

        if self.kind == "running":
            totals = (earlier_totals if self.is_lagged else self.totals).float()
            dialogues = totals[-1].clamp_min(1)  # a lagged mean has none at first, and is then 0
            mean_return = totals[:-1] / dialogues
            return returns - mean_return

        by_game = returns.unflatten(0, (-1, plays))  # [games, plays, turns or 1]
        if self.kind == "leave-one-out":
            return leave_one_out(by_game).flatten(0, 1)
        if self.kind == "group":
            return group_relative(by_game).flatten(0, 1)
        raise ValueError(f"the baseline {self.kind} has no branch in Baseline.advantages")

    def reset(self) -> None:
        """Forget the returns so far."""
        self.totals.zero_()


def leave_one_out(returns: Tensor) -> Tensor:
    """Return RLOO's advantages [games, plays, ...]: each return less the mean of its game's other plays."""
    plays = returns.shape[1]
    mean_of_others = (returns.sum(1, keepdim=True) - returns) / (plays - 1)
    return returns - mean_of_others


def group_relative(returns: Tensor) -> Tensor:
    """Return GRPO's advantages [games, plays, ...]: the returns, standardised within each game."""
    mean = returns.mean(1, keepdim=True)
    # If all the plays of a game have the same return, the clamp prevents a division by zero.
    deviation = returns.std(1, keepdim=True).clamp_min(1e-6)
    return (returns - mean) / deviation
