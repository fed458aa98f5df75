"""The `evaluate` stage."""

import click

from guesswhat.config import paths
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import EVALUATE, scorings
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import Results, Run


@click.command(cls=Stage)
def main() -> None:
    """Gather the scores of the supervised agents and of every run."""
    with short(EVALUATE) as params:
        scores = [read_json(task.outputs[0] / "score.json", "score") for task in scorings(params)]
        runs = [Run(**own["run"]) for own in scores]
        Results(runs, **scores[0]["shared"], beam=params.evaluate.beam).save(paths.EVALUATION)


if __name__ == "__main__":
    main()
