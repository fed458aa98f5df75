"""Tables of test success by the kind of target, and by the number of questions, for build.py.

The target is the object that the agent has to find. Each table has a row for each group of games, and a
column for each method, with its success in percent as a mean over the seeds. The games and their outcomes
come from `stored`, which holds all of a project's stored results (stored.py). The methods are those that the
plots show. That leaves out any method that only repeats REINFORCE with other random numbers.

A `Table` is a list of rows of text, and its first row has the headings.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from guesswhat.data.records import Game
from guesswhat.report.cells import Table, cell
from guesswhat.report.stored import StoredResults

# In the HTML and Markdown report, build.py shows only this many groups of each table. The CSV file has all.
# At present only the table of categories can be longer, and it lists the commonest categories first.
MOST_GROUPS_SHOWN = 12
_PAPERS_QUESTION_LIMITS = (5, 8)  # the literature reports success after these numbers of questions

_Groups = dict[str, NDArray[np.bool_]]  # for each group's name, a mask [test games] of its members


def tables(stored: StoredResults) -> dict[str, Table]:
    """Return a table for each way of grouping the games. Its key is also the heading of its first column."""
    rows_by_grouping = {
        "Category": _rows_of_groups(stored, _group_by_category(stored.test)),
        "Size": _rows_of_groups(stored, _group_by_size(stored.test)),
        "Position": _rows_of_groups(stored, _group_by_position(stored.test)),
        "Questions": _rows_of_question_limits(stored),
    }
    headings = ["Games", "Chance"] + [stored.title(method) for method in stored.plotted_runs]
    tables_by_grouping = {}
    for grouping, rows in rows_by_grouping.items():
        heading_row = [grouping, *headings]
        tables_by_grouping[grouping] = [heading_row, *rows]
    return tables_by_grouping


def as_one_table(tables_by_grouping: dict[str, Table]) -> Table:
    """Join the result of `tables` for a CSV file. A new first column names each row's way of grouping."""
    heading_row = tables_by_grouping["Category"][0]
    shared_headings = heading_row[1:]  # all the tables have the same, apart from the first
    joined = [["By", "Group", *shared_headings]]
    for grouping, table in tables_by_grouping.items():
        joined += [[grouping.lower(), *row] for row in table[1:]]
    return joined


def _rows_of_groups(stored: StoredResults, groups: _Groups) -> Table:
    """Return a row for each group that has games: its size, the chance level, and each method's success."""
    chance = _chance_of_random_guess(stored.test)  # [test games]
    win_shares = []  # for each method, the share of its seeds that won each game
    for runs in stored.plotted_runs.values():
        won = [stored.won(run) for run in runs]  # [seeds, test games]
        win_shares.append(np.mean(won, axis=0))
    rows = []
    for name, is_member in groups.items():
        if is_member.any():
            successes = [cell(100 * shares[is_member].mean()) for shares in win_shares]
            rows.append([name, str(is_member.sum()), cell(100 * chance[is_member].mean()), *successes])
    return rows


def _rows_of_question_limits(stored: StoredResults) -> Table:
    """Return rows of the success on all games if the agent must guess after 5, 8, or all its questions."""
    chance = _chance_of_random_guess(stored.test)
    # A run's `after_questions` lists its success, in percent, after 1, 2, ... questions. It goes up to the
    # most questions that the rules allow, so it is equally long for every run.
    max_questions = len(stored.results.runs[0].after_questions)
    rows = []
    for limit in sorted({*_PAPERS_QUESTION_LIMITS, max_questions}):
        if 0 < limit <= max_questions:
            row = [str(limit), str(len(stored.test)), cell(100 * chance.mean())]
            for runs in stored.plotted_runs.values():
                row.append(cell(fmean(run.after_questions[limit - 1] for run in runs)))
            rows.append(row)
    return rows


def _chance_of_random_guess(games: Sequence[Game]) -> NDArray[np.float64]:
    return np.array([1 / len(game.objects) for game in games])


def _group_by_category(games: Sequence[Game]) -> _Groups:
    """Group the games by their target's category, the commonest first."""
    categories = [game.objects[game.target].category for game in games]
    groups = {}
    for name, _ in Counter(categories).most_common():
        groups[name] = np.array([category == name for category in categories])
    return groups


def _group_by_size(games: Sequence[Game]) -> _Groups:
    """Split the games into thirds, by the percentage of the picture that the target's box covers."""
    _, _, width, height = _target_boxes(games).T
    areas = 100 * (width * height)
    small, large = np.quantile(areas, [1 / 3, 2 / 3])
    return {
        f"small: under {small:.1f}%": areas < small,
        "medium": (small <= areas) & (areas <= large),
        f"large: over {large:.1f}%": large < areas,
    }


def _group_by_position(games: Sequence[Game]) -> _Groups:
    """Group the games by the third of the picture that holds the target's centre.

    Every game is in two groups: one of the three from left to right, and one of the three from top to bottom.
    """
    x, y, width, height = _target_boxes(games).T
    column = (3 * (x + width / 2)).astype(int).clip(0, 2)
    row = (3 * (y + height / 2)).astype(int).clip(0, 2)
    return {
        "left": column == 0,
        "centre": column == 1,
        "right": column == 2,
        "top": row == 0,
        "middle": row == 1,
        "bottom": row == 2,
    }


def _target_boxes(games: Sequence[Game]) -> NDArray[np.float64]:
    """Return [games, 4]: each target's x, y, width and height, as fractions of its picture's size."""
    boxes = []
    for game in games:
        width, height = game.picture.size
        boxes.append(np.divide(game.objects[game.target].bbox, (width, height, width, height)))
    return np.array(boxes)
