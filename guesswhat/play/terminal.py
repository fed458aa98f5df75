"""The three modes as prompts, for where there is no browser."""

import random

import click

from guesswhat.agent.sight import unfamiliar
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.titles import title
from guesswhat.game.text import candidates
from guesswhat.play.arena import Arena, Playable
from guesswhat.play.modes import Ask, BeTheOracle, Board, InteractiveGame, Watch
from guesswhat.play.photos import Photo

_KEYS = {"y": "Yes", "n": "No", "a": "N/A"}


def play_in_terminal(arena: Arena) -> None:
    click.echo(f"The agent is {title(arena.method)}, seed {arena.seed}, trained on {arena.data}.")
    if not arena.scenes:
        raise GuessWhatError("name a photo, or a folder of them: the terminal has no upload")
    while (
        mode := click.prompt("Mode", "oracle", type=click.Choice(["oracle", "watch", "ask", "quit"]))
    ) != "quit":
        try:
            scene = arena.scene(random.randrange(len(arena.scenes)))
            _list_objects(scene)
            scene = _edit(scene, arena) if isinstance(scene, Photo) else scene
        except GuessWhatError as error:
            if len(arena.scenes) == 1:
                raise
            click.echo(_printable(str(error)))
            continue
        game = {"oracle": _be_the_oracle, "watch": _watch, "ask": _ask}[mode](arena, scene)
        target = game.view()["target"]
        for board in game.boards:
            assert board.guess is not None
            verdict = "right" if board.guess == target else f"wrong, it was {_name(scene, target)}"
            click.echo(f"{_player(board)} guessed {_name(scene, board.guess)}: {verdict}.")
        if click.confirm(f"Save to {arena.saved}?"):
            game.save()


def _player(board: Board) -> str:
    return board.player if board.seed is None else f"{board.title} (seed {board.seed})"


def _printable(text: str) -> str:
    """An escape code in the data must not reach the terminal."""
    return "".join(filter(str.isprintable, text))


def _name(scene: Playable, index: int) -> str:
    return f"{_printable(scene.objects[index].category)} {index + 1}"


def _edit(photo: Photo, arena: Arena) -> Photo:
    click.echo(
        f"This is {_printable(photo.picture.file_name)}. A number drops that object, and Enter starts."
    )
    click.echo("To add one, give its category and the four percentages, as in: cup 50 40 10 20")
    while change := click.prompt("Change", "", show_default=False).replace("%", "").split():
        objects, (width, height) = candidates(photo.objects), photo.picture.size
        try:
            if change[1:]:
                x, y, w, h = (float(each) / 100 for each in change[-4:])
                objects.append(
                    (
                        " ".join(change[:-4]),
                        ((x - w / 2) * width, (y - h / 2) * height, w * width, h * height),
                    )
                )
            else:
                del objects[range(1, len(objects) + 1).index(int(change[0]))]
            _list_objects(photo := photo.with_objects(objects, arena.vocabulary))
        except (ValueError, GuessWhatError) as error:
            click.echo(
                f"  {error if isinstance(error, GuessWhatError) else 'give a number from the list, or a box'}"
            )
    if photo.fault:
        raise GuessWhatError(photo.fault)
    click.echo(_printable(unfamiliar([each.category for each in photo.objects], arena.vocabulary)))
    return photo


def _list_objects(scene: Playable) -> None:
    width, height = scene.picture.size
    click.echo(f"\n{'In percent of the picture':26}from left  from top  width  height")
    for index, (x, y, w, h) in enumerate(each.bbox for each in scene.objects):
        place = f"{(x + w / 2) / width:9.0%} {(y + h / 2) / height:9.0%} {w / width:6.0%} {h / height:7.0%}"
        click.echo(f"{_name(scene, index):26}{place}")


def _pick(scene: Playable, prompt: str) -> int:
    return int(click.prompt(prompt, type=click.IntRange(1, len(scene.objects)))) - 1


def _be_the_oracle(arena: Arena, scene: Playable) -> InteractiveGame:
    click.echo("Pick one in secret. Answer y for Yes, n for No, or a for N/A.")
    game = BeTheOracle(arena, scene)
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


def _pick_run(arena: Arena, usual: str) -> tuple[str, int]:
    seeds = arena.seeds[method := click.prompt("Method", usual, type=click.Choice(list(arena.seeds)))]
    if len(seeds) == 1:
        return method, seeds[0]
    return method, int(click.prompt("Seed", str(seeds[0]), type=click.Choice(list(map(str, seeds)))))


def _watch(arena: Arena, scene: Playable) -> InteractiveGame:
    target, known = _pick(scene, "The target's number"), list(arena.seeds)
    runs = [_pick_run(arena, usual) for usual in (known[0], known[-1])]
    game = Watch(arena, scene, target, runs, click.prompt("Temperature", 0.0, type=click.FloatRange(0, 10)))
    for board in game.boards:
        click.echo(
            "\n  ".join([_player(board), *(f"{question} {answer}" for question, answer in board.dialogue)])
        )
    return game


def _ask(arena: Arena, scene: Playable) -> InteractiveGame:
    game = Ask(arena, scene)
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
