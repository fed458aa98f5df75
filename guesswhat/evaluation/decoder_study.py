"""The study of QGen's decoders: train a QGen with one decoder and one seed, and measure it on the test games.

A *decoder* writes a question from left to right, from right to left, or from both ends at once
(bidirectional). The study measures three things:

- *free decoding*: how well the question that QGen writes matches the recorded one, which is the dataset's
  question at that turn, given the recorded dialogue before it;
- the accuracy of each next word under teacher forcing, by its position in the question. This shows the *leak*
  of a bidirectional decoder. Its two directions see each other's states, and under teacher forcing the other
  direction has been fed the true words. Past the middle of a question, those include the word to predict;
- the percentage of games won, before and after RL. This is skipped for a corpus that has only text.

stages/study.py runs it for every decoder and seed, and report/decoder_study.py writes up the results.
"""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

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
from guesswhat.training.pretrain_qgen import train_qgen
from guesswhat.training.trainer import Trainer, TrainerSettings, one_game_per_picture

# A bidirectional decoder whose last epochs, called the second pass, train without the leak.
SECOND_PASS = "bidirectional, second pass"
# The name of each decoder in the study, and its value of `qgen.decoder`.
_DIRECTIONS: dict[str, Literal["left-to-right", "right-to-left", "bidirectional"]] = {
    "left-to-right": "left-to-right",
    "right-to-left": "right-to-left",
    "bidirectional": "bidirectional",
    SECOND_PASS: "bidirectional",
}
DECODERS = tuple(_DIRECTIONS)

POSITION_BINS = 6  # accuracy is reported for this many equal parts of a question
_MIN_DIALOGUES = 10
_BATCH_SIZE = 128  # games


class Corpus(NamedTuple):
    """The data that the study runs on."""

    train: Games
    valid: Games
    test: Games
    vocabulary: Vocabulary
    features: Features


class DecoderResults(NamedTuple):
    """The results of one decoder with one seed, as rows for two tables."""

    beams: list[dict[str, Any]]  # a row for each beam width: free decoding, cost, and games won
    positions: list[dict[str, Any]]  # the rows of `accuracy_by_position`


@dataclass(frozen=True, kw_only=True)
class DecoderStudy:
    """What all the decoders are trained and measured with."""

    corpus: Corpus
    qgen: QGenSettings
    epochs: int  # of pretraining
    searches: list[Search]  # the settings of beam search, one for each beam width
    rules: GameSettings
    method: MethodSettings  # the RL method that trains every decoder
    rl: RLSettings
    device: torch.device

    def run(self, decoder: str, seed: int, pretrained: Players | None) -> DecoderResults:
        """Train and measure a QGen with this decoder.

        If `pretrained` is given, the new QGen also plays games with that Oracle and Guesser.
        """
        train, valid, test, vocabulary, features = self.corpus
        settings = equal_budget(self.qgen, decoder, seed, self.epochs)
        began = _clock(self.device)
        qgen, _ = train_qgen(train, valid, vocabulary, features, settings=settings, device=self.device)
        assert isinstance(qgen, Seq2SeqQGen)
        cost = {
            "training_s": _clock(self.device) - began,
            "weights": sum(weights.numel() for weights in qgen.parameters()),
        }

        labels = {"decoder": decoder, "seed": seed}
        beams = []
        for search in self.searches:
            beams.append(labels | {"beam": search.beam} | free_decoding(qgen, test, features, search) | cost)
        positions = [labels | row for row in accuracy_by_position(qgen, test, features)]

        if pretrained:
            players = pretrained._replace(qgen=qgen).to(self.device)
            for row, search in zip(beams, self.searches, strict=True):
                row["before_rl"] = self._test_success(players, self.rules, search)
            self._train_by_rl(players, seed, name=f"{decoder}, seed {seed}")
            for row, search in zip(beams, self.searches, strict=True):
                row["after_rl"] = self._test_success(players, rules_of(self.method, self.rules), search)
        return DecoderResults(beams, positions)

    def _train_by_rl(self, players: Players, seed: int, name: str) -> None:
        """Train the players in place. `name` is what the log calls the run."""
        corpus = self.corpus
        trainer = Trainer(
            players,
            TrainerSettings(self.method, self.rules, replace(self.rl, cuda_graph=False), seed),
            train=one_game_per_picture(corpus.train, corpus.features, self.device),
            valid=Batch.of(corpus.valid, corpus.features, self.device),
            vocabulary=corpus.vocabulary,
            name=name,
        )
        trainer.run()

    def _test_success(self, players: Players, rules: GameSettings, search: Search) -> float:
        """Play the test games, and return the percentage that is won."""
        games = Batch.of(self.corpus.test, self.corpus.features, self.device)
        rollout = new_engine(players, rules, search=search).play(games)
        return 100 * float(rollout.won.double().mean())


