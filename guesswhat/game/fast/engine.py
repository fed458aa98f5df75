"""The fast engine: the paper's QGen with no autograd graph, and an Oracle that caches its questions."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.tensors import Objects
from guesswhat.game.engine import EVALUATION_BATCH, Engine
from guesswhat.game.fast.decoder import TapedDecoder
from guesswhat.game.players import Players
from guesswhat.game.rollout import Sampler
from guesswhat.models.beam_search import Search
from guesswhat.models.oracle import Oracle
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.models.tape_reader import taped

SLOTS = 8191  # a prime


class CachedOracle:
    """Trained agents ask the same few questions again and again. With `fixed`, nothing is cached."""

    def __init__(self, oracle: Oracle, max_words: int, fixed: bool) -> None:
        self.oracle, self.fixed = oracle, fixed
        like = oracle.from_question.weight
        # A question has one slot, by its hash, and evicts the one before it. The words are kept and
        # compared, so a collision costs time and never an answer.
        self.mix = torch.tensor([pow(4903, n + 1, SLOTS) for n in range(max_words)], device=like.device)
        self.questions = self.mix.new_full((SLOTS, max_words), -1)
        self.encoded = like.new_empty(SLOTS, len(like))

    def clear(self) -> None:
        self.questions.fill_(-1)

    @torch.no_grad()
    def begin(self, objects: Objects, targets: Tensor) -> None:
        target = torch.arange(len(targets), device=targets.device), targets
        self.targets = self.oracle.encode_target(objects.boxes[target], objects.categories[target])

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        encoded = self.oracle.encode_question(questions) if self.fixed else self._look_up(questions)
        return self.oracle.answer(encoded, self.targets.index_select(0, games))

    def _look_up(self, questions: Tensor) -> Tensor:
        slots = (questions * self.mix).sum(1) % SLOTS
        encoded = self.encoded.index_select(0, slots)
        new = (self.questions[slots] != questions).any(1).nonzero()[:, 0]
        if len(new):
            encoded[new], slots = self.oracle.encode_question(questions[new]), slots[new]
            # Of the questions that want the same slot, the last gets it.
            kept = new.new_zeros(SLOTS).scatter_reduce_(0, slots, new, "amax")[slots]
            self.questions[slots], self.encoded[slots] = questions[kept], encoded[kept]
        return encoded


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
        if not players.oracle.settings.plugins:  # a plug-in's answer need not be a sum of two parts
            self.oracle = CachedOracle(players.oracle, rules.max_words, self.fixed)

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
        if isinstance(self.oracle, CachedOracle):
            self.oracle.clear()  # a cached question was rounded as part of another batch
