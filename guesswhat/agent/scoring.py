"""`guesswhat.score`: make a team of the players that a user gives, and hand it to the pipeline's scorer.

A *team* is a questioner, a guesser and the Oracle that answers them (see evaluation/teams.py). The user gives
the questioner as `ask` and the guesser as `guess`. Each is a loaded `Agent`, or a function (game/views.py).
"""

import copy
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from guesswhat.agent.agent import Agent
from guesswhat.agent.pictures import ProjectPictures
from guesswhat.agent.players import TextPlayers
from guesswhat.agent.project import Project
from guesswhat.agent.runs import agent_of
from guesswhat.agent.sight import Sight
from guesswhat.agent.text_team import function_guesser, text_team
from guesswhat.config.arguments import read_optional_count, read_whole_number
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.schema import one_of
from guesswhat.config.settings import SUPERVISED, GameSettings
from guesswhat.data.detections import Detection
from guesswhat.data.records import SPLITS
from guesswhat.device import pick_device, threads
from guesswhat.evaluation.intervals import success_interval
from guesswhat.evaluation.scoring import Misunderstandings, Scorer, as_records
from guesswhat.evaluation.teams import Chunk, EarlyStop, PlayedChunk, QGenTeam, Team
from guesswhat.game.functions import FunctionGuesser, guess_function
from guesswhat.game.players import Players
from guesswhat.game.views import Ask, Guess
from guesswhat.models.seeding import seeded
from guesswhat.notebook import Score, games_frame

log = logging.getLogger(__name__)


def score(
    folder: Path,
    ask: Ask | Agent | None,
    guess: Guess | Agent | None,
    split: str,
    *,
    batch_size: int,
    games: int | None,
    detections: bool,
) -> Score:
    """Implement `guesswhat.score`, whose docstring describes the arguments."""
    batch_size = read_whole_number("batch_size", batch_size, least=1)
    games = read_optional_count("games", games)
    check_player("ask", ask)
    check_player("guess", guess)
    check_split(split)
    project = Project.open(folder)
    rules = project.params.evaluate.applied_to(project.params.game)
    # An agent that is given for one role also fills the other. A role that is still open goes to the
    # supervised agent: here for `ask`, and in `function_guesser` for `guess`.
    if ask is None:
        ask = guess if isinstance(guess, Agent) else agent_of(project, SUPERVISED, project.first_seed)
    if guess is None and isinstance(ask, Agent):
        guess = ask

    seed = seed_of_oracle(project, [ask, guess])
    scorer = Scorer(
        project.games, project.vocabulary, seed, project.crops, games or project.params.evaluate.games
    )
    pictures = ProjectPictures(folder)
    guesser = function_guesser(project, seed, as_guess_function(guess), pictures, project.detections.found)

    team: Team
    if isinstance(ask, Agent) and isinstance(ask.players, Players):  # the agent's questioner is a QGen
        team = _qgen_team(ask, ask.players, project, seed, rules)
    else:
        function, sight = _function_and_sight(ask, detections, project)
        shown_detections = _detect(sight, project, pictures, scorer.chunks(split)) if sight else {}
        early_stop = None
        if isinstance(ask, Agent) and ask.decoding.stop_at:
            early_stop = EarlyStop(ask.players.guesser, ask.decoding.stop_at)
        team = text_team(
            project,
            seed,
            rules,
            ask=function,
            guesser=guesser,
            batch_size=batch_size,
            detections=shown_detections,
            early_stop=early_stop,
        )

    # The scorer reseeds the global random generators, so `seeded` restores the caller's states afterwards.
    with seeded(seed), threads(project.params.rl.threads):
        played = list(scorer.play(team, split))
        # A `QGenTeam` always guesses with the asking agent's own Guesser, so another guesser must guess anew.
        if isinstance(team, QGenTeam) and guess is not ask:
            played = [_guess_again(chunk, guesser, batch_size) for chunk in played]
    return _summarize(played)


def check_player(name: str, player: object) -> None:
    if not (player is None or isinstance(player, Agent) or callable(player)):
        raise GuessWhatError(f"{name}: {player!r} is not allowed; use a function, or what load_agent returns")


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise GuessWhatError(f"split: {split!r} is not allowed; use {one_of(split, SPLITS)}")


def seed_of_oracle(project: Project, players: Sequence[object]) -> int:
    """Return the seed of the pretrained Oracle that is to answer these players.

    That is the seed of the first `Agent` among them, so that the agent meets the Oracle it trained with. If
    there is no agent, or the project lacks that Oracle, it is the project's first seed.
    """
    agents = [player for player in players if isinstance(player, Agent)]
    if agents and project.has_oracle(agents[0].card["seed"]):
        return agents[0].card["seed"]
    return project.first_seed


