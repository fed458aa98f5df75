"""Does an Oracle that sees its target answer questions about colour better than a blind one?"""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import click
import pandas as pd
import torch
from torch import Tensor

from guesswhat.agent.project import Project
from guesswhat.config import paths
from guesswhat.data.features import Crops
from guesswhat.data.records import Game
from guesswhat.data.synthetic.colours import COLOURS
from guesswhat.data.table import read_table, split_path, to_games
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.data.wording import tokenize
from guesswhat.device import set_threads
from guesswhat.game.text import TextOracle, answer_questions, as_objects, candidates
from guesswhat.jobs.stage import Stage
from guesswhat.models.oracle import Oracle
from guesswhat.training.pretrain_oracle import train_oracle

# Questions about a game's target, and which of them are true.
Asked = list[tuple[Game, list[str], list[bool]]]


def scripted(games: list[Game]) -> Asked:
    about_colour = {form.format(name) for name in COLOURS for form in ("Is it {}?", "Is it the {} one?")}
    found = []
    for game in games:
        turns = [
            (q, a)
            for q, a in zip(game.questions, game.answers, strict=True)
            if q in about_colour and a != "N/A"
        ]
        if turns:
            found.append(
                (game, [question for question, _ in turns], [answer == "Yes" for _, answer in turns])
            )
    return found


def described(games: list[Game], file: Path) -> Asked:
    """Ask about every colour, of each object whose descriptions name any. Those that they name are true."""
    named = defaultdict[int, set[str]](set)
    with gzip.open(file) as lines:
        for line in map(json.loads, lines):
            words = tokenize(line["text"].lower().replace("gray", "grey"))
            named[line["annotation_id"]] |= {*words} & {*COLOURS}
    return [
        (
            game._replace(target=index),
            [f"is it {name}?" for name in COLOURS],
            [name in named[each.id] for name in COLOURS],
        )
        for game in {game.picture.id: game for game in games}.values()
        for index, each in enumerate(game.objects)
        if named[each.id]
    ]


def agreement(oracle: Oracle, vocabulary: Vocabulary, crops: Crops, asked: Asked) -> dict[str, float]:
    """Return the percentage of true questions that get Yes, of false ones that get No, and their mean."""
    truths, answers = [], []
    for game, questions, own in asked:
        objects = as_objects(candidates(game.objects), game.picture.size, vocabulary, crops.of(game))
        answers += answer_questions(
            TextOracle(oracle, True), vocabulary, questions, objects, [game.target] * len(own)
        )
        truths += own
    is_true = torch.tensor(truths)

    def share(answer: str, among: Tensor) -> float:
        return 100 * float(torch.tensor([each == answer for each in answers])[among].float().mean())

    yes, no = share("Yes", is_true), share("No", ~is_true)
    return {
        "true": int(is_true.sum()),
        "false": int((~is_true).sum()),
        "yes": yes,
        "no": no,
        "balanced": (yes + no) / 2,
    }


@click.command(cls=Stage)
@click.argument("descriptions", type=click.Path(exists=True, path_type=Path))
def main(descriptions: Path) -> None:
    """Print CSV. Run it after `guesswhat run oracle`, in a project with data.colours and features.objects.

    DESCRIPTIONS is gzipped JSON lines, each with an `annotation_id` and a person's `text`.
    """
    project = Project.open(Path())
    params = project.params
    vocabulary = project.vocabulary
    crops = project.crops
    rows = []
    if not (crops and params.data.colours):
        raise click.ClickException("set data.colours and features.objects, and run `guesswhat run oracle`")
    set_threads(1)
    valid, test = (to_games(read_table(split_path(paths.GAMES, split))) for split in ("valid", "test"))
    sets = {
        "scripts, valid": scripted(valid),
        "scripts, test": scripted(test),
        "people": described(valid + test, descriptions),
    }
    unseen = [Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid")]
    for seed in params.seeds:
        seeing = project.oracle(seed)
        blind, _ = train_oracle(unseen[0], unseen[1], vocabulary, seeing.settings, torch.device("cpu"))
        for name, oracle in (("seeing", seeing), ("blind", blind)):
            for against, asked in sets.items():
                rows.append(
                    {"against": against, "oracle": name, "seed": seed}
                    | agreement(oracle, vocabulary, crops, asked)
                )
    click.echo(pd.DataFrame(rows).to_csv(index=False, float_format="%.2f"), nl=False)


if __name__ == "__main__":
    main()
