"""The fast engine, which plays as the plain engine of game/engine.py does, with faster parts.

Its questioner is `TapedDecoder`, and its Oracle caches the encodings of questions. The models' LSTMs run on
*tapes* (models/tape.py), which skip padding and have a hand-written backward pass. Get an engine from
`choice.new_engine`, which first checks that the fast one is correct for the models.

Normally a question or a game that has ended is dropped from the batch. With `fixed_shapes`, which is always
set on a GPU, it stays in the batch and is masked. The same operations then run on the same shapes whatever
the words are, so the CPU never waits for the GPU, and a training step can be captured as a CUDA graph.
"""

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

SLOTS = 8191  # the number of questions that the Oracle's cache holds; a prime, so that hashes spread well
_HASH_BASE = 4903  # a question's hash is a polynomial in this number, with the tokens as coefficients
_EMPTY = -1  # fills an unused slot; no token has this value
_NARROW_ORACLE = 64  # up to this hidden size, the Oracle's LSTM runs faster in plain torch than on a tape


class FastEngine(Engine):
    """An engine for the paper's question generator (QGen), writing in one direction.

    Its buffers are reused, so call `backward` at most once after a rollout, and before playing again.
    The Oracle's weights must not change while the engine is in use.
    """

    def __init__(
        self,
        players: Players,
        rules: GameSettings,
        batch_size: int = EVALUATION_BATCH,
        search: Search | None = None,
        fixed_shapes: bool = False,
    ) -> None:
        super().__init__(players, rules, batch_size, search)
        assert isinstance(players.qgen, Seq2SeqQGen)
        self.fixed_shapes = fixed_shapes or players.qgen.output.weight.is_cuda
        self._decoder = TapedDecoder(players.qgen, rules, batch_size, self.fixed_shapes)
        # The cache needs the question and the target to be encoded separately, which a user's own Oracle
        # (a plug-in) may not do. Such an Oracle keeps the base class's uncached `LearnedOracle`.
        if not players.oracle.settings.plugins:
            self.oracle = CachedOracle(players.oracle, rules.max_words, self.fixed_shapes)

    def decoder(
        self, features: Tensor, sampler: Sampler, learn: bool = False, keep_logits: bool = False
    ) -> TapedDecoder:
        """Return the engine's one decoder, reset for a new batch of image features."""
        self._decoder.begin(features, sampler, learn, keep_logits)
        return self._decoder

    def running(self) -> AbstractContextManager[None]:
        """Return a context in which the models run their LSTMs on tapes, where that helps."""
        if self.fixed_shapes:  # skipping padding would make the shapes depend on the words
            return nullcontext()
        oracle, qgen, guesser = self.players
        if oracle.settings.hidden_size <= _NARROW_ORACLE:
            return taped(qgen, guesser)
        return taped(oracle, qgen, guesser)

    def clear_caches(self) -> None:
        """Empty the Oracle's cache, so that earlier games cannot affect the rounding of later ones.

        A cached encoding's last bits depend on the batch in which it was computed.
        """
        if isinstance(self.oracle, CachedOracle):
            self.oracle.clear()


class CachedOracle:
    """An `Answerer` equal to the Oracle model, which encodes each target once and caches encoded questions.

    Trained agents ask the same few questions again and again. The cache is a hash table in which a question
    has one possible slot, and evicts the question that was there. The tokens are stored and compared, so a
    collision costs time but never gives a wrong answer. With `fixed_shapes`, no question is cached.
    """

    def __init__(self, oracle: Oracle, max_words: int, fixed_shapes: bool) -> None:
        self.oracle = oracle
        self.fixed_shapes = fixed_shapes
        weight = oracle.from_question.weight  # [encoding size, hidden]; read only for its size and device
        powers = [pow(_HASH_BASE, position + 1, SLOTS) for position in range(max_words)]
        self._hash_weights = torch.tensor(powers, device=weight.device)
        self._cached_questions = torch.full((SLOTS, max_words), _EMPTY, device=weight.device)
        self._cached_encodings = weight.new_empty(SLOTS, len(weight))

    def clear(self) -> None:
        self._cached_questions.fill_(_EMPTY)

    @torch.no_grad()
    def begin(self, objects: Objects, targets: Tensor) -> None:
        """Start a new batch of games, and encode their targets."""
        games = torch.arange(len(targets), device=targets.device)
        boxes = objects.boxes[games, targets]
        categories = objects.categories[games, targets]
        self._encoded_targets = self.oracle.encode_target(boxes, categories)

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        """Return the logits [rows, 3] of Yes, No and N/A. `games` holds each question's row in the batch."""
        encodings = self.oracle.encode_question(questions) if self.fixed_shapes else self._look_up(questions)
        return self.oracle.answer(encodings, self._encoded_targets.index_select(0, games))

    def _look_up(self, questions: Tensor) -> Tensor:
        """Return the encoding of each question [rows, words], computing and caching any that are missing."""
        slots = (questions * self._hash_weights).sum(1) % SLOTS  # [rows]
        encodings = self._cached_encodings.index_select(0, slots)
        is_miss = (self._cached_questions[slots] != questions).any(1)  # the slot holds other tokens
        missed_rows = is_miss.nonzero()[:, 0]
        if len(missed_rows) == 0:
            return encodings
        encodings[missed_rows] = self.oracle.encode_question(questions[missed_rows])

        # Several missed questions may hash to one slot, and torch does not define which write would win. The
        # slot could end up with one question's tokens and another's encoding. To prevent that, every write
        # to a slot uses the same question: the one in the highest row.
        missed_slots = slots[missed_rows]
        last_row_by_slot = missed_rows.new_zeros(SLOTS).scatter_reduce_(0, missed_slots, missed_rows, "amax")
        stored_rows = last_row_by_slot[missed_slots]
        self._cached_questions[missed_slots] = questions[stored_rows]
        self._cached_encodings[missed_slots] = encodings[stored_rows]
        return encodings
