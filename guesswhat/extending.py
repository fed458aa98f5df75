"""What a plug-in builds on. A schedule needs only `guesswhat.tempering`."""

from guesswhat.config.settings import GuesserSettings, QGenSettings
from guesswhat.data.games.tensors import Objects
from guesswhat.data.games.vocabulary import STOP
from guesswhat.models.common.base import Sizes
from guesswhat.models.guesser import Guesser
from guesswhat.models.qgen.base import QGen
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen
from guesswhat.training.rl.losses import Words

__all__ = [
    "STOP",
    "Guesser",
    "GuesserSettings",
    "Objects",
    "QGen",
    "QGenSettings",
    "Seq2SeqQGen",
    "Sizes",
    "Words",
]
