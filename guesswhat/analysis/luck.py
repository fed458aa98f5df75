"""How often three runs of one method lie as far apart as the paper's REINFORCE, Single and Dynamic do.

The authors' code never tempers, so those three rows of its Table 1 are one method, from one pretraining.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import comb
from statistics import fmean, variance
from typing import NamedTuple

from guesswhat.analysis.intervals import Interval, share_interval
from guesswhat.analysis.published import SUCCESS

SPAN = round(SUCCESS["dynamic"] - SUCCESS["reinforce"], 2)


class Luck(NamedTuple):
    pretrainings: int
    runs: int  # from each
    deviation: float  # of the runs from one pretraining
    share: Interval  # of the sets of three runs that span SPAN or more, in percent


def luck(pretrainings: Sequence[Sequence[float]]) -> Luck | None:
    """Each pretraining has the success of its runs. It takes three or more."""
    if not pretrainings or len(pretrainings[0]) < 3:
        return None
    shares = [_share_of_wide_triples(sorted(runs)) for runs in pretrainings]
    share = share_interval(sum(shares), len(shares)) if len(shares) > 1 else Interval(100 * shares[0])
    return Luck(len(pretrainings), len(pretrainings[0]), fmean(map(variance, pretrainings)) ** 0.5, share)


def _share_of_wide_triples(ascending: list[float]) -> float:
    near = (bisect_left(ascending, low + SPAN) - place - 1 for place, low in enumerate(ascending))
    return 1 - sum(comb(count, 2) for count in near) / comb(len(ascending), 3)