def as_guess_function(guess: Guess | Agent | None) -> Guess | None:
    """Return an agent's Guesser as a `guess` function. A function, or None, is returned as it is."""
    if isinstance(guess, Agent):
        return guess_function(guess.players.guesser, guess.vocabulary)
    return guess


def _qgen_team(agent: Agent, players: Players, project: Project, seed: int, rules: GameSettings) -> QGenTeam:
    """Return the team in which an agent's QGen questions the project's Oracle, token by token."""
    # A recipe says how image features were made, and the agent's must match the project's. Its key "half"
    # (half precision, on a GPU) is overwritten on both sides, because that changes only the rounding.
    agent_recipe = agent.card["features"] | {"half": None}
    project_recipe = project.features.recipe | {"half": None}
    lacks_crops = players.guesser.sizes.crop and not project.crops
    if agent.vocabulary != project.vocabulary or agent_recipe != project_recipe or lacks_crops:
        raise GuessWhatError(
            f"ask: this agent has other words or image features than {project.folder}. "
            "Give a function that calls agent.start in its place"
        )
    device = pick_device(project.params.device)
    return QGenTeam(
        oracle=project.oracle(seed).to(device),
        # The project sets the number of questions and the Oracle's noise. The agent keeps its other rules.
        rules=replace(agent.rules, max_questions=rules.max_questions, oracle_noise=rules.oracle_noise),
        qgen=copy.deepcopy(players.qgen).to(device),  # a copy, so the user's agent stays on the CPU
        guesser=copy.deepcopy(players.guesser).to(device),
        features=project.features,
        device=device,
        search=agent.search,
    )


def _function_and_sight(ask: Ask | Agent, detections: bool, project: Project) -> tuple[Ask, Sight | None]:
    """Return the function that asks, and a `Sight` with a detector, or None if no detections are shown."""
    if isinstance(ask, Agent):
        assert isinstance(ask.players, TextPlayers)  # the agent's questioner is the planner
        return ask.players.ask, ask.sight if ask.is_given_detections else None
    if detections:
        # The supervised agent is loaded only to get the project's detector.
        return ask, agent_of(project, SUPERVISED, project.first_seed).sight
    return ask, None


def _detect(
    sight: Sight, project: Project, pictures: ProjectPictures, chunks: Iterable[Chunk]
) -> dict[int, list[Detection]]:
    """Return the detections by picture id. The detector runs only on pictures that have none stored."""
    detections = {}
    if project.detections.detector == sight.detector:
        detections = dict(project.detections.found)
    for chunk in chunks:
        for game in chunk.games:
            if game.picture.id not in detections:
                detections[game.picture.id] = sight.detect(pictures.open_reduced(game.picture))
    return detections


def _guess_again(played: PlayedChunk, guesser: FunctionGuesser, batch_size: int) -> PlayedChunk:
    """Return the same dialogues with another guesser's guesses."""
    guesses = guesser.in_batches(played.chunk.games, played.dialogues, batch_size)
    return replace(played, guesses=torch.tensor(guesses))


def _summarize(played: list[PlayedChunk]) -> Score:
    """Return the score of these games, and warn of questions that the Oracle could not follow."""
    misunderstandings = Misunderstandings()
    for chunk in played:
        misunderstandings.add(chunk)
    _warn_of(misunderstandings)
    records = [game for chunk in played for game in as_records(chunk)]
    frame = games_frame(records)
    won = frame["won"].tolist()
    return Score(
        success=100 * sum(won) / len(won),
        interval=success_interval(won, frame["picture"].tolist()),
        games=frame,
        unknown_words=dict(misunderstandings.unknown_words.most_common()),
        cut_turns=misunderstandings.cut_turns,
        records=records,
    )


def _warn_of(counts: Misunderstandings) -> None:
    """Warn of any turns that held several questions, and of any questions with unknown words."""
    if counts.cut_turns:
        log.warning(
            "ask: %d of %d turns held more than one question, and only the first was answered",
            counts.cut_turns,
            counts.turns,
        )
    if counts.turns_with_unknown_words:
        log.warning(
            "ask: %d of %d questions have a word that the Oracle does not know, most often: %s",
            counts.turns_with_unknown_words,
            counts.turns,
            ", ".join(counts.commonest_unknown_words),
        )
