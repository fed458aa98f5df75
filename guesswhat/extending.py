"""What a plug-in builds on. A schedule needs only `guesswhat.tempering`."""

from guesswhat.config.settings import GuesserSettings, OracleSettings, QGenSettings
from guesswhat.data.games.tensors import Objects
from guesswhat.data.games.vocabulary import NA, NO, STOP, YES
from guesswhat.game.rewards import Episodes, information_gain, question_cost
from guesswhat.models.common.base import Sizes
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen.base import QGen
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen
from guesswhat.training.rl.losses import Words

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
