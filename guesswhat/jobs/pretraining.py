"""What the stages that pretrain a model share."""

from collections.abc import Callable

from guesswhat.config import paths
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.jobs.live import resuming
from guesswhat.jobs.progress import Job
from guesswhat.models.common.base import Model
from guesswhat.models.common.storage import save_model
from guesswhat.runtime.device import pick_device, threads
from guesswhat.storage.curve import Curve


def pretrain(job: Job, train: Callable[..., tuple[Model, Curve]]) -> None:
    vocabulary, device = Vocabulary.load(paths.VOCABULARY), pick_device(job.params.device)
    settings = job.params.pretraining(job.task.stage, job.task.seed)
    with resuming(job, device) as checkpoints, threads(settings.threads):
        games = [Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid")]
        model, curve = train(*games, vocabulary, settings=settings, device=device, checkpoints=checkpoints)
        save_model(model, vocabulary, job.output)
        curve.save(job.output)
