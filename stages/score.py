"""Score one agent, for the `evaluate` stage to adopt. The launcher does that where the run has trained."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.params import Params, load_params
from guesswhat.config.settings import SUPERVISED
from guesswhat.data.games.features import Features
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.evaluation.scoring import Evaluator
from guesswhat.models.common.storage import load_model
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen.search import Search
from guesswhat.runtime.device import pick_device, threads
from guesswhat.selfplay.players import Players
from guesswhat.storage.formats import sha256, write_json
from guesswhat.storage.timing import timed
from stages.common.progress import Progress
from stages.common.scores import kept_score, score_files
from stages.common.tasks import SCORE, Task
from stages.common.wiring import Stage


class Scorer:
    def __init__(self, params: Params) -> None:
        self.params = params

    @cached_property
    def evaluator(self) -> Evaluator:
        params, vocabulary = self.params, Vocabulary.load(paths.VOCABULARY)
        device, rules = pick_device(params.device), params.evaluate.applied_to(params.game)
        other = load_model(Oracle, vocabulary, paths.OTHER_ORACLE).to(device)
        search = Search.of(params.evaluate, rules)
        return Evaluator(paths.GAMES, vocabulary, Features.load(paths.FEATURES), rules, device, search, other)

    def score(self, progress: Progress) -> None:
        with progress.held():
            if not progress.is_finished:
                scores, played = score_files(progress.task, folder := progress.outputs / paths.EVALUATION)
                with threads(self.params.rl.threads), timed(progress.timing):
                    measured = self._measure(progress.task, folder)
                stamps = {"fingerprint": progress.fingerprint, "played_sha256": sha256(played)}
                write_json(scores, "score", stamps | measured)
                progress.finish()

    def _measure(self, task: Task, folder: Path) -> dict[str, Any]:
        evaluator, params, (_, method, seed) = self.evaluator, self.params, task
        if method == SUPERVISED:
            players = Players.pretrained(evaluator.vocabulary, params.pretrained(seed), params.model_plugins)
        else:
            players = Players.of_run(evaluator.vocabulary, paths.run(method, seed), params.model_plugins)
        decoding = None if method == SUPERVISED else params.methods[method].decoding
        run = asdict(evaluator.score(players.to(evaluator.device), method, seed, folder, decoding))
        if method != SUPERVISED:
            return {"run": run}
        shared = {
            "models": evaluator.score_models(players),
            "backbone": evaluator.features.recipe["backbone"],
            "confusion": evaluator.confusion(players),
            "new_objects": evaluator.describe_new_objects(),
        }
        return {"run": run, "shared": shared}


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Play the validation and test games with one run, or with a pretrained agent, `supervised`.

    With a shared pretraining, the seed of `supervised` is `qgen.seed`.
    """
    params = load_params()
    if method != SUPERVISED:
        params.entry(method)
    if not kept_score(task := Task(SCORE, method, seed)):
        Scorer(params).score(Progress(task))


if __name__ == "__main__":
    main()
