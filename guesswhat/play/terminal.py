"""`guesswhat play --terminal`: the three modes of modes.py as prompts, for where there is no browser.

The `Arena` supplies the trained agents and the scenes, each of which is a picture with its objects. A
terminal cannot show the picture, so the objects are listed with their boxes. The person sees them numbered
from 1, while the code indexes them from 0.
"""

import random

import click

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.titles import title
from guesswhat.game.text import candidates
from guesswhat.play.arena import Arena, Playable
from guesswhat.play.modes import (
    HIGHEST_TEMPERATURE,
    BeTheOracle,
    BeTheQuestioner,
    Board,
    InteractiveGame,
    Watch,
)
from guesswhat.play.photos import Photo
from guesswhat.report.terminal import plain_table

_ANSWER_KEYS = {"y": "Yes", "n": "No", "a": "N/A"}
_LIKELIEST_SHOWN = 3  # how many of the agent's likeliest objects are printed after each answer
_OVERHANG = 0.1  # a typed box is an estimate, so it may pass the picture's edge by this share of the side
_MODES_HELP = """\
There are three modes:
  oracle  You pick an object in secret, and answer the agent's questions.
  watch   You pick the target, and watch two agents look for it.
  ask     You question the learned Oracle, and then guess the target."""
_EDITING_HELP = """\
  To drop an object, type its number.
  To bring back the object that you dropped last, type: restore
  To add an object, type its category and the table's four percentages, as in: cup 50 40 10 20
  To start the game, press Enter alone."""


def play_in_terminal(arena: Arena) -> None:
    """Play games on random scenes until the person quits."""
    click.echo(f"The agent is {title(arena.method)}, seed {arena.seed}, trained on {arena.data}.")
    if not arena.scenes:
        raise GuessWhatError(
            "There is no picture. Name a photo or a folder: `guesswhat play --terminal PHOTO_OR_FOLDER`"
        )
    click.echo(_MODES_HELP)
    modes = {"oracle": _be_the_oracle, "watch": _watch, "ask": _be_the_questioner}
    while True:
        mode = click.prompt("Mode", default="oracle", type=click.Choice([*modes, "quit"]))
        if mode == "quit":
            return
        try:
            scene = _draw_scene(arena)
        except GuessWhatError as error:
            if len(arena.scenes) == 1:
                raise  # there is no other photo to try
            click.echo(_printable(str(error)))
            continue
        play = modes[mode]
        game = play(arena, scene)
        _tell_result(game)
        if click.confirm(f"Save this game to {arena.saved}?"):
            game.save()


# Before a game.


def _draw_scene(arena: Arena) -> Playable:
    """Return a random scene, after listing its objects. Those of a photo may first be corrected."""
    scene = arena.scene(random.randrange(len(arena.scenes)))
    _list_objects(scene)
    if isinstance(scene, Photo):
        return _edit_objects(scene, arena)
    return scene


def _list_objects(scene: Playable) -> None:
    """Print the centre and the size of each object's box, as percentages of the picture."""
    picture_width, picture_height = scene.picture.size
    rows = [["In percent of the picture", "centre from left", "centre from top", "width", "height"]]
    for index, scene_object in enumerate(scene.objects):
        x, y, width, height = scene_object.bbox
        shares = [
            (x + width / 2) / picture_width,
            (y + height / 2) / picture_height,
            width / picture_width,
            height / picture_height,
        ]
        rows.append([_object_name(scene, index)] + [f"{share:.0%}" for share in shares])
    click.echo("\n" + plain_table(rows))


