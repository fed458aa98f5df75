"""Beam search for the next question of a batch of games, in one direction or in two at once (Su 2019).

game/search.py calls `best_question` in evaluation. The bidirectional QGen (question generator) calls `search`
in pretraining, to predict each direction's question. Its two directions attend to each other's states.

Terms:
- A *direction* is an order of writing: left to right, or right to left. Each direction has its own beam.
  *Reading order* is left to right, however the question was written.
- A *path* is a question being written, and its *score* is the sum of its words' log-probabilities.
- A beam has `Search.beam` *places*, each of which holds one path or is empty.
- A path is *finished* by an end token, which is `?` (MARK) or `<stop>`, or by reaching `max_words`. Only
  ordinary words have higher tokens than MARK.
- `memory` is the state of QGen's encoder after the dialogue so far, and `features` are the image features.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from guesswhat.config.settings import EvaluateSettings, GameSettings
from guesswhat.data.vocabulary import MARK, PAD, STOP
from guesswhat.models.qgen import NEVER, QGen
from guesswhat.models.reader import State

# With `Search.pool`, this is subtracted from a finished path's score when the next beam is chosen, so that
# any unfinished path takes its place.
_FINISHED_PENALTY = 1e4


class Search(NamedTuple):
    """The settings of a beam search. Su (2019) uses `pool=False`, `min_words=0` and `length_penalty=0`."""

    beam: int = 1  # the number of paths that are kept for each game and direction
    max_words: int = 12  # the most tokens in a question, its end token included
    min_words: int = 1  # the fewest words before `?`
    length_penalty: float = 1.0  # finished paths are compared by score / length ** length_penalty
    # If true, the best finished path is remembered outside the beam, which frees its place for another path.
    # If false, finished paths stay in the beam and compete with the unfinished ones.
    pool: bool = True
    may_stop: bool = True  # whether a path may hold `<stop>`, which ends the dialogue

    @classmethod
    def of(cls, settings: EvaluateSettings, rules: GameSettings) -> Self:
        """Return the search that the sections `evaluate` and `game` of params.yaml ask for."""
        return cls(settings.beam, rules.max_words, settings.min_words, settings.length_penalty)


@dataclass
class _Beam:
    """One direction's paths, for the games that are still searched. An empty place has the score -inf."""

    words: Tensor  # [games, beam, max_words]
    scores: Tensor  # [games, beam]
    unfinished: Tensor  # [games, beam]: false for finished paths and empty places
    lengths: Tensor  # [games, beam]: the number of tokens, including the one being chosen
    # The decoder's LSTM state that predicts the next word, each [games, beam, hidden].
    h: Tensor
    c: Tensor
    # [games, beam, max_words, hidden]: h at each step, for the other direction to attend to. With only one
    # direction nothing attends to it, so the last dimension has size 0.
    past_h: Tensor

    def take(self, index: Tensor | tuple[Tensor, Tensor]) -> "_Beam":
        """Return a copy with every field indexed: by games, or by games and places in the beam."""
        return _Beam(
            words=self.words[index],
            scores=self.scores[index],
            unfinished=self.unfinished[index],
            lengths=self.lengths[index],
            h=self.h[index],
            c=self.c[index],
            past_h=self.past_h[index],
        )


def best_question(
    qgen: QGen, memory: State, features: Tensor, rules: Search, banned: Tensor | None = None
) -> Tensor:
    """Return each game's best question [games, words] from any direction, in reading order."""
    words, scores = search(qgen, memory, features, rules, banned)
    in_reading_order = [qgen.reorder(words[:, direction], direction) for direction in range(qgen.directions)]
    questions = torch.stack(in_reading_order, 1)  # [games, directions, words]
    best_direction = scores.argmax(1)  # direction 0 wins a tie
    games = torch.arange(len(words), device=words.device)
    return questions[games, best_direction]


