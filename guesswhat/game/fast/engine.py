"""The fast engine: the paper's QGen with no autograd graph, and a cached Oracle."""

from contextlib import AbstractContextManager, nullcontext

from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.game.fast.decoder import TapedDecoder
from guesswhat.game.fast.oracle import CachedOracle
from guesswhat.game.players import Players
from guesswhat.game.rollout import EVALUATION_BATCH, Engine, Sampler
from guesswhat.models.common.taped import taped
from guesswhat.models.qgen.search import Search
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen

_NARROW = 64  # such an Oracle reads a turn's questions faster in one padded call than on a tape


class FastEngine(Engine):
    """It reuses its memory, so call `backward` once, before it plays again. The Oracle must not change.

    On a CPU, finished questions and games leave the batch. On a GPU, or with `fixed`, they are masked: the
    same operations run on the same shapes whatever is said, so the host never waits for a result, and a
    step can be captured as a CUDA graph.
    """

    def __init__(
        self,
        players: Players,
        rules: GameSettings,
        games: int = EVALUATION_BATCH,
        search: Search | None = None,
        fixed: bool = False,
    ) -> None:
        super().__init__(players, rules, games, search)
        assert isinstance(players.qgen, Seq2SeqQGen)
        self.fixed = fixed or players.qgen.output.weight.is_cuda
        self.taped = TapedDecoder(players.qgen, rules, games, self.fixed)
        self.oracle: CachedOracle = CachedOracle(players.oracle, rules.max_words, self.fixed)

    def decoder(
        self, features: Tensor, sampler: Sampler, learn: bool = False, keep_logits: bool = False
    ) -> TapedDecoder:
        self.taped.begin(features, sampler, learn, keep_logits)
        return self.taped

    def running(self) -> AbstractContextManager[None]:
        # What a tape does depends on the words, so fixed shapes keep the models' own padded LSTM.
        oracle, *others = self.players
        is_narrow = oracle.settings.hidden_size <= _NARROW
        return nullcontext() if self.fixed else taped(*(others if is_narrow else self.players))

    def clear_caches(self) -> None:
        self.oracle.clear()  # a cached question was rounded as part of another batch