def _edit_objects(photo: Photo, arena: Arena) -> Photo:
    """Let the person drop and add objects until an empty line, and return the edited photo."""
    name = _printable(photo.picture.file_name)
    click.echo(f"These objects were found in {name}. You can correct them before the game.")
    click.echo(_EDITING_HELP)
    while True:
        words = click.prompt("Correction", default="", show_default=False).replace("%", "").split()
        if not words:
            break
        try:
            photo = _apply_change(photo, words, arena)
        except GuessWhatError as error:
            click.echo(_printable(f"  {error}"))
        except ValueError:
            click.echo(f"That correction was not understood.\n{_EDITING_HELP}")
        else:
            _list_objects(photo)
    if photo.problem:
        raise GuessWhatError(photo.problem)
    categories = [photo_object.category for photo_object in photo.objects]
    warning = arena.agent.category_warning(categories)
    if warning:
        click.echo(_printable(warning))
    return photo


def _apply_change(photo: Photo, words: list[str], arena: Arena) -> Photo:
    """Return the photo after one typed change, which is given split into `words`.

    "2" drops the second object, and "restore" brings back the one that was dropped last. "cup 50 40 10 20"
    adds a cup whose box has this centre, width and height, in percent of the picture. A change of any other
    form raises ValueError.
    """
    objects = candidates(photo.objects)  # each is a category and a box
    if words == ["restore"]:
        if not photo.dropped:
            raise GuessWhatError("There is no dropped object to restore.")
        objects.append(photo.dropped[-1])
    elif len(words) == 1:
        number = int(words[0])
        if not 1 <= number <= len(objects):
            raise GuessWhatError(f"There is no object {number}. Type a number from the list.")
        del objects[number - 1]
    else:
        category = " ".join(words[:-4])
        centre_x, centre_y, width, height = (float(word) / 100 for word in words[-4:])
        if not (_fits(centre_x, width) and _fits(centre_y, height)):
            raise GuessWhatError(
                "That box does not fit into the picture. Give its centre first, and then its size."
            )
        picture_width, picture_height = photo.picture.size
        left = (centre_x - width / 2) * picture_width
        top = (centre_y - height / 2) * picture_height
        objects.append((category, (left, top, width * picture_width, height * picture_height)))
    return photo.with_objects(objects, arena.vocabulary)


def _fits(centre: float, extent: float) -> bool:
    """Tell whether a box lies in the picture along one axis. Both are shares of the picture's side."""
    start = centre - extent / 2
    end = centre + extent / 2
    return -_OVERHANG <= start < end <= 1 + _OVERHANG


# The modes. Each plays one game to its end, and returns it.


def _be_the_oracle(arena: Arena, scene: Playable) -> InteractiveGame:
    """The person answers the agent's questions, and sees its belief change."""
    click.echo(
        "Pick one of these objects in secret. Answer y for Yes, n for No, or a for N/A (not applicable)."
    )
    game = BeTheOracle(arena, scene)
    [board] = game.boards  # a board holds one questioner's dialogue, belief and guess
    while board.question:
        key = click.prompt(board.question, type=click.Choice(list(_ANSWER_KEYS), case_sensitive=False))
        game.answer(_ANSWER_KEYS[key])
        _tell_belief(scene, board.belief or [])
    assert board.guess is not None
    click.echo(f"The agent guesses {_object_name(scene, board.guess)}.")
    game.choose(_prompt_object(scene, "The number of the object that you picked"))
    return game


def _watch(arena: Arena, scene: Playable) -> InteractiveGame:
    """The person picks a target and two agents, and reads their dialogues."""
    target = _prompt_object(scene, "The number of the object that the agents must find")
    methods = list(arena.seeds)
    runs = [
        _prompt_run(arena, "First method", default_method=methods[0]),
        _prompt_run(arena, "Second method", default_method=methods[-1]),
    ]
    temperature = _prompt_temperature(arena, [method for method, _ in runs])
    game = Watch(arena, scene, target, runs, temperature)
    for board in game.boards:
        click.echo(_player_name(board))
        for question, answer in board.dialogue:
            click.echo(f"  {question} {answer}")
    return game


