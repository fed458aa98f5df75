"""Beam search for a batch of games, in one direction or in two at once (Su 2019)."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import torch
from torch import Tensor

from guesswhat.config.settings import EvaluateSettings, GameSettings
from guesswhat.data.vocabulary import MARK, PAD, STOP
from guesswhat.models.qgen import NEVER, QGen
from guesswhat.models.reader import State

_LAST_RESORT = 1e4  # taken off the rank of a finished path that the pool already holds


class Search(NamedTuple):
    """Su's procedure has `pool` off, and `min_words` and `length_penalty` at 0."""

    beam: int = 1
    max_words: int = 12  # with the end token. A path that is cut here counts as finished
    min_words: int = 1  # before the end token
    length_penalty: float = 1.0  # finished paths are ranked by log p / length ** length_penalty
    pool: bool = True  # a finished path is remembered, and gives up its place in the beam
    may_stop: bool = True  # whether `<stop>` can be said

    @classmethod
    def of(cls, settings: EvaluateSettings, rules: GameSettings) -> Self:
        return cls(settings.beam, rules.max_words, settings.min_words, settings.length_penalty)


@dataclass
class _Paths:
    """One direction's paths, each field [games, beam, ...]. A place that holds none has the score -inf."""

    words: Tensor
    scores: Tensor
    going: Tensor
    h: Tensor
    c: Tensor
    states: Tensor  # h at each step, for the other direction to attend to
    steps: Tensor

    def take(self, index: Tensor | tuple[Tensor, Tensor]) -> "_Paths":
        return _Paths(*(getattr(self, each.name)[index] for each in fields(self)))


@torch.no_grad()
def search(
    qgen: QGen, memory: State, features: Tensor, rules: Search, banned: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return each direction's best finished path [games, directions, words], as it wrote it, and its score.

    No game gets one of its `banned` questions [games, any, words].
    """
    directions, games = range(qgen.directions), torch.arange(len(features), device=features.device)
    paths = [
        _first(qgen.first_state(memory, features, direction), rules, len(directions) > 1)
        for direction in directions
    ]
    words = games.new_full((len(games), len(directions), rules.max_words), PAD)
    scores = features.new_full((len(games), len(directions)), -torch.inf)
    for position in range(rules.max_words):
        for own in paths:
            own.states[:, :, position] = own.h[..., : own.states.shape[-1]]
            own.steps += own.going
        log_probs = [_log_probs(qgen, paths, direction, position) for direction in directions]
        if banned is not None:
            for direction in directions:
                _ban(
                    log_probs[direction],
                    paths[direction].words,
                    qgen.reorder(banned[games], direction),
                    position,
                )
        paths = [_extend(paths[direction], log_probs[direction], position, rules) for direction in directions]
        for direction, own in enumerate(paths):
            ranked = (own.scores / own.steps**rules.length_penalty).masked_fill(own.going, -torch.inf)
            best, place = ranked.max(1)
            new = best > scores[games, direction] if rules.pool else torch.ones_like(games, dtype=torch.bool)
            words[games[new], direction] = own.words[new, place[new]]
            scores[games[new], direction] = best[new]
        left = ~_is_over(paths, scores[games], rules)
        if not len(games := games[left]):
            break
        paths, images = [own.take(left) for own in paths], features[games].repeat_interleave(rules.beam, 0)
        for direction, own in enumerate(paths):
            state = own.h.flatten(0, 1), own.c.flatten(0, 1)
            last_words = own.words[:, :, position].flatten().clone()  # a plug-in could change them in place
            own.h, own.c = (x.view_as(own.h) for x in qgen.next_state(state, last_words, images, direction))
    return words, scores


def best_question(
    qgen: QGen, memory: State, features: Tensor, rules: Search, banned: Tensor | None = None
) -> Tensor:
    """Return the winner [games, words], in reading order. A tie goes to the first direction."""
    words, scores = search(qgen, memory, features, rules, banned)
    readable = torch.stack([qgen.reorder(own, direction) for direction, own in enumerate(words.unbind(1))], 1)
    return readable[torch.arange(len(words), device=words.device), scores.argmax(1)]


def _first(state: State, rules: Search, attended: bool) -> _Paths:
    h, c = (x[:, None].expand(-1, rules.beam, -1) for x in state)
    scores = h.new_full(h.shape[:2], -torch.inf)
    scores[:, 0] = 0
    words = torch.full((*scores.shape, rules.max_words), PAD, device=h.device)
    states = h.new_zeros(*words.shape, h.shape[2] if attended else 0)
    return _Paths(words, scores, scores == 0, h, c, states, (scores != 0).long())


def _log_probs(qgen: QGen, paths: list[_Paths], direction: int, position: int) -> Tensor:
    """Return each path's log p of each next word, averaged over the paths of the other direction."""
    h = paths[direction].h
    if len(paths) == 1:
        return qgen.logits(h).log_softmax(2)
    other = paths[1 - direction]
    present = other.scores > -torch.inf
    weights = present / present.sum(1, keepdim=True)
    known = torch.arange(position + 1, device=h.device) < other.steps[..., None]
    total = h.new_zeros(*h.shape[:2], qgen.sizes.words)
    for place in range(h.shape[1]):
        joined = qgen.attend(h, other.states[:, place, : position + 1], known[:, place, None], direction)
        total.addcmul_(qgen.logits(joined, direction).log_softmax(2), weights[:, place, None, None])
    return total


def _ban(log_probs: Tensor, words: Tensor, banned: Tensor, position: int) -> None:
    """Rule out each word that would make a path one of the banned questions."""
    last = banned[:, None, :, position].expand(-1, words.shape[1], -1)  # [games, beam, banned]
    same = (words[:, :, None, :position] == banned[:, None, :, :position]).all(3)
    completes = same & ((last == MARK) | (position + 1 == words.shape[2]))
    log_probs.scatter_add_(2, last, torch.where(completes, -torch.inf, 0).to(log_probs.dtype))


def _extend(paths: _Paths, log_probs: Tensor, position: int, rules: Search) -> _Paths:
    """Keep the best of all the paths that are one word longer, and of those that are finished."""
    log_probs.masked_fill_((log_probs < NEVER / 2) | ~paths.going[..., None], -torch.inf)
    if position < rules.min_words:
        log_probs[..., MARK] = -torch.inf
    if not rules.may_stop:
        log_probs[..., STOP] = -torch.inf
    log_probs[..., PAD] = torch.where(paths.going, -torch.inf, 0)  # a finished path goes on with padding
    scores = log_probs.add_(paths.scores[..., None])
    ranks = scores.clone()
    ranks[..., PAD] -= _LAST_RESORT * rules.pool
    chosen = ranks.flatten(1).topk(rules.beam).indices
    word = chosen % scores.shape[2]
    longer = paths.take((torch.arange(len(word), device=word.device)[:, None], chosen // scores.shape[2]))
    longer.words[:, :, position], longer.scores = word, scores.flatten(1).gather(1, chosen)
    longer.going = (word > MARK) & (longer.scores > -torch.inf) & (position + 1 < rules.max_words)
    return longer


def _is_over(paths: list[_Paths], best: Tensor, rules: Search) -> Tensor:
    all_finished = (best > -torch.inf).all(1)
    if len(paths) > 1 and not rules.pool:
        return all_finished
    going = torch.cat([own.scores.masked_fill(~own.going, -torch.inf) for own in paths], 1)
    return all_finished & (going.amax(1) / rules.max_words**rules.length_penalty <= best.amax(1))
