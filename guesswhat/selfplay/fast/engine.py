"""The fast engine: the rollout of the paper's QGen with no autograd graph, and with a cached Oracle."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.games.tensors import append_answers
from guesswhat.data.games.vocabulary import PAD, STOP
from guesswhat.models.qgen.search import Search
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.engine import EVALUATION_BATCH, Engine
from guesswhat.selfplay.fast.decoder import TapedDecoder
from guesswhat.selfplay.fast.lstm.reader import taped
from guesswhat.selfplay.fast.oracle import CachedOracle
from guesswhat.selfplay.players import Players
from guesswhat.selfplay.rollout import Answer, LogProbs, Rollout, Sampler, guess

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
        self.decoder = TapedDecoder(players.qgen, rules, games, self.fixed)
        self.oracle = CachedOracle(players.oracle, rules.max_words, self.fixed)

    def rollout(self, batch: Batch, sampler: Sampler, keep_logits: bool = False) -> tuple[Rollout, LogProbs]:
        played, guess_log_probs = self._play(batch, sampler, learn=True, keep_logits=keep_logits)
        log_probs, entropies, logits = self.decoder.score(played.words)
        return played, LogProbs(log_probs, guess_log_probs, entropies, logits)

    def running(self) -> AbstractContextManager[None]:
        # What a tape does depends on the words, so fixed shapes keep the models' own padded LSTM.
        oracle, *others = self.players
        is_narrow = oracle.settings.hidden_size <= _NARROW
        return nullcontext() if self.fixed else taped(*(others if is_narrow else self.players))

    def clear_caches(self) -> None:
        self.oracle.clear()  # a cached question was rounded as part of another batch

    def _answer(self, batch: Batch) -> Answer:
        self.oracle.begin(batch)
        return self.oracle.answer

    def _play_by_sampler(self, batch: Batch, sampler: Sampler) -> Rollout:
        return self._play(batch, sampler, learn=False)[0]

    def _play(
        self, batch: Batch, sampler: Sampler, learn: bool, keep_logits: bool = False
    ) -> tuple[Rollout, Tensor]:
        with self.running():
            self.decoder.begin(batch.features, learn, keep_logits)
            words, questions, answers = self._play_dialogues(batch, sampler, learn)
            guesses, log_probs = guess(self.players, batch, questions, answers, sampler)
        return Rollout(words, questions, answers, guesses, guesses == batch.targets), log_probs

    @torch.no_grad()
    def _play_dialogues(self, batch: Batch, sampler: Sampler, learn: bool) -> tuple[Tensor, Tensor, Tensor]:
        turns, games = self.rules.max_questions, torch.arange(len(batch.targets), device=batch.targets.device)
        words = games.new_full((len(games), turns, self.rules.max_words), PAD)
        questions, answers = words.clone(), games.new_full((len(games), turns), PAD)
        going, stop_at = torch.ones_like(games, dtype=torch.bool), self.rules.decoding.stop_at

        answer = self._answer(batch)
        for turn in range(turns):
            drawn, question = self.decoder.ask(games, sampler)
            words[:, turn] = drawn * going[:, None]
            going = going & (question != STOP).all(1)
            if not self.fixed and not len(games := going.nonzero()[:, 0]):
                break
            questions[:, turn] = asked = question * going[:, None]
            answers[games, turn] = answer(asked[games], games, turn) * going[games]
            if turn + 1 == turns:
                break
            if stop_at and not learn:
                facts = append_answers(questions[games, : turn + 1], answers[games, : turn + 1])
                going[games] &= self.players.guesser.confidence(facts, batch.objects.take(games)) < stop_at
                if not self.fixed and not len(games := going.nonzero()[:, 0]):
                    break
            self.decoder.encode(append_answers(asked, answers[:, turn]))
        return words, questions, answers
