"""QGen, the question generator, in each of its kinds."""

from guesswhat.config.plugins import is_plugin
from guesswhat.config.settings import QGenSettings
from guesswhat.models.base import Sizes, build_plugin_model
from guesswhat.models.bidirectional import BidirectionalQGen
from guesswhat.models.lstm_qgen import LstmQGen
from guesswhat.models.qgen import QGen
from guesswhat.models.seq2seq import Seq2SeqQGen


def new_qgen(settings: QGenSettings, sizes: Sizes) -> QGen:
    if is_plugin(settings.model):
        return build_plugin_model(settings, sizes)
    if settings.decoder == "bidirectional":
        return BidirectionalQGen(settings, sizes)
    return (LstmQGen if settings.model == "lstm" else Seq2SeqQGen)(settings, sizes)
