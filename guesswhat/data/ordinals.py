"""An object's place among the others of its category, which "the second from the left?" asks about."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

ORDERS = ("left", "right", "top", "bottom", "area")
PLACES = 5  # that are told apart in each order
ORDINALS = len(ORDERS) * PLACES


def places(boxes: ArrayLike, categories: ArrayLike, present: ArrayLike = True) -> NDArray[np.int64]:
    """Return how many others come before each object in each order: [scenes, objects, orders].

    `boxes` [scenes, objects, 4] hold the centre's x and y, the width and the height. Ties share a place.
    """
    x, y, width, height = np.moveaxis(np.asarray(boxes, np.float64), -1, 0)
    keys, kinds = np.stack([x, -x, y, -y, -width * height], -1), np.asarray(categories)
    is_rival = (kinds[:, :, None] == kinds[:, None]) & np.broadcast_to(present, kinds.shape)[:, None]
    is_before = keys[:, None] < keys[:, :, None] - 1e-6  # rounding must not break a tie
    return (is_before & is_rival[..., None]).sum(2)
