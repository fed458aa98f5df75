"""The names that a plug-in may import, gathered in one place.

A *plug-in* is a user's class or function under `plugins/` that params.yaml names; docs/extending.md has
examples of each kind.

- A model subclasses `Oracle`, `Guesser`, `QGen` or `Seq2SeqQGen`. It is built from its settings and from
  `Sizes`, which holds the sizes that depend on the data. `Objects` holds the objects in each game's picture.
- A reward function is given `Episodes`, a batch of finished games. `question_cost` and `information_gain` are
  the built-in reward functions.
- A loss function is given `Words`, with the log-probability and the advantage of each word that QGen sampled.
- A learner subclasses `Learner`, which is built from a `LearnerContext`. It is given a `Batch` of games,
  plays them into a `Played`, and gets `WordScores` for those dialogues.
- A temperature schedule imports from `guesswhat.tempering`, and needs nothing from here.

`YES`, `NO` and `NA` are the tokens of the answers, and `STOP` is the token that ends a dialogue.
"""

from guesswhat.config.settings import GuesserSettings, OracleSettings, QGenSettings
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import NA, NO, STOP, YES
from guesswhat.game.batch import Batch
from guesswhat.game.rewards import Episodes, information_gain, question_cost
from guesswhat.game.rollout import WordScores
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen import QGen
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.training.losses import Played, Words
from guesswhat.training.policy_gradient import Learner, LearnerContext

__all__ = [
    "NA",
    "NO",
    "STOP",
    "YES",
    "Batch",
    "Episodes",
    "Guesser",
    "GuesserSettings",
    "Learner",
    "LearnerContext",
    "Objects",
    "Oracle",
    "OracleSettings",
    "Played",
    "QGen",
    "QGenSettings",
    "Seq2SeqQGen",
    "Sizes",
    "WordScores",
    "Words",
    "information_gain",
    "question_cost",
]
