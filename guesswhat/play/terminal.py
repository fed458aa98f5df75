"""The three modes as prompts, for where there is no browser."""

import random

import click

from guesswhat.analysis.published import title
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import Game
from guesswhat.play.modes import Ask, BeTheOracle, Board, InteractiveGame, Watch
from guesswhat.play.project import TrainedProject

_KEYS = {"y": "Yes", "n": "No", "a": "N/A"}


def play_in_terminal(project: TrainedProject) -> None:
    click.echo(f"The agent is {title(project.method)}, seed {project.seed}, trained on {project.data}.")
    while (
        mode := click.prompt("Mode", "oracle", type=click.Choice(["oracle", "watch", "ask", "quit"]))
    ) != "quit":
        scene = random.choice(project.scenes)
        _list_objects(scene)
        game = {"oracle": _be_the_oracle, "watch": _watch, "ask": _ask}[mode](project, scene)
        target = game.view()["target"]
        for board in game.boards:
            assert board.guess is not None
            verdict = "right" if board.guess == target else f"wrong, it was {_name(scene, target)}"
            click.echo(f"{_player(board)} guessed {_name(scene, board.guess)}: {verdict}.")
        if click.confirm(f"Save to {project.saved}?"):
            game.save()


def _player(board: Board) -> str:
    return board.player if board.seed is None else f"{board.title} (seed {board.seed})"


def _name(scene: Game, index: int) -> str:
    # An escape code in the data must not reach the terminal.
    return f"{''.join(filter(str.isprintable, scene.objects[index].category))} {index + 1}"


def _list_objects(scene: Game) -> None:
    width, height = scene.picture.size
    click.echo(f"\n{'In percent of the picture':26}from left  from top  width  height")
    for index, (x, y, w, h) in enumerate(each.bbox for each in scene.objects):
        place = f"{(x + w / 2) / width:9.0%} {(y + h / 2) / height:9.0%} {w / width:6.0%} {h / height:7.0%}"
        click.echo(f"{_name(scene, index):26}{place}")


def _pick(scene: Game, prompt: str) -> int:
    return int(click.prompt(prompt, type=click.IntRange(1, len(scene.objects)))) - 1


def _be_the_oracle(project: TrainedProject, scene: Game) -> InteractiveGame:
    click.echo("Pick one in secret. Answer y for Yes, n for No, or a for N/A.")
    game = BeTheOracle(project, scene)
    [board] = game.boards
    while board.question:
        game.answer(_KEYS[click.prompt(board.question, type=click.Choice(list(_KEYS), case_sensitive=False))])
        likeliest = sorted(enumerate(board.belief or []), key=lambda item: -item[1])[:3]
        click.echo(
            "  belief: " + ", ".join(f"{_name(scene, index)} {share:.0%}" for index, share in likeliest)
        )
    assert board.guess is not None
    game.choose(_pick(scene, f"It guesses {_name(scene, board.guess)}. Which number was it?"))
    return game


def _pick_run(project: TrainedProject, usual: str) -> tuple[str, int]:
    seeds = project.seeds[method := click.prompt("Method", usual, type=click.Choice(list(project.seeds)))]
    if len(seeds) == 1:
        return method, seeds[0]
    return method, int(click.prompt("Seed", str(seeds[0]), type=click.Choice(list(map(str, seeds)))))


def _watch(project: TrainedProject, scene: Game) -> InteractiveGame:
    target, known = _pick(scene, "The target's number"), list(project.seeds)
    runs = [_pick_run(project, usual) for usual in (known[0], known[-1])]
    game = Watch(project, scene, target, runs, click.prompt("Temperature", 0.0, type=click.FloatRange(0, 10)))
    for board in game.boards:
        click.echo(
            "\n  ".join([_player(board), *(f"{question} {answer}" for question, answer in board.dialogue)])
        )
    return game


def _ask(project: TrainedProject, scene: Game) -> InteractiveGame:
    game = Ask(project, scene)
    [board] = game.boards
    while "ask" in game.moves and (
        question := click.prompt("Question (none to guess)", "", show_default=False)
    ):
        try:
            game.ask(question)
        except GuessWhatError as error:
            click.echo(f"  {error}")
        else:
            unknown = f" (it does not know {', '.join(board.unknown_words)})" if board.unknown_words else ""
            click.echo(f"  {board.dialogue[-1][1]}{unknown}")
    game.choose(_pick(scene, "Your guess's number"))
    return game
