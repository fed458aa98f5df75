"""Train the planner on the recorded games. stages/learn.py calls `learn_planner`.

The *planner* (models/planner.py) is a questioner that needs no RL. At each turn it asks the question with
the highest expected information gain about the target. It takes three things from the dataset's games:

- a *bank* of the commonest questions, which are all that it can ask;
- a sample of *scenes*, each the list of a training picture's objects. A questioner is not told the objects of
  the picture at hand, so these serve as its prior over what the target may be;
- an *answer model*, which gives the probability of Yes, No and N/A for each question and object.

The answer model starts as the pretrained belief Guesser (models/guesser.py), which picks an object by Bayes'
rule from such probabilities. Its pretraining only had to rank the objects of a picture, so the probabilities
are not calibrated. They are therefore distilled from an ensemble of small Oracles (models that answer
questions), the *teachers*. The game's Oracle always gives its likeliest answer, so each teacher *votes* for
its own likeliest one. Where training data is scarce the teachers disagree, and the planner expects little
from that question. If the game flips some answers, the distilled probabilities allow for that too, so the
planner trusts each answer less, and asks more to make sure.
"""

from collections import Counter
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot
from torch.nn.utils.rnn import pad_sequence

from guesswhat.config.errors import TooLittleData
from guesswhat.config.settings import GameSettings, OracleSettings, shifted_seed
from guesswhat.data.records import ANSWERS
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import PAD, UNKNOWN, Vocabulary
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.planner import Planner, with_noise
from guesswhat.models.seeding import seeded
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.training.pretrain_oracle import train_oracle

BANK_SIZE = 500  # questions, at most
MIN_TIMES_ASKED = 5  # for a question to enter the bank
SCENES = 1000  # how many training scenes the planner keeps
# The distilled probabilities are blurred near a question's border, such as the centre line for "on the
# left?". Taken as they are, they make it seem worthwhile to ask the same thing again in other words. So the
# planner sharpens them by this temperature when it chooses a question.
TEMPERATURE = 0.3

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
# With few games a teacher's batches shrink, so that an epoch still has this many steps.
_TEACHER_EPOCH_STEPS = 40
_TEACHER_MIN_BATCH_SIZE = 8
# The first teacher's seed. `shifted_seed` moves all seeds by about a million from one run to the next, so
# half a million keeps the teachers' seeds far from those of every run's real Oracle.
TEACHER_SEEDS = 500_000

# The distillation of the teachers into the answer model.
_MAX_OBJECTS = 16_000
_OBJECTS_PER_BATCH = 32
_LEARNING_RATE = 0.01
_MIN_PASSES = 3
MIN_TEACHING_STEPS = 500  # with few objects, passes are added until there are about this many steps


def learn_planner(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    belief: BeliefGuesser,
    seed: int,
    checkpoints: Checkpoints | None = None,
    *,
    rules: GameSettings | None = None,
    for_teachers: tuple[Games, Games] | None = None,
) -> Planner:
    """Return the planner of one seed. `belief` is that seed's pretrained belief Guesser, and is not changed.

    Load the games without *crops*, the image features of each object's box. The planner only imagines its
    objects, so it has no pixels for them, and its teachers must learn to answer without any.

    `rules` give the most words in a question and the Oracle's noise. `for_teachers` are the training and the
    validation games of the teachers, if they have more questions than `train` and `valid`.
    """
    rules = rules or GameSettings()
    questions = question_bank(train, rules.max_words)
    teachers_train, teachers_valid = for_teachers or (train, valid)
    teachers = _train_teachers(teachers_train, teachers_valid, vocabulary, seed, checkpoints or Checkpoints())
    with seeded(shifted_seed(TEACHER_SEEDS, seed)):
        # One scene for each training picture, shuffled, so that the first ones are a random sample.
        rows = train.one_row_per_picture().sort().values
        scenes = train.objects.take(rows[torch.randperm(len(rows))])
        guesser = _copy_without_crops(belief)
        # The objects of all the scenes in one flat list, without padding.
        boxes = scenes.boxes[scenes.present][:_MAX_OBJECTS]
        categories = scenes.categories[scenes.present][:_MAX_OBJECTS]
        _teach(guesser, teachers, questions, boxes, categories, rules.oracle_noise)
    return Planner(
        vocabulary, guesser, questions, scenes.take(slice(SCENES)), TEMPERATURE, rules.oracle_noise
    )