def text_corpus(path: Path, min_word_count: int) -> Corpus:
    """Read a file of dialogues, and split them at random into 70% training, 15% validation and 15% test.

    Only their text is used. Every game gets the same blank picture, which has no image features.
    """
    picture = Picture(id=0, file_name="", width=1, height=1)
    objects = [Object(0, "", 0, (0, 0, 1, 1))]
    games = []
    for questions, answers in read_dialogues(path):
        if questions:
            games.append(Game(0, "success", picture, objects, target=0, questions=questions, answers=answers))
    if len(games) < _MIN_DIALOGUES:
        raise GuessWhatError(
            f"{path}: {len(games)} dialogues hold a question, and the study needs {_MIN_DIALOGUES}"
        )

    random.Random(0).shuffle(games)
    held_out = split_sizes(len(games))["test"]
    test = games[:held_out]
    valid = games[held_out : 2 * held_out]
    train = games[2 * held_out :]

    word_counts: Counter[str] = Counter()
    for game in train:
        for question in game.questions:
            word_counts.update(tokenize(question))
    vocabulary = Vocabulary.build(word_counts, [], min_word_count)
    return Corpus(
        train=Games.from_table(to_table(train), vocabulary),
        valid=Games.from_table(to_table(valid), vocabulary),
        test=Games.from_table(to_table(test), vocabulary),
        vocabulary=vocabulary,
        features=Features(torch.tensor([picture.id]), torch.zeros(1, 0), {}),
    )


def equal_budget(settings: QGenSettings, decoder: str, seed: int, epochs: int) -> QGenSettings:
    """Return QGen's settings for this decoder, such that every decoder trains for exactly `epochs` epochs.

    For the decoder `SECOND_PASS`, the last third of those epochs are the ones without the leak.
    """
    second_pass = epochs // 3 if decoder == SECOND_PASS else 0
    return replace(
        settings,
        model="seq2seq",
        arguments={},
        decoder=_DIRECTIONS[decoder],
        seed=seed,
        epochs=epochs - second_pass,
        second_pass=second_pass,
        patience=epochs,  # so there is no early stopping
    )


@torch.no_grad()
def free_decoding(qgen: Seq2SeqQGen, games: Games, features: Features, search: Search) -> dict[str, float]:
    """Have QGen write every question of the games. Return the `agreement`, and the `ms` per question."""
    # A question was recorded at each of these turns, so QGen may not end the dialogue instead of asking.
    search = search._replace(may_stop=False)
    written = []
    recorded = []
    seconds = 0.0
    for questions, answers, image_features in _batches(games, features, qgen):
        # These tensors have a row for each recorded question, and one for the `<stop>` that ends each game.
        # `hidden` and `cell` are the LSTM's state after the dialogue before that question.
        (hidden, cell), game_of_row, targets = qgen.examples(questions, answers)
        is_question = targets[:, 0] != STOP
        began = _clock(hidden.device)
        memory = (hidden[is_question], cell[is_question])
        written += _words(best_question(qgen, memory, image_features[game_of_row[is_question]], search))
        seconds += _clock(hidden.device) - began
        recorded += _words(targets[is_question])
    return agreement(written, recorded) | {"ms": 1000 * seconds / len(written)}


def agreement(written: Sequence[list[int]], recorded: Sequence[list[int]]) -> dict[str, float]:
    """Return, in percent, how well the written questions match the recorded ones. `<unk>` matches nothing.

    `first_N` is the share of the first N recorded words that QGen wrote at the same position. `last_N` is the
    same, with positions counted from the end. `exact` is the share of questions that match as a whole.
    """
    written_backwards = [words[::-1] for words in written]
    recorded_backwards = [words[::-1] for words in recorded]
    measures = {}
    for length in (1, 4):
        measures[f"first_{length}"] = _prefix_agreement(written, recorded, length)
        measures[f"last_{length}"] = _prefix_agreement(written_backwards, recorded_backwards, length)

    exact = 0
    for written_words, recorded_words in zip(written, recorded, strict=True):
        if written_words == recorded_words and UNKNOWN not in recorded_words:
            exact += 1
    measures["exact"] = 100 * exact / len(recorded)
    return measures


