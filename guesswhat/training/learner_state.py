"""What a subclass of `Learner` (policy_gradient.py) keeps: its attributes, and the values that it logs.

A run is saved after each validation, and must go on from there exactly as if it had never stopped. So a
learner's own attributes are saved without its having to list them:

    anything with `state_dict` and `load_state_dict`   a network, an optimiser, a scheduler of learning rates
    a parameter                                        its values are copied back in place
    a torch.Generator                                  its state
    a tensor, a number, a string, None or a `Played`   replaced by the saved value
    a list, tuple, deque or dict of all these          item by item

A function is left as `__init__` made it. Any other value is refused, because losing it would silently change
the result of a resumed run.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.tensors import Objects
from guesswhat.game.batch import Batch
from guesswhat.game.rollout import Rollout
from guesswhat.storage.curve import RL_COLUMNS
from guesswhat.training.losses import Played

# The named tuples that a learner may keep, as in a replay buffer.
_RECORDS: dict[str, Any] = {record.__name__: record for record in (Played, Batch, Objects, Rollout)}


def own_state(learner: object, base_attributes: Collection[str]) -> dict[str, Any]:
    """Return the state of every attribute that the learner has beyond `base_attributes`."""
    return {
        name: _saved(value, where=f"{type(learner).__name__}.{name}")
        for name, value in vars(learner).items()
        if name not in base_attributes
    }


def load_own_state(learner: object, state: Mapping[str, Any], device: torch.device) -> None:
    """Give a newly built learner the attributes that `own_state` returned."""
    for name, saved in state.items():
        setattr(learner, name, _restored(saved, getattr(learner, name, None), device))


def _saved(value: Any, where: str) -> tuple[str, Any]:
    """Return the kind of the value, and its content in a form that a checkpoint can hold."""
    if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
        return "stateful", value.state_dict()
    if isinstance(value, nn.Parameter):
        return "parameter", value.detach()
    if isinstance(value, torch.Generator):
        return "generator", value.get_state()
    if isinstance(value, Tensor):
        # A tensor that an optimiser trains must stay the same object, just as a parameter must.
        is_trained = value.requires_grad and value.is_leaf
        return ("parameter" if is_trained else "tensor"), value.detach()
    if value is None or isinstance(value, bool | int | float | str):
        return "plain", value
    if isinstance(value, dict):
        return "dict", {key: _saved(item, f"{where}[{key!r}]") for key, item in value.items()}
    if type(value) in (list, tuple, deque, *_RECORDS.values()):
        return type(value).__name__, [_saved(item, f"an item of {where}") for item in value]
    if callable(value):
        return "function", None
    raise GuessWhatError(
        f"{where}: a value of type {type(value).__name__} cannot be saved in a checkpoint. Use tensors, "
        "numbers, lists and dicts, or give its class the methods state_dict and load_state_dict"
    )


def _restored(saved: tuple[str, Any], present: Any, device: torch.device) -> Any:
    """Return the value that `_saved` was given. `present` is what the new learner has in its place."""
    kind, content = saved
    if kind == "plain":
        return content
    if kind == "tensor":
        return content.to(present.device if isinstance(present, Tensor) else device)
    if kind == "dict":
        restored = present if isinstance(present, dict) else {}  # so that a defaultdict stays one
        items = {key: _restored(item, restored.get(key), device) for key, item in content.items()}
        restored.clear()
        restored.update(items)
        return restored
    if kind in ("list", "tuple", "deque", *_RECORDS):
        return _restored_sequence(kind, content, present, device)

    # The other kinds cannot be made from their saved state, but only be given it.
    if present is None:
        raise GuessWhatError("a learner must create its networks, optimisers and functions in `__init__`")
    if kind == "stateful":
        present.load_state_dict(content)
    elif kind == "parameter":
        present.detach().copy_(content)
    elif kind == "generator":
        present.set_state(content)
    return present


def _restored_sequence(kind: str, content: list[Any], present: Any, device: torch.device) -> Any:
    present_items = dict(enumerate(present or ()))
    items = [_restored(item, present_items.get(index), device) for index, item in enumerate(content)]
    if kind == "deque":
        return deque(items, maxlen=getattr(present, "maxlen", None))
    if kind in _RECORDS:
        return _RECORDS[kind]._make(items)
    return tuple(items) if kind == "tuple" else items


class LoggedValues:
    """Collects the numbers that a learner logs during an epoch."""

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, values: Mapping[str, float | Tensor]) -> None:
        """Record the values. They stay tensors, because reading one from a GPU forces a synchronisation."""
        for name, value in values.items():
            if name in RL_COLUMNS or not (name.isidentifier() and name.isascii()):
                raise GuessWhatError(
                    f"a learner cannot log a value as {name!r}. Use letters, digits and _, and none of the "
                    f"names that the curve has already: {', '.join(RL_COLUMNS)}"
                )
            number = torch.as_tensor(value).detach()
            if number.numel() != 1:
                raise GuessWhatError(f"{name}: a learner can log one number, not {list(number.shape)}")
            self._values[name].append(number.reshape(()).to(torch.double, copy=True))

    def means(self) -> dict[str, float]:
        """Return the mean of each name's values."""
        return {name: float(sum(values)) / len(values) for name, values in self._values.items()}
