"""QGen, the question generator, in each of its kinds."""

from guesswhat.config.plugins import is_plugin
from guesswhat.config.settings import QGenSettings
from guesswhat.models.common.base import Sizes
from guesswhat.models.common.plugins import build_plugin_model
from guesswhat.models.qgen.base import QGen
from guesswhat.models.qgen.bidirectional import BidirectionalQGen
from guesswhat.models.qgen.lstm import LstmQGen
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen


def new_qgen(settings: QGenSettings, sizes: Sizes) -> QGen:
    if is_plugin(settings.model):
        return build_plugin_model(settings, sizes)
    if settings.decoder == "bidirectional":
        return BidirectionalQGen(settings, sizes)
    return (LstmQGen if settings.model == "lstm" else Seq2SeqQGen)(settings, sizes)
