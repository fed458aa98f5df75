"""Measure how often an Oracle is wrong about names, in a project with scripted games.

Run `python -m benchmarks.oracle_names FOLDER`. Each pretrained Oracle is asked about every object in the
validation pictures: is it of this category, and is it of this super-category? It is asked for every name, in
each of the scripted questioner's wordings.
"""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import click
import pandas as pd
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from guesswhat.agent.project import Project
from guesswhat.config import paths
from guesswhat.data.records import ANSWERS
from guesswhat.data.sources.coco_export import Export
from guesswhat.data.sources.coco_scenes import read_scenes
from guesswhat.data.sources.source import Source
from guesswhat.data.synthetic.scripted import CATEGORY_FORMS, SUPER_CATEGORY_FORMS, Names, fill_form
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.oracle import Oracle


class Questions(NamedTuple):
    words: Tensor  # [questions, words]
    is_true: Tensor  # [categories, questions]: whether the true answer for that category is Yes


def measure(folder: Path) -> pd.DataFrame:
    """Return the percentages of wrong answers, with a row for each seed."""
    project = Project.open(folder)
    vocabulary = project.vocabulary
    source = Source.load(folder / paths.ACQUIRED, home=folder)
    exported = read_scenes(Export(Path(source.folder), {key: source.path(key) for key in source.files}))
    categories = {obj.category for scene in exported.scenes for obj in scene.objects}
    names = Names.of(categories, exported.super_categories)
    kinds = {
        "category": questions_about(names.categories, CATEGORY_FORMS, vocabulary),
        "super-category": questions_about(names.super_categories, SUPER_CATEGORY_FORMS, vocabulary),
    }

    games = Games.load(project.games, "valid", vocabulary, project.crops)
    objects = games.objects_with_crops(games.one_row_per_picture())
    boxes = objects.boxes[objects.present]
    object_categories = objects.categories[objects.present]
    rows: dict[int, dict[str, float]] = {}
    for seed in project.pretrained_seeds:
        rows[seed] = {}
        for kind, questions in kinds.items():
            said_yes = says_yes(project.oracle(seed), questions.words, boxes, object_categories)
            is_true = questions.is_true[object_categories]
            rows[seed][f"Yes to another {kind}"] = 100 * float(said_yes[~is_true].float().mean())
            rows[seed][f"no Yes to its {kind}"] = 100 * float((~said_yes[is_true]).float().mean())
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("seed")


def questions_about(name_of: dict[str, str], forms: tuple[str, ...], vocabulary: Vocabulary) -> Questions:
    """Return each name in each form, unless that has an unknown word. `name_of` gives a category's name."""
    words = []
    is_true = []
    for name, form in product(sorted(set(name_of.values())), sorted(set(forms))):
        question = fill_form(form, name)
        if not vocabulary.unknown_words(question):
            words.append(torch.tensor(vocabulary.encode(question)))
            is_true.append([name_of.get(category) == name for category in vocabulary.categories])
    return Questions(pad_sequence(words, batch_first=True), torch.tensor(is_true).T)


@torch.no_grad()
def says_yes(oracle: Oracle, questions: Tensor, boxes: Tensor, categories: Tensor) -> Tensor:
    """Return whether the Oracle answers Yes [objects, questions]."""
    asked = oracle.encode_question(questions)
    answers = [oracle.answer(asked, target).argmax(1) for target in oracle.encode_target(boxes, categories)]
    return torch.stack(answers) == ANSWERS.index("Yes")


@click.command()
@click.argument("project", type=click.Path(path_type=Path), default=".")
def main(project: Path) -> None:
    """Print the percentages of wrong answers of the Oracles in PROJECT."""
    errors = measure(project)
    click.echo(pd.concat([errors, errors.mean().to_frame("mean").T]).round(2).to_string())


if __name__ == "__main__":
    main()
