"""`guesswhat.score` and `guesswhat.make_env`: a project's game, with players from elsewhere."""

import copy
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gymnasium
import pyarrow as pa

from guesswhat.agent.agent import Agent, PlannerPlayers
from guesswhat.agent.environment import SingleGame, VectorGame, autoreset_mode
from guesswhat.agent.inputs import read_whole_number
from guesswhat.agent.playing import Misunderstandings, Played, guess_again, play_recorded
from guesswhat.agent.project import Project
from guesswhat.agent.runs import agent_of
from guesswhat.agent.setup import Setup, asking, guessing
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import SUPERVISED
from guesswhat.data.detections import Detections
from guesswhat.data.sources.layouts import played_game
from guesswhat.data.table import CHUNK, to_games
from guesswhat.data.tensors import Games, as_text
from guesswhat.device import pick_device, threads
from guesswhat.evaluation.intervals import success_interval
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.game.views import Ask, Guess
from guesswhat.notebook import Score, games_frame
from guesswhat.registration import ENVIRONMENT_ID
from guesswhat.storage import layout

log = logging.getLogger(__name__)


def make_env(
    folder: Path,
    split: str,
    num_envs: int | None,
    autoreset: object,
    picture_size: int | None,
    guess: Guess | Agent | None,
    replicate: int | None,
) -> SingleGame | VectorGame:
    num_envs = _read_count("num_envs", num_envs)
    picture_size = _read_count("picture_size", picture_size)
    mode = autoreset_mode(autoreset)
    _check_players(guess=guess)
    project = Project.open(folder)
    params = project.params
    if replicate is not None:
        replicate = read_whole_number("replicate", replicate, 0)
        stored = project.pretrained_seeds
        if replicate not in stored:
            raise GuessWhatError(f"replicate: {replicate} is not allowed; {folder} has the seeds {stored}")
    seed = _seed(project, guess) if replicate is None else replicate
    rules = params.game if split == "train" else params.evaluate.applied_to(params.game)
    setup = Setup.of(project, rules, split, seed, _as_function(guess))

    arguments = {
        "project": str(folder),
        "split": split,
        "picture_size": picture_size,
        "guess": guess,
        "replicate": replicate,
    }
    env: SingleGame | VectorGame
    if num_envs:
        env = VectorGame(setup, num_envs, mode, picture_size)
        arguments |= {"num_envs": num_envs, "autoreset": mode.value}
    else:
        env = SingleGame(setup, picture_size)
    env.spec = replace(gymnasium.spec(ENVIRONMENT_ID), kwargs=arguments)
    return env


def _read_count(name: str, count: object) -> int | None:
    return None if count is None else read_whole_number(name, count, 1)


def score(
    folder: Path,
    ask: Ask | Agent | None,
    guess: Guess | Agent | None,
    split: str,
    batch_size: int,
    games: int | None,
) -> Score:
    batch_size = read_whole_number("batch_size", batch_size, 1)
    games = _read_count("games", games)
    _check_players(ask=ask, guess=guess)
    project = Project.open(folder)
    rules = project.params.evaluate.applied_to(project.params.game)
    if ask is None:
        ask = guess if isinstance(guess, Agent) else agent_of(project, SUPERVISED, project.first_seed)
    if guess is None and isinstance(ask, Agent):
        guess = ask
    setup = Setup.of(project, rules, split, _seed(project, ask, guess), _as_function(guess))
    setup = replace(setup, games=setup.games[:games])
    counted = Misunderstandings()
    if isinstance(ask, Agent) and isinstance(ask._players, PlannerPlayers):
        setup = replace(setup, detections=_detections_for(ask, setup))
        played = list(play_recorded(setup, asking(ask._players.planner), batch_size))
    elif isinstance(ask, Agent):
        played = list(_played_by_agent(ask, setup, project))
        if guess is not ask:
            played = guess_again(setup, played, batch_size)
    else:
        played = list(play_recorded(setup, ask, batch_size, counted))
        _warn_of(counted)
    frame = games_frame(played_game(*each) for each in played)
    won = frame["won"].tolist()
    interval = success_interval(won, frame["picture"].tolist())
    unknown_words = dict(counted.unknown_words.most_common())
    return Score(100 * sum(won) / len(won), interval, frame, unknown_words, counted.cut_turns)


def _warn_of(counted: Misunderstandings) -> None:
    if counted.cut_turns:
        log.warning(
            "ask: %d of %d turns held more than one question, and only the first was answered",
            counted.cut_turns,
            counted.turns,
        )
    if counted.turns_with_unknown_words:
        log.warning(
            "ask: %d of %d questions have a word that the Oracle does not know, most often: %s",
            counted.turns_with_unknown_words,
            counted.turns,
            ", ".join(word for word, _ in counted.unknown_words.most_common(5)),
        )


def _check_players(**players: object) -> None:
    for name, player in players.items():
        if not (player is None or isinstance(player, Agent) or callable(player)):
            raise GuessWhatError(
                f"{name}: {player!r} is not allowed; use a function, or what load_agent returns"
            )


def _seed(project: Project, *players: object) -> int:
    """An agent plays with the Oracle of its seed, if the project has that."""
    seeds = [player.card["seed"] for player in players if isinstance(player, Agent)]
    has_oracle = seeds and (layout.pretrained(project.folder, seeds[0]) / "oracle").is_dir()
    return seeds[0] if has_oracle else project.first_seed


def _as_function(guess: Guess | Agent | None) -> Guess | None:
    return guessing(guess._players.guesser, guess.vocabulary) if isinstance(guess, Agent) else guess


def _detections_for(agent: Agent, setup: Setup) -> Detections:
    """Those that the project lacks are made now."""
    if not agent.card["is_given_detections"]:
        return Detections()
    sight = agent.sight
    stored = setup.detections.found if setup.detections.detector == sight.detector else {}
    lacking = {game.picture for game in to_games(setup.games) if game.picture.id not in stored}
    made = {picture.id: sight.detect(setup.pictures.open_reduced(picture)) for picture in lacking}
    return Detections(sight.detector, found=stored | made)


def _played_by_agent(agent: Agent, setup: Setup, project: Project) -> Iterator[Played]:
    """An agent needs no text. It plays as in the `score` job, chunk by chunk, so its games are the same."""
    features = project.features
    device = pick_device(project.params.device)
    # Half precision only rounds the vectors, and is recorded only where a GPU made them.
    theirs, ours = (recipe | {"half": None} for recipe in (agent.card["features"], features.recipe))
    lacks_crops = agent._players.guesser.sizes.crop and not setup.crops
    if agent.vocabulary != setup.vocabulary or theirs != ours or lacks_crops:
        raise GuessWhatError(
            f"ask: this agent has other words or image features than {project.folder}. "
            "Give a function that calls agent.start in its place"
        )
    assert isinstance(agent._players, Players)
    players = copy.deepcopy(agent._players._replace(oracle=setup.oracle)).to(device)
    rules = replace(
        agent._rules, max_questions=setup.rules.max_questions, oracle_noise=setup.rules.oracle_noise
    )
    engine = new_engine(players, rules, search=agent._search)
    for start in range(0, len(setup.games), CHUNK):
        table: pa.Table = setup.games.take(list(range(len(setup.games))[start : start + CHUNK]))
        batch = Batch.of(Games.from_table(table, setup.vocabulary, setup.crops), features, device, setup.seed)
        with threads(project.params.rl.threads):
            played = engine.play(batch)
        dialogues = as_text(played.questions, played.answers, setup.vocabulary)
        yield from zip(to_games(table), dialogues, played.guesses.tolist(), strict=True)
