"""The pictures of the sample games."""

import random
from itertools import combinations
from string import ascii_uppercase

import numpy as np
import pytest
from PIL import ImageColor

from guesswhat.report.boxes import TARGET_COLOUR, WRONG_COLOUR, draw_boxes, object_frames, place_labels
from tests.support.tiny import make_game


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


@pytest.mark.parametrize("seed", range(40))
def test_no_label_covers_another_or_lies_on_an_object(seed):
    rng, game = random.Random(seed), make_game()
    width, height = rng.choice([(640, 480), (300, 900), (1000, 60)])
    boxes = [
        (rng.uniform(-9, width), rng.uniform(-9, height), rng.uniform(0, width), rng.uniform(0, height))
        for _ in range(rng.randint(3, 20))
    ]
    game = game._replace(
        picture=game.picture._replace(width=width, height=height),
        objects=[game.objects[0]._replace(bbox=box) for box in boxes],
    )
    guesses = {letter: rng.randrange(len(boxes)) for letter in ascii_uppercase[: rng.randint(1, 26)]}
    placed, image = place_labels(game, guesses), draw_boxes(game, None, guesses)
    assert not any(overlap(a.corners, b.corners) for a, b in combinations(placed, 2))
    assert not any(overlap(label.corners, frame) for label in placed for frame in object_frames(game))
    assert all(
        0 <= top < bottom <= image.height and right <= image.width for *_, (_, top, right, bottom) in placed
    )
    said = {
        letter: label.object_index for label in placed for letter in " ".join(label.lines[1:]).split()[2:]
    }
    assert {letter: index for letter, index in said.items() if letter != "nobody"} == guesses
    assert [label.object_index for label in placed if "target" in label.lines[0]] == [game.target]


def test_only_a_wrong_guess_is_red_and_its_line_ends_on_its_object():
    game = make_game()
    other = (game.target + 1) % len(game.objects)

    def colours(guess, where=(slice(None), slice(None))):
        pixels = np.asarray(draw_boxes(game, None, {"A": guess}))[where].reshape(-1, 3)
        return [
            (pixels == ImageColor.getrgb(colour)).all(1).any() for colour in (TARGET_COLOUR, WRONG_COLOUR)
        ]

    assert (colours(game.target), colours(other)) == ([True, False], [True, True])
    for index, expected in ((game.target, [True, False]), (other, [False, True])):
        _, top, right, bottom = object_frames(game)[index]
        assert colours(other, (round((top + bottom) / 2), round(right))) == expected
