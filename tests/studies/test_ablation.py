import pytest

from guesswhat.studies.ablation import ablation_table


def outcome(*successes):
    curve = [(1000 * epoch, success) for epoch, success in enumerate(successes)]
    return {"success": max(successes), "other_oracle": 50, "repeats": 0, "questions": 8, "curve": curve}


@pytest.mark.parametrize(
    ("mark", "games"), [(40, "before any RL"), (70, "at most 1,000"), (90, "at most 2,000"), (91, "never")]
)
def test_seeds_that_peak_in_different_epochs_reach_the_mark_with_their_peaks(mark, games):
    header, row = ablation_table({"entry": [outcome(40, 90, 50, 40), outcome(40, 50, 90, 40)]}, mark)
    assert row[header.index(f"Games to reach {mark:.1f}%")] == games
