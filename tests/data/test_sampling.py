"""The random sample of games behind `evaluate.games`."""

from collections import Counter

import numpy as np
import pytest

from guesswhat.data.sampling import spread_sample

PICTURES = np.repeat(np.arange(100, 200), np.arange(100) % 5 + 2)  # 2 to 6 games on each, in a row


@pytest.mark.parametrize("count", [1, 60, 100, 150, 399])
def test_no_picture_gets_a_second_game_before_all_have_one(count):
    rows = spread_sample(PICTURES, count)
    assert rows.tolist() == sorted(set(rows.tolist()))
    assert len(rows) == count
    games = Counter(PICTURES[rows].tolist())
    assert len(games) == min(count, 100)
    whole = Counter(PICTURES.tolist())
    assert all(games[picture] >= min(max(games.values()) - 1, whole[picture]) for picture in whole)


def test_the_sample_is_random_and_grows_by_adding_games():
    small, large = spread_sample(PICTURES, 30), spread_sample(PICTURES, 130)
    assert set(small) < set(large)
    assert 140 < PICTURES[small].mean() < 160
    first_games = set(np.unique(PICTURES, return_index=True)[1])
    assert not set(small) <= first_games
    assert len(spread_sample(PICTURES, 10_000)) == len(PICTURES)
