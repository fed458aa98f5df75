"""Rank each object among the objects of its category, for questions such as "the second from the left?"

The Oracle, the model that answers, is given the target's box and category, but not the other objects. So it
could not tell whether the target is the second dog from the left. The setting `data.ordinals` makes that
possible: the script that writes training games (synthetic/scripted.py) then asks such questions, and the
models are given each object's ranks beside its box.

This file computes the ranks. `with_ordinals` in tensors.py encodes them one-hot for the models, and the rest
of the code calls that encoding an object's *ordinals*.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The five orders in which objects are ranked: from each side of the picture, and from the largest area down.
ORDERS = ("left", "right", "top", "bottom", "area")

# The one-hot encoding has a slot for each of the first five ranks in each order. An object that comes sixth
# or later gets all zeros for that order, so the models know only that it is not among the first five.
ENCODED_RANKS = 5
ORDINAL_FEATURES = len(ORDERS) * ENCODED_RANKS  # the length of one object's encoding

_TIE = 1e-6  # values closer than this count as equal, so that a rounding error cannot break a tie


def rank_objects(boxes: ArrayLike, categories: ArrayLike, present: ArrayLike = True) -> NDArray[np.int64]:
    """Return each object's rank in each of the ORDERS: [pictures, objects, orders].

    A rank is the number of objects of the same category that come earlier. So the first object has rank 0,
    and tied objects share a rank.

    `boxes` [pictures, objects, 4] hold the centre's x and y, the width and the height; y grows downward.
    `categories` and `present` are [pictures, objects], and `present` is false on padding.
    """
    x, y, width, height = np.moveaxis(np.asarray(boxes, np.float64), -1, 0)  # each is [pictures, objects]
    # One key for each of the ORDERS, such that the object with the smaller key comes earlier.
    sort_keys = np.stack([x, -x, y, -y, -width * height], axis=-1)  # [pictures, objects, orders]
    categories = np.asarray(categories)
    present = np.broadcast_to(present, categories.shape)

    # Compare all pairs of objects in a picture. Axis 1 is the object being ranked, and axis 2 the other one.
    own_category = categories[:, :, None]  # [pictures, objects, 1]
    other_category = categories[:, None, :]  # [pictures, 1, others]
    other_is_present = present[:, None, :]  # [pictures, 1, others]
    other_counts = (own_category == other_category) & other_is_present  # [pictures, objects, others]

    own_key = sort_keys[:, :, None, :]  # [pictures, objects, 1, orders]
    other_key = sort_keys[:, None, :, :]  # [pictures, 1, others, orders]
    other_is_earlier = other_key < own_key - _TIE  # [pictures, objects, others, orders]

    return (other_is_earlier & other_counts[..., None]).sum(axis=2)
