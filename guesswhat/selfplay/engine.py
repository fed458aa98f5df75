"""The engine: three players and the rules, ready to play for training or for evaluation."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch

from guesswhat.config.settings import GameSettings
from guesswhat.models.qgen.search import Search
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.players import Players
from guesswhat.selfplay.rollout import (
    Answer,
    LogProbs,
    Rollout,
    Sampler,
    ask_oracle,
    guess,
    play_dialogues,
    rollout,
)
from guesswhat.selfplay.search import BeamDecoder, Greedy

EVALUATION_BATCH = 512


class Engine:
    """The plain engine, which runs rollout.py. `fast.choice.new_engine` returns a faster one where it can.

    It plays up to `games` games at a time, with dropout off, on the device that the players are on.
    """

    def __init__(
        self,
        players: Players,
        rules: GameSettings,
        games: int = EVALUATION_BATCH,
        search: Search | None = None,
    ) -> None:
        for player in players:
            player.eval()
        players.guesser.lstm.train()  # changes no value, but cuDNN has no backward pass otherwise
        self.players, self.rules, self.games = players, rules, games
        search = search or Search(max_words=rules.max_words)
        is_greedy = search.beam == search.min_words == players.qgen.directions == 1
        self.search = None if is_greedy and not rules.decoding.no_repeats else search

    def rollout(self, batch: Batch, sampler: Sampler, keep_logits: bool = False) -> tuple[Rollout, LogProbs]:
        """Play one batch to learn from. The rules of decoding do not apply."""
        return rollout(self.players, batch, self.rules, sampler, keep_logits=keep_logits)

    @torch.no_grad()
    def play(self, batch: Batch, sampler: Sampler | None = None) -> Rollout:
        """Play any number of games for evaluation: with the sampler if one is given, or else by search."""
        parts = []
        for start in range(0, len(batch.targets), self.games):
            part = batch.take(slice(start, start + self.games))
            if self.search and not sampler:
                parts.append(self._play_by_search(part, self.search))
            else:
                parts.append(self._play_by_sampler(part, sampler or Greedy()))
        return Rollout(*map(torch.cat, zip(*parts, strict=True)))

    def running(self) -> AbstractContextManager[None]:
        """Within this block, calls of the models have the engine's speed-ups. The plain one has none."""
        return nullcontext()

    def clear_caches(self) -> None:
        """Make what is played next independent, to the last bit, of what was played before."""

    def _answer(self, batch: Batch) -> Answer:
        return partial(ask_oracle, self.players.oracle, batch)

    def _play_by_sampler(self, batch: Batch, sampler: Sampler) -> Rollout:
        return rollout(self.players, batch, self.rules, sampler, stop_at=self.rules.decoding.stop_at)[0]

    def _play_by_search(self, batch: Batch, search: Search) -> Rollout:
        players, rules = self.players, self.rules
        decoder = BeamDecoder(players.qgen, batch.features, rules, search)
        with self.running():
            answer = self._answer(batch)
            dialogues = play_dialogues(players, batch, rules, decoder.ask, answer, rules.decoding.stop_at)
            guesses, _ = guess(players, batch, *dialogues, Greedy())
        return Rollout(decoder.words, *dialogues, guesses, guesses == batch.targets)
