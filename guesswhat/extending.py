"""What a plug-in builds on. A schedule needs only `guesswhat.tempering`."""

from guesswhat.config.settings import GuesserSettings, OracleSettings, QGenSettings
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import NA, NO, STOP, YES
from guesswhat.game.rewards import Episodes, information_gain, question_cost
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen import QGen
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.training.losses import Words

__all__ = [
    "NA",
    "NO",
    "STOP",
    "YES",
    "Episodes",
    "Guesser",
    "GuesserSettings",
    "Objects",
    "Oracle",
    "OracleSettings",
    "QGen",
    "QGenSettings",
    "Seq2SeqQGen",
    "Sizes",
    "Words",
    "information_gain",
    "question_cost",
]
