"""Give a function that asks in text the rest of its team: a project's Oracle, and a guesser.

The pipeline's stage `questioner` and `guesswhat.score` both make their team here, so a function has the same
score in both. evaluation/teams.py defines the team, and game/views.py the `ask` and `guess` functions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from guesswhat.agent.pictures import ProjectPictures
from guesswhat.agent.project import Project
from guesswhat.config import paths
from guesswhat.config.plugins import bind_arguments
from guesswhat.config.settings import GameSettings, QuestionerSettings
from guesswhat.data.detections import Detection
from guesswhat.evaluation.teams import EarlyStop, TextTeam
from guesswhat.game.functions import FunctionGuesser, guess_function
from guesswhat.game.views import Ask, Guess
from guesswhat.models.guesser import Guesser
from guesswhat.models.planner import Planner
from guesswhat.storage.checkpoints import Checkpoints


def function_guesser(
    project: Project,
    seed: int,
    guess: Guess | None,
    pictures: ProjectPictures,
    detections: Mapping[int, Sequence[Detection]],
) -> FunctionGuesser:
    """Wrap `guess` as a guesser that reads dialogues as text. None means the seed's pretrained Guesser."""
    if guess is None:
        guess = guess_function(project.guesser(seed), project.vocabulary)
    return FunctionGuesser(guess, pictures.open, detections, project.crops)


def text_team(
    project: Project,
    seed: int,
    rules: GameSettings,
    *,
    ask: Ask,
    guesser: FunctionGuesser,
    batch_size: int,
    detections: Mapping[int, Sequence[Detection]],
    early_stop: EarlyStop | None = None,
) -> TextTeam:
    """Return the team in which `ask` questions the Oracle of this seed, and is shown these `detections`."""
    return TextTeam(
        oracle=project.oracle(seed),
        rules=rules,
        has_met_unknown_words=project.has_met_unknown_words,
        ask=ask,
        guesser=guesser,
        batch_size=batch_size,
        open_picture=guesser.open_picture,
        detections=detections,
        oracle_questions=project.oracle_questions,
        early_stop=early_stop,
    )


def questioner_team(
    project: Project,
    seed: int,
    rules: GameSettings,
    questioner: QuestionerSettings,
    *,
    planner_folder: Path,
    detections: Mapping[int, Sequence[Detection]],
    checkpoints: Checkpoints,
    stop_at: float | None,
) -> TextTeam:
    """Return the team of an entry of `questioners`, for a job. Only a planner needs `planner_folder`."""
    ask: Ask
    guesser: Guesser
    if questioner.is_planner:
        ask = planner = Planner.load(project.vocabulary, planner_folder)
        guesser = planner.guesser
    else:
        ask = bind_arguments(questioner.ask, questioner.arguments_for(questioner.ask))
        guesser = project.guesser(seed)
    pictures = ProjectPictures(project.folder, project_root=paths.path_in_users_project())
    guess = guess_function(guesser, project.vocabulary)
    team = text_team(
        project,
        seed,
        rules,
        ask=ask,
        guesser=function_guesser(project, seed, guess, pictures, detections),
        batch_size=questioner.batch_size,
        detections=detections,
        early_stop=EarlyStop(guesser, stop_at) if stop_at else None,
    )
    # The planner plays a batch faster than it could be saved.
    return team if questioner.is_planner else replace(team, checkpoints=checkpoints)
