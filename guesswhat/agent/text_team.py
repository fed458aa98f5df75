"""Give a function that asks in text the rest of its team: a project's Oracle, and a guesser.

The pipeline's stage `questioner` and `guesswhat.score` both make their team here, so a function has the same
score in both. evaluation/teams.py defines the team, and game/views.py the `ask` and `guess` functions.
"""

from collections.abc import Mapping, Sequence

from guesswhat.agent.pictures import ProjectPictures
from guesswhat.agent.project import Project
from guesswhat.config.settings import GameSettings
from guesswhat.data.detections import Detection
from guesswhat.evaluation.teams import TextTeam
from guesswhat.game.functions import FunctionGuesser, guess_function
from guesswhat.game.views import Ask, Guess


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
    )
