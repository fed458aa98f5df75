"""A step of QGen's pretraining, against encoding the history anew for each question."""

from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from benchmarks.reference import pretraining_loss
from benchmarks.timing import interleaved, ratio
from benchmarks.workload import Workload
from guesswhat.data.vocabulary import NO, YES
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.models.tape_reader import taped


def against_plain(work: Workload, rounds: int = 7) -> dict[str, float]:
    batch = work.batch(work.settings.batch_size)
    questions = work.script(batch.targets).words
    answers = torch.randint(YES, NO + 1, questions.shape[:2], generator=work.generator)

    def ours(qgen: Seq2SeqQGen, *dialogues: Tensor) -> Tensor:
        with taped(qgen):
            return cross_entropy(*qgen(*dialogues))

    def stepper(loss: Callable[..., Tensor]) -> Callable[[], None]:
        qgen = work.players().qgen
        optimizer = torch.optim.Adam(qgen.parameters(), qgen.settings.lr, fused=True)

        def step() -> None:
            optimizer.zero_grad()
            loss(qgen, questions, answers, batch.features).backward()
            optimizer.step()

        return step

    contenders = {
        "padded": stepper(partial(pretraining_loss, packed=False)),
        "ours": stepper(ours),
        "packed": stepper(partial(pretraining_loss, packed=True)),
    }
    times = interleaved(contenders, rounds)
    plain = min(times["padded"], times["packed"], key=median)
    return {"speedup": ratio(plain, times["ours"]), "plain_s": median(plain), "step_s": median(times["ours"])}
