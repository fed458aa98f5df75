"""The class that each value of `qgen.model`, `qgen.decoder` and `guesser.model` stands for."""

from guesswhat.models.base import Sizes
from guesswhat.models.belief import BeliefGuesser
from guesswhat.models.bidirectional import BidirectionalQGen
from guesswhat.models.earlier import LstmGuesser, LstmQGen
from guesswhat.models.guesser import Guesser, Picker
from guesswhat.models.qgen import QGen
from guesswhat.models.questioner import Questioner
from guesswhat.settings import GuesserSettings, QGenSettings


def new_qgen(settings: QGenSettings, sizes: Sizes) -> Questioner:
    if settings.decoder == "bidirectional":
        return BidirectionalQGen(settings, sizes)
    return (LstmQGen if settings.model == "lstm" else QGen)(settings, sizes)


def new_guesser(settings: GuesserSettings, sizes: Sizes) -> Picker:
    return {"memory": Guesser, "lstm": LstmGuesser, "belief": BeliefGuesser}[settings.model](settings, sizes)
