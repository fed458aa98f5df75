"""An object's rank among the objects of its category, which "the second from the left?" asks about.

The Oracle sees only the target, so it cannot answer such a question from the target's box. With
`data.ordinals`, the scripted players ask these questions, and each object's ranks are appended to its box.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

ORDERS = ("left", "right", "top", "bottom", "area")  # counted from that side, or from the largest
MOST_RANKS = 5  # the models can tell the first five ranks of each order apart
ORDINAL_FEATURES = len(ORDERS) * MOST_RANKS  # the length of an object's one-hot ranks
_TIE = 1e-6  # closer values than this are equal, so that rounding breaks no tie


def rank_objects(boxes: ArrayLike, categories: ArrayLike, present: ArrayLike = True) -> NDArray[np.int64]:
    """Return how many objects of its category come before each object: [scenes, objects, orders].

    `boxes` [scenes, objects, 4] hold the centre's x and y, the width and the height. `categories` and
    `present` are [scenes, objects], and `present` is false on padding. Tied objects share a rank.
    """
    x, y, width, height = np.moveaxis(np.asarray(boxes, np.float64), -1, 0)
    sort_keys = np.stack([x, -x, y, -y, -width * height], axis=-1)  # [scenes, objects, orders]
    categories = np.asarray(categories)
    present = np.broadcast_to(present, categories.shape)

    # Each object (axis 1) is compared with every other (axis 2).
    is_same_category = categories[:, :, None] == categories[:, None, :]  # [scenes, objects, others]
    is_rival = is_same_category & present[:, None, :]
    is_before = sort_keys[:, None, :] < sort_keys[:, :, None] - _TIE  # [scenes, objects, others, orders]
    return (is_before & is_rival[..., None]).sum(axis=2)