@torch.no_grad()
def search(
    qgen: QGen, memory: State, features: Tensor, rules: Search, banned: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return each direction's best finished path, and that path's score after the length penalty.

    The paths [games, directions, words] are in their order of writing; the scores are [games, directions].
    No game gets one of its `banned` questions [games, questions, words], which are in reading order.
    """
    directions = range(qgen.directions)
    games = torch.arange(len(features), device=features.device)  # the games whose search is not over
    beams = [_first_beam(qgen, memory, features, rules, direction) for direction in directions]
    best_words = games.new_full((len(games), qgen.directions, rules.max_words), PAD)
    best_scores = features.new_full((len(games), qgen.directions), -torch.inf)

    for position in range(rules.max_words):
        # 1. Score every next word of every path. The directions attend to each other, so both are scored
        # before either beam is extended.
        for beam in beams:
            beam.lengths += beam.unfinished
            if qgen.directions > 1:
                beam.past_h[:, :, position] = beam.h
        log_probs = [_next_log_probs(qgen, beams, direction, position) for direction in directions]

        # 2. Extend each path by one token, and keep the best `rules.beam` of the results.
        for direction in directions:
            if banned is not None:
                banned_as_written = qgen.reorder(banned[games], direction)
                _ban(log_probs[direction], beams[direction].words, banned_as_written, position)
            beams[direction] = _extend(beams[direction], log_probs[direction], position, rules)

        # 3. Note the best finished path. Without a pool, only the paths that are in the beam now count.
        for direction in directions:
            words, scores = _best_finished(beams[direction], rules)
            if rules.pool:
                is_best = scores > best_scores[games, direction]
            else:
                is_best = torch.ones_like(games, dtype=torch.bool)
            best_words[games[is_best], direction] = words[is_best]
            best_scores[games[is_best], direction] = scores[is_best]

        # 4. Drop the games whose search is over, and step the decoders of the others.
        goes_on = ~_is_over(beams, best_scores[games], rules)
        games = games[goes_on]
        if len(games) == 0:
            break
        beams = [beam.take(goes_on) for beam in beams]
        features_by_path = features[games].repeat_interleave(rules.beam, 0)
        for direction in directions:
            _step_decoder(qgen, beams[direction], features_by_path, direction, position)
    return best_words, best_scores


def _first_beam(qgen: QGen, memory: State, features: Tensor, rules: Search, direction: int) -> _Beam:
    """Return a beam that holds one path for each game, with no words yet."""
    h, c = qgen.first_state(memory, features, direction)
    games, hidden_size = h.shape
    scores = h.new_full((games, rules.beam), -torch.inf)
    scores[:, 0] = 0
    is_path = scores == 0
    attended_size = hidden_size if qgen.directions > 1 else 0
    return _Beam(
        words=torch.full((games, rules.beam, rules.max_words), PAD, device=h.device),
        scores=scores,
        unfinished=is_path,
        # The path starts at length 0. An empty place gets length 1, since attention over no state is NaN.
        lengths=(~is_path).long(),
        h=h[:, None].expand(-1, rules.beam, -1),
        c=c[:, None].expand(-1, rules.beam, -1),
        past_h=h.new_zeros(games, rules.beam, rules.max_words, attended_size),
    )


def _next_log_probs(qgen: QGen, beams: list[_Beam], direction: int, position: int) -> Tensor:
    """Return each path's log-probability of each next word [games, beam, vocabulary].

    With two directions, a path attends to each path of the other beam in turn, and the results are averaged.
    """
    h = beams[direction].h
    if len(beams) == 1:
        return qgen.logits(h).log_softmax(2)

    other = beams[1 - direction]
    is_path = other.scores > -torch.inf
    weights = is_path / is_path.sum(1, keepdim=True)  # [games, beam]: 0 for an empty place
    # [games, beam, steps]: the steps that each of the other direction's paths has reached.
    known = torch.arange(position + 1, device=h.device) < other.lengths[..., None]
    games, width, _ = h.shape
    mean = h.new_zeros(games, width, qgen.sizes.words)
    for place in range(width):
        other_states = other.past_h[:, place, : position + 1]  # [games, steps, hidden]
        attended = qgen.attend(h, other_states, known[:, place, None], direction)
        log_probs = qgen.logits(attended, direction).log_softmax(2)  # [games, beam, vocabulary]
        mean.addcmul_(log_probs, weights[:, place, None, None])  # mean += log_probs * weight
    return mean


def _ban(log_probs: Tensor, words: Tensor, banned: Tensor, position: int) -> None:
    """Set `log_probs` to -inf for each next word that would finish a path as one of the banned questions.

    `words` [games, beam, max_words] are the paths, and `banned` is [games, banned questions, max_words].
    """
    _, width, max_words = words.shape
    path_prefix = words[:, :, None, :position]  # [games, beam, 1, position]
    banned_prefix = banned[:, None, :, :position]  # [games, 1, banned questions, position]
    # The tensors below are [games, beam, banned questions].
    begins_alike = (path_prefix == banned_prefix).all(3)
    banned_word = banned[:, None, :, position].expand(-1, width, -1)
    ends_here = (banned_word == MARK) | (position + 1 == max_words)
    penalty = torch.where(begins_alike & ends_here, -torch.inf, 0).to(log_probs.dtype)
    log_probs.scatter_add_(2, banned_word, penalty)


def _extend(beam: _Beam, log_probs: Tensor, position: int, rules: Search) -> _Beam:
    """Return the beam of the best paths that are one token longer. This overwrites `log_probs`.

    A finished path competes too: its only continuation is padding, which leaves its score as it is.
    """
    is_ruled_out = log_probs < NEVER / 2  # QGen gives the logit NEVER to tokens that it may not write
    log_probs.masked_fill_(is_ruled_out | ~beam.unfinished[..., None], -torch.inf)
    if position < rules.min_words:
        log_probs[..., MARK] = -torch.inf
    if not rules.may_stop:
        log_probs[..., STOP] = -torch.inf
    log_probs[..., PAD] = torch.where(beam.unfinished, -torch.inf, 0)

    scores = log_probs.add_(beam.scores[..., None])  # [games, beam, vocabulary]
    priorities = scores.clone()
    if rules.pool:
        priorities[..., PAD] -= _FINISHED_PENALTY
    chosen = priorities.flatten(1).topk(rules.beam).indices  # [games, beam]: indices of (path, word) pairs
    vocabulary_size = scores.shape[2]
    parent = chosen // vocabulary_size  # the place of the path that is extended
    word = chosen % vocabulary_size

    games = torch.arange(len(word), device=word.device)[:, None]
    longer = beam.take((games, parent))
    longer.words[:, :, position] = word
    longer.scores = scores.flatten(1).gather(1, chosen)
    is_path = longer.scores > -torch.inf
    has_room = position + 1 < rules.max_words
    longer.unfinished = (word > MARK) & is_path & has_room
    return longer


def _best_finished(beam: _Beam, rules: Search) -> tuple[Tensor, Tensor]:
    """Return the words and the penalised score of each game's best finished path; -inf if there is none."""
    penalised = beam.scores / beam.lengths**rules.length_penalty
    scores, places = penalised.masked_fill(beam.unfinished, -torch.inf).max(1)
    games = torch.arange(len(places), device=places.device)
    return beam.words[games, places], scores


def _is_over(beams: list[_Beam], best_scores: Tensor, rules: Search) -> Tensor:
    """Return for each game whether every direction has finished a path, and no unfinished path can win."""
    all_have_finished = (best_scores > -torch.inf).all(1)
    if len(beams) > 1 and not rules.pool:  # Su's procedure does not wait for the unfinished paths
        return all_have_finished
    unfinished_scores = torch.cat(
        [beam.scores.masked_fill(~beam.unfinished, -torch.inf) for beam in beams], 1
    )
    # More words can only lower a score, which is negative. So an unfinished path's penalised score is
    # highest if the path keeps its present score and reaches `max_words`.
    upper_bound = unfinished_scores.amax(1) / rules.max_words**rules.length_penalty
    return all_have_finished & (upper_bound <= best_scores.amax(1))


def _step_decoder(qgen: QGen, beam: _Beam, features_by_path: Tensor, direction: int, position: int) -> None:
    """Feed each path's word at `position` to the decoder, and store the new states in the beam."""
    state = (beam.h.flatten(0, 1), beam.c.flatten(0, 1))
    words = beam.words[:, :, position].flatten().clone()  # copied, as a user's QGen could change its input
    h, c = qgen.next_state(state, words, features_by_path, direction)
    beam.h = h.view_as(beam.h)
    beam.c = c.view_as(beam.h)
