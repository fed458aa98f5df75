"""Learn the planner from the recorded games: its questions, its model of their answers, and typical scenes.

The model of the answers is a belief Guesser. As pretrained, that only ranks the objects of one picture, so it
is taught the probability of each answer. Its teachers are a few small Oracles of the planner's own. Each errs
in its own way where the records are thin, so their mean also tells which questions not to rely on.
"""

from collections import Counter
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from guesswhat.config.errors import TooLittleData
from guesswhat.config.settings import OracleSettings, shifted
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import UNKNOWN, Vocabulary
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.planner import Planner
from guesswhat.models.seeding import seeded
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.training.pretrain_oracle import train_oracle

QUESTIONS, LEAST_ASKED = 500, 5  # the bank has at most this many, each recorded at least this often
SCENES = 200
TEACHERS = 3
TEACHER = OracleSettings(
    word_size=32,
    hidden_size=64,
    object_size=32,
    mlp_size=128,
    dropout=0.1,
    lr=0.003,
    batch_size=512,
    epochs=30,
)
_SEEDS = 500_000  # the teachers' lie halfway between two replicates' Oracles
_OBJECTS, _BATCH, _PASSES, _RATE = 16_000, 32, 3, 0.01  # of the teaching
_EPOCH_STEPS, _TEACHING_STEPS = 40, 500  # at least, however few the games are


def question_bank(games: Games) -> Tensor:
    """Return the commonest recorded questions [questions, words] that have no unknown word."""
    recorded = (tuple(filter(None, words)) for words in games.questions.tolist())
    counts = Counter(words for words in recorded if len(words) > 1 and UNKNOWN not in words)
    if not counts:
        raise TooLittleData(
            "it can ask only recorded questions, and every question in the training games has a word that is "
            "too rare for the vocabulary (see data.min_word_count)"
        )
    least = min(LEAST_ASKED, max(counts.values()))
    bank = [torch.tensor(words) for words, count in counts.most_common(QUESTIONS) if count >= least]
    return pad_sequence(bank, batch_first=True)


def learn_planner(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    belief: BeliefGuesser,
    seed: int,
    checkpoints: Checkpoints | None = None,
) -> Planner:
    """`seed` is the replicate's. The games must come without crops, since a detection has none."""
    questions, teachers = question_bank(train), []
    batch_size = min(TEACHER.batch_size, max(8, len(train.answers) // _EPOCH_STEPS))
    for number in range(TEACHERS):
        settings = replace(TEACHER, batch_size=batch_size, seed=shifted(_SEEDS + number, seed))
        own = (checkpoints or Checkpoints()).within(f"teacher-{number}")
        teachers.append(train_oracle(train, valid, vocabulary, settings, torch.device("cpu"), own)[0])
    with seeded(shifted(_SEEDS, seed)):
        pictures = torch.tensor([*{own: row for row, own in enumerate(train.picture_ids.tolist())}.values()])
        scenes = train.objects.take(pictures[torch.randperm(len(pictures))])
        guesser = BeliefGuesser(belief.settings, belief.sizes._replace(crop=0)).eval()
        guesser.load_state_dict({name: belief.state_dict()[name] for name in guesser.state_dict()})
        objects = (column[scenes.present][:_OBJECTS] for column in (scenes.boxes, scenes.categories))
        _teach(guesser, teachers, questions, *objects)
    return Planner(vocabulary, guesser, questions, scenes.take(slice(SCENES)))


def _teach(
    guesser: BeliefGuesser, teachers: list[Oracle], questions: Tensor, boxes: Tensor, categories: Tensor
) -> None:
    """Fit its answers to the teachers' mean, for every question about each of these objects."""
    batches = torch.randperm(len(boxes)).split(_BATCH)
    with torch.no_grad():
        encoded = [
            (own, own.encode_question(questions), own.encode_target(boxes, categories)) for own in teachers
        ]
        taught = [
            torch.stack(
                [own.answer(asked, about[rows, None]).mT.softmax(1) for own, asked, about in encoded]
            ).mean(0)
            for rows in batches
        ]
    steps = list(zip(batches, taught, strict=True)) * max(_PASSES, _TEACHING_STEPS // len(batches))
    optimizer = torch.optim.Adam(guesser.parameters(), _RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(steps))
    for rows, answers in steps:
        logits = guesser.answer_logits(guesser.encode_questions(questions), boxes[rows], categories[rows])
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, answers).backward()
        optimizer.step()
        schedule.step()
