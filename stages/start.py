"""Fine-tune QGen on the dialogues of a method's `start_from`. This job is part of the stage `rl`.

dialogues.py has gathered the dialogues, and the training is in guesswhat/training/fine_tuning.py. The RL run
of the same method and seed starts from the QGen that this job saves.

For each job without a stored result, the pipeline imports this script by its name, and calls `work` with an
`Attempt`: the job's settings, a folder with its inputs, and its output path. See stages/__init__.py.
"""

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand
from guesswhat.storage.keys.job import Job


def work(attempt: Attempt) -> None:
    """Fine-tune one seed's pretrained QGen, and save it with its learning curve."""
    from guesswhat.agent.project import Project
    from guesswhat.data.table import read_table, split_path
    from guesswhat.device import threads
    from guesswhat.jobs.checkpointing import resuming
    from guesswhat.models.saving import save_model
    from guesswhat.training.fine_tuning import fine_tune

    project = Project(attempt.project, attempt.plugins)
    device = attempt.device()
    qgen = project.qgen(Job("qgen", seed=attempt.settings["seed"])).to(device)
    dialogues_folder = project.folder / attempt.job._replace(kind="dialogues").output
    with resuming(attempt, device) as checkpoints, threads(qgen.settings.threads):
        curve = fine_tune(
            qgen,
            attempt.settings["fine_tune"],
            dialogues=read_table(dialogues_folder / paths.DIALOGUES_FILE),
            recorded=read_table(split_path(project.games, "train")),
            vocabulary=project.vocabulary,
            features=project.features,
            checkpoints=checkpoints,
        )
        save_model(qgen, project.vocabulary, attempt.output)
        curve.save(attempt.output)


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Fine-tune the QGen that METHOD starts from, with SEED."""
    run_job_by_hand(Job("start", method, seed))


if __name__ == "__main__":
    main()
