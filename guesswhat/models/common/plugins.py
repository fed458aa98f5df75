"""Build a model that is a plug-in, so that what it changes in place cannot alter what is recorded.

The game calls an Oracle and a Guesser as `model(tensors...)`, and a hook copies those tensors. It also calls
a QGen's other methods, one word at a time; there the callers pass copies.
"""

from typing import Any

from torch import Tensor, nn

from guesswhat.config.plugins import build
from guesswhat.data.games.tensors import Objects
from guesswhat.models.common.base import Sizes


def build_plugin_model(settings: Any, sizes: Sizes) -> Any:
    """Build the Oracle, QGen or Guesser that `settings.model` names. Its `forward` is given copies."""
    model = build(settings.model, settings.arguments, settings, sizes)
    model.register_forward_pre_hook(_copy_inputs)
    return model


def _copy_inputs(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value.clone() if isinstance(value, Tensor | Objects) else value for value in inputs)