def question_bank(games: Games, max_words: int) -> Tensor:
    """Return the commonest recorded questions [questions, words] that are short and have no unknown word.

    The closing question mark counts toward `max_words`.
    """
    counts: Counter[tuple[int, ...]] = Counter()
    for padded in games.questions.tolist():
        words = tuple(word for word in padded if word != PAD)
        if len(words) > 1 and UNKNOWN not in words:  # a single token is a bare question mark
            counts[words] += 1
    if not counts:
        raise TooLittleData(
            "it can ask only recorded questions, and every question in the training games has a word that is "
            "too rare for the vocabulary (see data.min_word_count)"
        )
    counts = Counter({words: count for words, count in counts.items() if len(words) <= max_words})
    if not counts:
        raise TooLittleData("it can ask only recorded questions, and each is longer than game.max_words")
    min_count = min(MIN_TIMES_ASKED, max(counts.values()))  # so that the bank is never empty
    bank = [torch.tensor(words) for words, count in counts.most_common(BANK_SIZE) if count >= min_count]
    return pad_sequence(bank, batch_first=True)


def _train_teachers(
    train: Games, valid: Games, vocabulary: Vocabulary, seed: int, checkpoints: Checkpoints
) -> list[Oracle]:
    """Train the small Oracles, which differ only in their seeds."""
    batch_size = max(_TEACHER_MIN_BATCH_SIZE, len(train.answers) // _TEACHER_EPOCH_STEPS)
    batch_size = min(TEACHER.batch_size, batch_size)
    teachers = []
    for number in range(TEACHERS):
        teacher, _ = train_oracle(
            train,
            valid,
            vocabulary,
            settings=replace(TEACHER, batch_size=batch_size, seed=shifted_seed(TEACHER_SEEDS + number, seed)),
            device=torch.device("cpu"),
            checkpoints=checkpoints.within(f"teacher-{number}"),
        )
        teachers.append(teacher)
    return teachers


def _copy_without_crops(belief: BeliefGuesser) -> BeliefGuesser:
    """Return a copy of the Guesser that lacks the layers for the image features of an object's crop."""
    guesser = BeliefGuesser(belief.settings, belief.sizes._replace(crop=0)).eval()
    weights = belief.state_dict()
    guesser.load_state_dict({name: weights[name] for name in guesser.state_dict()})
    return guesser


def _teach(
    guesser: BeliefGuesser,
    teachers: list[Oracle],
    questions: Tensor,
    boxes: Tensor,
    categories: Tensor,
    noise: float,
) -> None:
    """Fit the Guesser's answer probabilities to the teachers' votes, for every question and object."""
    batches = torch.randperm(len(boxes)).split(_OBJECTS_PER_BATCH)
    votes = _shares_of_votes(teachers, questions, boxes, categories, batches)
    targets = [with_noise(shares, noise) for shares in votes]

    passes = max(_MIN_PASSES, MIN_TEACHING_STEPS // len(batches))
    optimizer = torch.optim.Adam(guesser.parameters(), _LEARNING_RATE, fused=True)
    decay = torch.optim.lr_scheduler.LinearLR(
        optimizer, start_factor=1, end_factor=0, total_iters=passes * len(batches)
    )
    for _ in range(passes):
        for rows, answers in zip(batches, targets, strict=True):
            logits = guesser.answer_logits(guesser.encode_questions(questions), boxes[rows], categories[rows])
            optimizer.zero_grad()
            cross_entropy(logits, answers).backward()  # soft targets: both are [objects, 3, questions]
            optimizer.step()
            decay.step()


@torch.no_grad()
def _shares_of_votes(
    teachers: list[Oracle], questions: Tensor, boxes: Tensor, categories: Tensor, batches: tuple[Tensor, ...]
) -> list[Tensor]:
    """Return, for each batch of objects, each answer's share of the votes [objects, 3, questions]."""
    encoded_questions = [teacher.encode_question(questions) for teacher in teachers]
    encoded_objects = [teacher.encode_target(boxes, categories) for teacher in teachers]
    shares = []
    for rows in batches:
        votes = []
        for teacher, asked, objects in zip(teachers, encoded_questions, encoded_objects, strict=True):
            logits = teacher.answer(asked, objects[rows, None])  # [objects, questions, 3 answers]
            votes.append(one_hot(logits.argmax(2), len(ANSWERS)).mT)
        shares.append(torch.stack(votes).float().mean(0))
    return shares
