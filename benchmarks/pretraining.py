"""Time a step of QGen's pretraining against reference.py, which encodes the dialogue anew for each question.

table.py calls `measure`.
"""

from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from benchmarks.reference import pretraining_loss
from benchmarks.timing import median_ratio, time_in_turns
from benchmarks.workload import Workload
from guesswhat.data.vocabulary import NO, YES
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.models.tape_reader import taped

ROUNDS = 7


def measure(work: Workload) -> dict[str, float]:
    """Return the seconds of our step and of the reference's, and how many times as fast ours is.

    The reference can give its LSTMs padded or packed sequences. The faster way counts.
    """
    batch = work.batch(work.settings.batch_size)
    questions = work.script(batch.targets).words
    answers = torch.randint(YES, NO + 1, questions.shape[:2], generator=work.generator)

    def step_with(loss: Callable[..., Tensor]) -> Callable[[], None]:
        """Return a function that takes one step of Adam on this loss, with a QGen of its own."""
        qgen = work.players().qgen
        optimizer = torch.optim.Adam(qgen.parameters(), qgen.settings.lr, fused=True)

        def step() -> None:
            optimizer.zero_grad()
            loss(qgen, questions, answers, batch.features).backward()
            optimizer.step()

        return step

    contenders = {
        "padded": step_with(partial(pretraining_loss, packed=False)),
        "ours": step_with(_our_loss),
        "packed": step_with(partial(pretraining_loss, packed=True)),
    }
    times = time_in_turns(contenders, ROUNDS)
    reference = min(times["padded"], times["packed"], key=median)
    return {
        "speedup": median_ratio(reference, times["ours"]),
        "reference_s": median(reference),
        "step_s": median(times["ours"]),
    }


def _our_loss(qgen: Seq2SeqQGen, questions: Tensor, answers: Tensor, features: Tensor) -> Tensor:
    """Return the loss as guesswhat/training/supervised.py computes it."""
    with taped(qgen):
        logits, words = qgen(questions, answers, features)
        return cross_entropy(logits, words)
