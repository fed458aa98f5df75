"""Train and measure one decoder at one seed, on the project's games or on any file of dialogues.

How well a QGen writes the recorded questions, given the recorded dialogue before each.
"""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import GameSettings, MethodSettings, QGenSettings, RLSettings, rules_of
from guesswhat.data.features import Features
from guesswhat.data.records import Game, Object, Picture, split_sizes
from guesswhat.data.sources.layouts import read_dialogues
from guesswhat.data.table import to_table
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import MARK, PAD, STOP, UNKNOWN, Vocabulary
from guesswhat.data.wording import tokenize
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.models.beam_search import Search, best_question
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.storage.curve import Curve
from guesswhat.training.pretrain_qgen import train_qgen
from guesswhat.training.trainer import one_game_a_picture, train_rl

_FEWEST = 10


class Corpus(NamedTuple):
    train: Games
    valid: Games
    test: Games
    vocabulary: Vocabulary
    features: Features


def text_corpus(path: Path, min_word_count: int) -> Corpus:
    """Split the dialogues at random, 70 / 15 / 15. Only their text is used, so QGen is blind."""
    blank, nothing = Picture(0, "", 1, 1), [Object(0, "", 0, (0, 0, 1, 1))]
    games = [Game(0, "success", blank, nothing, 0, *turns) for turns in read_dialogues(path) if turns[0]]
    if len(games) < _FEWEST:
        raise GuessWhatError(f"{path}: {len(games)} dialogues hold a question, and the study needs {_FEWEST}")
    random.Random(0).shuffle(games)
    held_out = split_sizes(len(games))["test"]
    splits = games[2 * held_out :], games[held_out : 2 * held_out], games[:held_out]
    words = Counter(word for game in splits[0] for question in game.questions for word in tokenize(question))
    vocabulary = Vocabulary.build(words, [], min_word_count)
    train, valid, test = (Games.from_table(to_table(split), vocabulary) for split in splits)
    return Corpus(train, valid, test, vocabulary, Features(torch.tensor([0]), torch.zeros(1, 0), {}))


DECODERS = ("left-to-right", "right-to-left", "bidirectional", "bidirectional, second pass")


class Measured(NamedTuple):
    beams: list[dict[str, Any]]  # the measures of free decoding and of play, for each width of beam
    positions: list[dict[str, Any]]


def equal_budget(settings: QGenSettings, decoder: str, seed: int, epochs: int) -> QGenSettings:
    """Give every decoder `epochs` passes over the data. The second pass takes the last third of them."""
    second = epochs // 3 if decoder == DECODERS[-1] else 0
    budget: dict[str, Any] = {"epochs": epochs - second, "second_pass": second, "patience": epochs}
    budget["decoder"] = decoder.split(",")[0]
    return replace(settings, model="seq2seq", arguments={}, seed=seed, **budget)


@dataclass(frozen=True)
class Study:
    corpus: Corpus
    qgen: QGenSettings
    epochs: int
    searches: list[Search]
    rules: GameSettings
    method: MethodSettings
    rl: RLSettings
    device: torch.device

    def run(self, decoder: str, seed: int, others: Players | None) -> Measured:
        """With the `others`' Oracle and Guesser, it plays the test games too, before RL and after it."""
        train, valid, test, vocabulary, features = self.corpus
        began, settings = clock(self.device), equal_budget(self.qgen, decoder, seed, self.epochs)
        qgen, _ = train_qgen(train, valid, vocabulary, features, settings, self.device)
        assert isinstance(qgen, Seq2SeqQGen)
        name = {"decoder": decoder, "seed": seed}
        cost = {
            "training_s": clock(self.device) - began,
            "weights": sum(x.numel() for x in qgen.parameters()),
        }
        beams = [
            name | {"beam": search.beam} | free_decoding(qgen, test, features, search) | cost
            for search in self.searches
        ]
        positions = [name | row for row in by_position(qgen, test, features)]
        if others:
            players = others._replace(qgen=qgen).to(self.device)
            self._play(players, self.rules, beams, "before_rl")
            games = one_game_a_picture(train, features, self.device), Batch.of(valid, features, self.device)
            rl = replace(self.rl, cuda_graph=False)
            list(
                train_rl(
                    players, *games, self.method, self.rules, rl, seed, Curve(), f"{decoder}, seed {seed}"
                )
            )
            self._play(players, rules_of(self.method, self.rules), beams, "after_rl")
        return Measured(beams, positions)

    def _play(self, players: Players, rules: GameSettings, beams: list[dict[str, Any]], key: str) -> None:
        test = Batch.of(self.corpus.test, self.corpus.features, self.device)
        for row, search in zip(beams, self.searches, strict=True):
            row[key] = 100 * float(new_engine(players, rules, search=search).play(test).won.double().mean())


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
