"""The `evaluate` stage."""

import click

from guesswhat.config import paths
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import EVALUATE, scorings
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import Results, Run, why_left_out


@click.command(cls=Stage)
def main() -> None:
    """Gather the scores of the supervised agents and of every run."""
    with short(EVALUATE) as params:
        scores = []
        left_out = {}
        for task in scorings(params):
            if reason := why_left_out(task.outputs[0]):
                left_out[task.method] = reason
            else:
                scores.append(read_json(task.outputs[0] / "score.json", "score"))
        runs = [Run(**score["run"]) for score in scores]
        results = Results(runs, **scores[0]["shared"], beam=params.evaluate.beam, left_out=left_out)
        results.save(paths.EVALUATION)


if __name__ == "__main__":
    main()
