"""Test success by the kind of target, and by the number of questions."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from guesswhat.data.records import Game
from guesswhat.report.cells import Table, cell
from guesswhat.report.stored import Stored

CATEGORIES = 12  # on a page; the CSV has all

_Groups = dict[str, NDArray[np.bool_]]  # which test games belong to each


def _by_category(games: Sequence[Game]) -> _Groups:
    names = [game.objects[game.target].category for game in games]
    return {name: np.array([own == name for own in names]) for name, _ in Counter(names).most_common()}


def _boxes(games: Sequence[Game]) -> NDArray[np.float64]:
    """Return each target's x, y, width and height, as shares of its picture's."""
    return np.array([np.divide(game.objects[game.target].bbox, game.picture.size * 2) for game in games])


def _by_size(games: Sequence[Game]) -> _Groups:
    areas = 100 * _boxes(games)[:, 2:].prod(1)
    small, large = np.quantile(areas, [1 / 3, 2 / 3])
    return {
        f"small: under {small:.1f}%": areas < small,
        "medium": (small <= areas) & (areas <= large),
        f"large: over {large:.1f}%": large < areas,
    }


def _by_position(games: Sequence[Game]) -> _Groups:
    boxes = _boxes(games)
    across, down = (3 * (boxes[:, :2] + boxes[:, 2:] / 2)).astype(int).clip(0, 2).T
    columns = {name: across == third for third, name in enumerate(("left", "centre", "right"))}
    return columns | {name: down == third for third, name in enumerate(("top", "middle", "bottom"))}


def tables(stored: Stored) -> dict[str, Table]:
    """Return a table for each way of grouping the games. All have the same columns but the first."""
    wins = [np.mean([stored.won(run) for run in runs], 0) for runs in stored.distinct.values()]
    chance = np.array([1 / len(game.objects) for game in stored.test])
    columns, found = ["Games", "Chance", *map(stored.title, stored.distinct)], {}
    for name, group in (("Category", _by_category), ("Size", _by_size), ("Position", _by_position)):
        found[name] = [[name, *columns]] + [
            [label, str(among.sum()), *(cell(100 * own[among].mean()) for own in (chance, *wins))]
            for label, among in group(stored.test).items()
            if among.any()
        ]
    most = len(stored.results.runs[0].after_questions)
    found["Questions"] = [["Questions", *columns]] + [
        [
            str(count),
            str(len(chance)),
            cell(100 * chance.mean()),
            *(
                cell(fmean(run.after_questions[count - 1] for run in runs))
                for runs in stored.distinct.values()
            ),
        ]
        for count in sorted({5, 8, most})
        if 0 < count <= most
    ]
    return found


def as_one(found: dict[str, Table]) -> Table:
    heading = ["By", "Group", *found["Category"][0][1:]]
    return [heading, *([name.lower(), *row] for name, table in found.items() for row in table[1:])]