@torch.no_grad()
def accuracy_by_position(
    qgen: Seq2SeqQGen, games: Games, features: Features
) -> Iterator[dict[str, float | bool]]:
    """Yield the next-word accuracy under teacher forcing, for each part of a question and each direction.

    In a row, `position` runs from 0 to 1 in the order of writing, and `backward` marks the direction that
    writes from the right. `free_partner` means that the other direction was given its own predictions instead
    of the true words, so that nothing can leak.
    """
    # The function that computes the logits, for each value of `free_partner`.
    forward_passes: dict[bool, Any] = {False: qgen}
    if qgen.directions == 2:
        forward_passes[True] = qgen.without_leak
    # For each (backward, free_partner), a count of words in each bin.
    correct: dict[tuple[bool, bool], Tensor] = defaultdict(lambda: torch.zeros(POSITION_BINS))
    total: dict[tuple[bool, bool], Tensor] = defaultdict(lambda: torch.zeros(POSITION_BINS))

    for questions, answers, image_features in _batches(games, features, qgen):
        targets = qgen.examples(questions, answers).words
        bins, is_word = _position_bins(targets.cpu())
        for free_partner, forward in forward_passes.items():
            logits, tokens = forward(questions, answers, image_features)
            is_right = (logits.argmax(1) == tokens) & (tokens != UNKNOWN)
            by_direction = is_right.cpu().view(qgen.directions, -1)  # [directions, tokens]
            for backward, is_hit in zip(qgen.right_to_left, by_direction, strict=True):
                correct[backward, free_partner] += bins[is_word & is_hit].bincount(minlength=POSITION_BINS)
                total[backward, free_partner] += bins[is_word].bincount(minlength=POSITION_BINS)

    for (backward, free_partner), word_counts in total.items():
        for part in range(POSITION_BINS):
            if word_counts[part] > 0:
                yield {
                    "backward": backward,
                    "free_partner": free_partner,
                    "position": (part + 0.5) / POSITION_BINS,  # the middle of the bin
                    "accuracy": 100 * float(correct[backward, free_partner][part] / word_counts[part]),
                }


def _position_bins(questions: Tensor) -> tuple[Tensor, Tensor]:
    """Return each token's bin within its question, and whether the token is a word.

    `questions` is [questions, words]. Both results are flat, [tokens], and leave out the padding.
    """
    is_token = questions != PAD
    is_word = questions > MARK  # the question mark and `<stop>` have lower numbers than any word
    lengths = is_word.sum(1, keepdim=True).clamp_min(1)
    positions = torch.arange(questions.shape[1])
    bins = POSITION_BINS * positions // lengths  # [questions, words]
    return bins[is_token], is_word[is_token]


def _prefix_agreement(written: Sequence[list[int]], recorded: Sequence[list[int]], length: int) -> float:
    """Return the percentage of matching words among the first `length` words of the recorded questions."""
    matched = 0
    total = 0
    for written_words, recorded_words in zip(written, recorded, strict=True):
        prefix = recorded_words[:length]
        total += len(prefix)
        for written_word, recorded_word in zip(written_words, prefix, strict=False):
            if written_word == recorded_word and recorded_word != UNKNOWN:
                matched += 1
    return 100 * matched / max(1, total)


def _batches(games: Games, features: Features, qgen: Seq2SeqQGen) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield the questions, answers and image features of the successful games, on QGen's device."""
    device = qgen.output.weight.device
    for rows in games.successful().split(_BATCH_SIZE):
        questions, answers = games.dialogues(rows)
        yield questions.to(device), answers.to(device), features.of(games.picture_ids[rows]).to(device)


def _words(questions: Tensor) -> list[list[int]]:
    """Return the words of each question, without its question mark and padding."""
    return [[token for token in question if token > MARK] for question in questions.tolist()]


def _clock(device: torch.device) -> float:
    """Return a time in seconds. On a CPU it is process time, which other programs' load does not affect."""
    return time.process_time() if device.type == "cpu" else time.perf_counter()
