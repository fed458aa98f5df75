"""The three modes as prompts, for where there is no browser."""

import random

import click

from guesswhat.data.records import Game
from guesswhat.errors import GuessWhatError
from guesswhat.play.arena import Arena
from guesswhat.play.sitting import Ask, BeTheOracle, Sitting, Watch

_KEYS = {"y": "Yes", "n": "No", "a": "N/A"}


def play_in_terminal(arena: Arena) -> None:
    click.echo(f"The agent is {arena.method}, trained on {arena.data}.")
    while (
        mode := click.prompt("Mode", "oracle", type=click.Choice(["oracle", "watch", "ask", "quit"]))
    ) != "quit":
        scene = random.choice(arena.scenes)
        _list_objects(scene)
        sitting = {"oracle": _be_the_oracle, "watch": _watch, "ask": _ask}[mode](arena, scene)
        target = sitting.view()["target"]
        for board in sitting.boards:
            assert board.guess is not None
            verdict = "right" if board.guess == target else f"wrong, it was {_name(scene, target)}"
            click.echo(f"{board.player} guessed {_name(scene, board.guess)}: {verdict}.")
        if click.confirm(f"Save to {arena.saved}?"):
            sitting.save()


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


def _be_the_oracle(arena: Arena, scene: Game) -> Sitting:
    click.echo("Pick one in secret. Answer y for Yes, n for No, or a for N/A.")
    sitting = BeTheOracle(arena, scene)
    [board] = sitting.boards
    while board.question:
        sitting.answer(
            _KEYS[click.prompt(board.question, type=click.Choice(list(_KEYS), case_sensitive=False))]
        )
        likeliest = sorted(enumerate(board.belief or []), key=lambda item: -item[1])[:3]
        click.echo(
            "  belief: " + ", ".join(f"{_name(scene, index)} {share:.0%}" for index, share in likeliest)
        )
    assert board.guess is not None
    sitting.choose(_pick(scene, f"It guesses {_name(scene, board.guess)}. Which number was it?"))
    return sitting


def _watch(arena: Arena, scene: Game) -> Sitting:
    target, known = _pick(scene, "The target's number"), list(arena.players)
    methods = [click.prompt("Method", usual, type=click.Choice(known)) for usual in (known[0], known[-1])]
    sitting = Watch(
        arena, scene, target, methods, click.prompt("Temperature", 0.0, type=click.FloatRange(0, 10))
    )
    for board in sitting.boards:
        click.echo(
            "\n  ".join([board.player, *(f"{question} {answer}" for question, answer in board.dialogue)])
        )
    return sitting


def _ask(arena: Arena, scene: Game) -> Sitting:
    sitting = Ask(arena, scene)
    [board] = sitting.boards
    while "ask" in sitting.moves and (
        question := click.prompt("Question (none to guess)", "", show_default=False)
    ):
        try:
            sitting.ask(question)
        except GuessWhatError as error:
            click.echo(f"  {error}")
        else:
            unknown = f" (it does not know {', '.join(board.unknown_words)})" if board.unknown_words else ""
            click.echo(f"  {board.dialogue[-1][1]}{unknown}")
    sitting.choose(_pick(scene, "Your guess's number"))
    return sitting
