"""The interval of one agent's success, whose games are clustered by picture."""

import numpy as np
import pytest

from guesswhat.evaluation.intervals import success_interval


def test_with_a_game_a_picture_it_is_wilsons_interval():
    # 0.8 +- 1.96 * sqrt(0.8 * 0.2 / 1000), drawn toward a half
    assert success_interval([True] * 800 + [False] * 200, range(1000)) == pytest.approx(
        (77.41, 82.36), abs=0.02
    )


def test_copies_of_a_game_add_nothing_and_no_loss_proves_no_certainty():
    won = [True] * 30 + [False] * 10
    assert success_interval(won * 6, [*range(40)] * 6) == pytest.approx(success_interval(won, range(40)))
    assert success_interval([True] * 40, range(40)) == pytest.approx((90.7, 100), abs=0.1)


def test_it_covers_the_truth_when_games_on_one_picture_go_alike():
    rng, pictures = np.random.default_rng(0), np.arange(60).repeat(6)
    trials = (rng.random(360) < rng.beta(0.8, 0.2, 60)[pictures] for _ in range(500))
    intervals = [success_interval(won.tolist(), pictures.tolist()) for won in trials]
    assert 0.93 < np.mean([low < 80 < high for low, high in intervals]) < 0.98
