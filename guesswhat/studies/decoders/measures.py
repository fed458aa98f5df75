"""How well a QGen writes the recorded questions, given the recorded dialogue before each."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from guesswhat.data.games.features import Features
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import MARK, PAD, STOP, UNKNOWN
from guesswhat.models.qgen.search import Search, best_question
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen

BINS, _GAMES = 6, 128


def clock(device: torch.device) -> float:
    """On a CPU, the processor's time, which other work on the machine does not stretch."""
    return time.process_time() if device.type == "cpu" else time.perf_counter()


def _batches(games: Games, features: Features, qgen: Seq2SeqQGen) -> Iterator[list[Tensor]]:
    for rows in games.successful().split(_GAMES):
        inputs = *games.dialogues(rows), features.of(games.picture_ids[rows])
        yield [x.to(qgen.output.weight.device) for x in inputs]


def _words(questions: Tensor) -> list[list[int]]:
    return [[word for word in row if word > MARK] for row in questions.tolist()]


def agreement(written: Sequence[list[int]], recorded: Sequence[list[int]]) -> dict[str, float]:
    """Return the percent of recorded words matched, counting from each end. `<unk>` matches nothing."""
    pairs, measures = list(zip(written, recorded, strict=True)), {}
    for count in (1, 4):
        for end, step in (("first", 1), ("last", -1)):
            ends = [(ours[::step], theirs[::step][:count]) for ours, theirs in pairs]
            right = sum(
                a == b != UNKNOWN for ours, theirs in ends for a, b in zip(ours, theirs, strict=False)
            )
            measures[f"{end}_{count}"] = 100 * right / max(1, sum(len(theirs) for _, theirs in ends))
    return measures | {"exact": 100 * sum(a == b and UNKNOWN not in b for a, b in pairs) / len(pairs)}


@torch.no_grad()
def free_decoding(qgen: Seq2SeqQGen, games: Games, features: Features, search: Search) -> dict[str, float]:
    """A question was asked at each of these turns, so `<stop>` is ruled out."""
    written, recorded, seconds = [], [], 0.0
    for inputs in _batches(games, features, qgen):
        (h, c), seen, targets = qgen.examples(*inputs)
        asked, began = targets[:, 0] != STOP, clock(h.device)
        written += _words(
            best_question(qgen, (h[asked], c[asked]), seen[asked], search._replace(may_stop=False))
        )
        seconds += clock(h.device) - began
        recorded += _words(targets[asked])
    return agreement(written, recorded) | {"ms": 1000 * seconds / len(written)}


@torch.no_grad()
def by_position(qgen: Seq2SeqQGen, games: Games, features: Features) -> Iterator[dict[str, float | bool]]:
    """Yield the accuracy with teacher forcing in each of `BINS` parts of a question, in the order of writing.

    The second half is just the words that the other direction has already read, if it is given the true ones.
    """
    counts: dict[tuple[bool, bool], Tensor] = defaultdict(lambda: torch.zeros(2, BINS))
    for inputs in _batches(games, features, qgen):
        targets = qgen.examples(*inputs)[2].cpu()
        place, length = torch.arange(targets.shape[1]), (targets > MARK).sum(1, keepdim=True)
        bins = (BINS * place // length.clamp_min(1))[targets != PAD]
        is_word = (targets > MARK)[targets != PAD]
        for free_partner in (False, True)[: qgen.directions]:
            logits, words = (qgen.without_leak if free_partner else qgen)(*inputs)
            right = ((logits.argmax(1) == words) & (words != UNKNOWN)).cpu().view(qgen.directions, -1)
            for backward, own in zip(qgen.right_to_left, right, strict=True):
                hits = bins[is_word & own].bincount(minlength=BINS), bins[is_word].bincount(minlength=BINS)
                counts[backward, free_partner] += torch.stack(hits)
    for (backward, free_partner), (right, total) in counts.items():
        for part in total.nonzero()[:, 0].tolist():
            where = {"backward": backward, "free_partner": free_partner, "position": (part + 0.5) / BINS}
            yield where | {"accuracy": 100 * float(right[part] / total[part])}
