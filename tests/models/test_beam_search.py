"""Beam search against slow versions that hold one path at a time."""

from itertools import product

import pytest
import torch

from guesswhat.data.vocabulary import MARK, PAD, STOP
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.search import Greedy
from guesswhat.models.base import Sizes
from guesswhat.models.beam_search import Search, best_question, search
from tests.support.tiny import RULES, make_batch, make_players, spoken

TINY = Sizes(words=10, categories=3, features=5)  # it can say <stop>, ?, and three words
SAYABLE, GAMES = range(STOP, TINY.words), 8
LITERAL = Search(max_words=4, min_words=0, length_penalty=0, pool=False)
KINDS = [{}, {"decoder": "right-to-left"}, {"model": "lstm"}, {"decoder": "bidirectional"}]


@pytest.fixture(autouse=True)
def _no_grad():
    with torch.no_grad():
        yield


def setting(**kind):
    qgen = make_players(TINY, **kind).qgen
    for name, weights in qgen.named_parameters():
        if name.endswith("output.bias"):
            weights[[STOP, MARK]] = torch.tensor(
                [-4.0, -1.5]
            )  # so that the best question is seldom the shortest
    return qgen, (torch.randn(GAMES, 8), 3 * torch.randn(GAMES, 8)), torch.randn(GAMES, 5)


def states(qgen, memory, features, direction, words):
    """The states that predicted each of `words`, and, unless they end, the next one."""
    trail = [qgen.first_state(memory, features, direction)]
    for word in words:
        if word > MARK:
            trail.append(qgen.next_state(trail[-1], torch.tensor([word]), features, direction))
    return torch.stack([h for h, _ in trail], 1)


def one_game(memory, features, game):
    return (memory[0][game, None], memory[1][game, None]), features[game, None]


def literal_search(qgen, start, k, longest):
    """Su's procedure: k paths a direction; each word and path is scored against every path of the other
    direction, and averaged; the best k go on; once both hold a finished sentence, the best of those wins."""

    def finished(words):
        return len(words) == longest or (words and words[-1] <= MARK)

    beams = [[(0.0, [])], [(0.0, [])]]
    while not all(any(finished(words) for _, words in beam) for beam in beams):
        longer = []
        for direction, beam in enumerate(beams):
            candidates = [path for path in beam if finished(path[1])]
            for score, words in (path for path in beam if not finished(path[1])):
                against = []
                for _, other in beams[1 - direction]:
                    h, others = (
                        states(qgen, *start, direction, words)[:, -1:],
                        states(qgen, *start, 1 - direction, other),
                    )
                    joined = qgen.attend(
                        h, others, torch.ones(1, 1, others.shape[1], dtype=torch.bool), direction
                    )
                    against.append(qgen.logits(joined, direction).log_softmax(2)[0, 0])
                mean = sum(against) / len(against)
                candidates += [(score + float(mean[word]), [*words, word]) for word in SAYABLE]
            longer.append(sorted(candidates, reverse=True)[:k])
        beams = longer
    return max(
        (score, direction, words)
        for direction in (0, 1)
        for score, words in beams[direction]
        if finished(words)
    )


@pytest.mark.parametrize("k", [1, 2, 3])
def test_with_its_additions_off_it_is_the_texts_procedure(k):
    qgen, memory, features = setting(decoder="bidirectional")
    rules = LITERAL._replace(beam=k)
    (_, scores), found = search(qgen, memory, features, rules), best_question(qgen, memory, features, rules)
    for game in range(GAMES):
        score, direction, words = literal_search(qgen, one_game(memory, features, game), k, rules.max_words)
        body, end = [word for word in words if word > MARK], [word for word in words if word <= MARK]
        assert spoken(found[game]) == (body[::-1] if direction else body) + end
        assert float(scores[game].max()) == pytest.approx(score, abs=1e-4)
    assert len(found.unique(dim=0)) > 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules", [LITERAL, Search(max_words=4), Search(max_words=4, min_words=2, length_penalty=0.5)]
)
@pytest.mark.parametrize("kind", KINDS[:3], ids=str)
def test_a_wide_search_in_one_direction_is_exhaustive(kind, rules):
    qgen, memory, features = setting(**kind)
    every = [
        [*body, end] for n in range(4) for body in product(SAYABLE[2:], repeat=n) for end in (STOP, MARK)
    ]
    every += map(list, product(SAYABLE[2:], repeat=4))
    every = [words for words in every if words[-1] != MARK or len(words) > rules.min_words]

    def score(words):
        h = torch.cat([states(qgen, *one_game(memory, features, game), 0, words) for game in range(3)])
        return (
            qgen.logits(h).log_softmax(2)[:, range(len(words)), words].sum(1)
            / len(words) ** rules.length_penalty
        )

    best, which = torch.stack(list(map(score, every))).max(0)
    words, scores = search(qgen, memory, features, rules._replace(beam=200))
    assert [spoken(row) for row in words[:3]] == [every[index] for index in which]
    torch.testing.assert_close(scores[:3, 0], best)


@pytest.mark.parametrize("kind", KINDS[:3], ids=str)
def test_a_beam_of_one_is_greedy(kind):
    players, batch = make_players(seed=3, **kind), make_batch(40)
    players.qgen.double()  # the two round differently, and in float32 that can break a tie
    batch = batch._replace(features=batch.features.double())
    engine = new_engine(players, RULES, search=Search(2, RULES.max_words))
    wider, greedy = engine.play(batch), engine.play(batch, Greedy())
    engine.search = Search(1, RULES.max_words)
    assert torch.equal(engine.play(batch).questions, greedy.questions)
    assert not torch.equal(wider.questions, greedy.questions)


def test_the_pool_keeps_a_finished_question_that_the_beam_would_lose():
    qgen, memory, features = setting()
    memory, features = (torch.randn(300, 8), 3 * torch.randn(300, 8)), torch.randn(300, 5)
    kept, lost = (
        search(qgen, memory, features, LITERAL._replace(beam=2, pool=pool))[1] for pool in (True, False)
    )
    assert (kept > lost + 1e-3).any()


def test_a_right_to_left_winner_comes_out_in_reading_order():
    qgen, memory, features = setting(decoder="bidirectional")
    qgen.output.weight.zero_()  # now left to right is unsure of everything, and loses
    qgen.output.bias.zero_()
    rules = Search(2, 5, min_words=3, may_stop=False)
    words, scores = search(qgen, memory, features, rules)
    assert (scores.argmax(1) == 1).all()
    written, read = (
        [[w for w in row if w > MARK] for row in x.tolist()]
        for x in (words[:, 1], best_question(qgen, memory, features, rules))
    )
    assert [row[::-1] for row in written] == read != written


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_no_question_is_empty(kind, beam, device):
    players = make_players(**kind).to(device)
    for name, weights in players.qgen.named_parameters():
        if name.endswith("output.bias"):
            weights[[STOP, MARK]] = torch.tensor([-50.0, 50.0], device=device)  # it would end at once
    for shortest, sampler in ((1, None), (1, Greedy()), (3, None)):
        engine = new_engine(players, RULES, search=Search(beam, RULES.max_words, shortest))
        questions = engine.play(make_batch(device=device), sampler).questions
        assert (questions[..., :shortest] > MARK).all()
        assert (questions[..., shortest] == MARK).all()
        assert (questions[..., shortest + 1 :] == PAD).all()
