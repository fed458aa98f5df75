"""Build the kind of QGen (the question generator) that the settings ask for.

`new_qgen` cannot be in qgen.py with the base class: the subclasses import that module, so the imports would
be circular.
"""

from guesswhat.config.plugins import is_plugin
from guesswhat.config.settings import QGenSettings
from guesswhat.models.base import Sizes, build_plugin_model
from guesswhat.models.bidirectional import BidirectionalQGen
from guesswhat.models.lstm_qgen import LstmQGen
from guesswhat.models.qgen import QGen
from guesswhat.models.seq2seq import Seq2SeqQGen


def new_qgen(settings: QGenSettings, sizes: Sizes) -> QGen:
    """Return an untrained QGen: a user's own class (a plug-in), or one of the three built-in kinds."""
    if is_plugin(settings.model):
        return build_plugin_model(settings, sizes)
    if settings.decoder == "bidirectional":
        return BidirectionalQGen(settings, sizes)
    if settings.model == "lstm":
        return LstmQGen(settings, sizes)
    return Seq2SeqQGen(settings, sizes)
