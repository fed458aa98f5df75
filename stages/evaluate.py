"""The `evaluate` stage. DVC leaves its output in place, so that it scores only the agents that are new."""

import click

from guesswhat.config import paths
from guesswhat.config.params import Params, load_params
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import Results, Run
from guesswhat.storage.timing import Timing, timed
from stages.common.progress import Progress, discard
from stages.common.scores import kept_score, score_files, scorings
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Gather the scores of the supervised agent and of every run. Score those that have none yet."""
    params = load_params()
    tasks = scorings(params)
    new = [Progress(task) for task in tasks if not kept_score(task)]
    adopted = sum(Timing.load(progress.timing).seconds for progress in new if progress.is_finished)
    with timed(paths.timing("evaluate"), resumed=lambda: adopted):
        _score(params, [progress for progress in new if not progress.is_finished])
        for progress in new:
            progress.deliver(paths.EVALUATION)
            discard(progress.folder)
        wanted = {file for task in tasks for file in score_files(task)}
        for file in set(paths.EVALUATION.glob("*/*")) - wanted:
            file.unlink()
        scores = [read_json(score_files(task)[0], "score") for task in tasks]
        runs = [Run(**own["run"]) for own in scores]
        Results(runs, **scores[0]["shared"], beam=params.evaluate.beam).save(paths.EVALUATION)


def _score(params: Params, unscored: list[Progress]) -> None:
    if unscored:
        from stages.score import Scorer  # gathering needs no torch

        scorer = Scorer(params)
        for progress in unscored:
            scorer.score(progress)


if __name__ == "__main__":
    main()
