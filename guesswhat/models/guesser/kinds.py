"""The class that each value of `guesser.model` stands for."""

from guesswhat.config.plugins import build, is_plugin
from guesswhat.config.settings import GuesserSettings
from guesswhat.models.common.base import Sizes
from guesswhat.models.guesser.base import Guesser
from guesswhat.models.guesser.belief import BeliefGuesser
from guesswhat.models.guesser.lstm import LstmGuesser
from guesswhat.models.guesser.memory import MemoryGuesser


def new_guesser(settings: GuesserSettings, sizes: Sizes) -> Guesser:
    if is_plugin(settings.model):
        return build(settings.model, settings.arguments, settings, sizes)
    kinds = {"memory": MemoryGuesser, "lstm": LstmGuesser, "belief": BeliefGuesser}
    return kinds[settings.model](settings, sizes)