def _be_the_questioner(arena: Arena, scene: Playable) -> InteractiveGame:
    """The person asks until an empty line or the last allowed question, and then guesses."""
    game = BeTheQuestioner(arena, scene)
    [board] = game.boards
    _tell_what_can_be_asked(arena, game.examples)
    while "ask" in game.moves:
        prompt = f"Question {len(board.dialogue) + 1} of {arena.max_questions}"
        question = click.prompt(prompt, default="", show_default=False).strip()
        if not question:
            break
        if question == "?":
            click.echo(_printable(f"  The Oracle knows these words: {', '.join(arena.known_words)}."))
            continue
        try:
            game.ask(question)
        except GuessWhatError as error:
            click.echo(_printable(f"  {error}"))
            continue
        _, answer = board.dialogue[-1]
        click.echo(f"  {answer}")
        if board.ignored_questions:
            ignored = _printable(" ".join(board.ignored_questions))
            click.echo(f'  The Oracle answers one question at a time, so it ignored "{ignored}"')
    game.choose(_prompt_object(scene, "The number of the object that you guess"))
    return game


# Prompts and messages.


def _prompt_object(scene: Playable, prompt: str) -> int:
    """Ask for an object's number, and return its index."""
    number = click.prompt(prompt, type=click.IntRange(1, len(scene.objects)))
    return int(number) - 1


def _prompt_run(arena: Arena, prompt: str, default_method: str) -> tuple[str, int]:
    """Ask for a method, and for its seed if it has several. Return both."""
    method = click.prompt(prompt, default=default_method, type=click.Choice(list(arena.seeds)))
    seeds = arena.seeds[method]
    if len(seeds) == 1:
        return method, seeds[0]
    choices = [str(seed) for seed in seeds]
    return method, int(click.prompt("Training seed", default=choices[0], type=click.Choice(choices)))


def _prompt_temperature(arena: Arena, methods: list[str]) -> float:
    """Ask for the sampling temperature, unless none of these methods has one."""
    is_planner = [method in arena.planners for method in methods]
    if all(is_planner):
        return 0.0
    if any(is_planner):
        click.echo("The planner does not sample its questions, so the temperature does not apply to it.")
    allowed = click.FloatRange(0, HIGHEST_TEMPERATURE)
    return float(click.prompt("Sampling temperature (0 for no sampling)", default=0.0, type=allowed))


def _tell_what_can_be_asked(arena: Arena, examples: list[str]) -> None:
    """Explain the learned Oracle to a person who is about to question it."""
    click.echo("One of these objects is the secret target. Ask yes-or-no questions to find it.")
    click.echo("The Oracle is a learned model, and can be wrong. Ask about one fact at a time.")
    if not arena.oracle_sees_pixels:
        click.echo("It is given only the target's category and box, so it cannot see colours.")
    if examples:
        click.echo("It understands questions like these:")
    for example in examples:
        click.echo(_printable(f"  {example}"))
    click.echo("Type ? to list the words that it knows. When you are ready to guess, press Enter alone.")


def _tell_belief(scene: Playable, belief: list[float]) -> None:
    """Print the objects that the agent finds likeliest."""
    likeliest = sorted(range(len(belief)), key=lambda index: -belief[index])[:_LIKELIEST_SHOWN]
    shares = [f"{_object_name(scene, index)} {belief[index]:.0%}" for index in likeliest]
    click.echo("  The agent's likeliest objects: " + ", ".join(shares))


def _tell_result(game: InteractiveGame) -> None:
    """Print each questioner's guess, and whether it was right."""
    target = game.view()["target"]
    for board in game.boards:
        assert board.guess is not None
        verdict = (
            "right" if board.guess == target else f"wrong, the target was {_object_name(game.scene, target)}"
        )
        click.echo(f"{_player_name(board)} guessed {_object_name(game.scene, board.guess)}: {verdict}.")


def _player_name(board: Board) -> str:
    is_the_person = board.seed is None
    return board.title if is_the_person else f"{board.title} (seed {board.seed})"


def _object_name(scene: Playable, index: int) -> str:
    return f"{_printable(scene.objects[index].category)} {index + 1}"


def _printable(text: str) -> str:
    """Remove control characters, so that an escape sequence in a name cannot reach the terminal."""
    return "".join(character for character in text if character.isprintable())
