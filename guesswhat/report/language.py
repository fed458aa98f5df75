"""Measure the language of each run's test dialogues, and of the recorded ones, and make tables of it.

A run is one method trained with one seed. The recorded dialogues are the dataset's own, which people or our
script played on the same test games. evaluation/language.py defines the measures. build.py shows the tables,
and uses the measures to judge the paper's claims about language.
"""

from collections.abc import Sequence
from typing import NamedTuple

from guesswhat.config.titles import RECORDED
from guesswhat.evaluation.intervals import mean
from guesswhat.evaluation.language import (
    TYPES,
    Dialogue,
    QuestionParser,
    measure_dialogues,
    measure_questions,
)
from guesswhat.report.cells import Table, cell
from guesswhat.report.stored import Stored

# The columns of each table: a measure's name, and its heading.
_VARIETY = {
    "words": "Words a question",
    "lexical_diversity": "Distinct words %",
    "question_diversity": "Distinct questions %",
    "repeats": "Games with a repeat %",
}
# Whether a dialogue moves from broad questions to narrow ones, such as from "animal" (a super-category) to
# "cat" (an object), or from an object to its attributes.
_NARROWING = {
    "after_super_category": "After a super-category %",
    "after_object": "After an object %",
    "narrows_category": "Games that narrow the category %",
    "narrows_position": "Games that narrow the position %",
}
_QUESTION_TYPES = {name: f"{name.replace('_', '-').capitalize()} %" for name in TYPES}

TABLES = {"variety": _VARIETY, "narrowing": _NARROWING, "types": _QUESTION_TYPES}
ALL_COLUMNS = _VARIETY | _NARROWING | _QUESTION_TYPES


class Language(NamedTuple):
    """The measures of language of a whole study. The recorded dialogues count as a method with one seed."""

    drawn: int  # the size of the random sample of each run's questions that was measured
    measures: dict[str, list[dict[str, float]]]  # for each method and each of its seeds, the values by name
    titles: dict[str, str]  # for each method that gets a row, the name that the row shows

    def table(self, columns: dict[str, str]) -> Table:
        """Return a row for each method, with these measures as means over its seeds."""
        rows = [["Method", *columns.values()]]
        for method, title in self.titles.items():
            row = [title]
            for name in columns:
                values = [of_seed.get(name) for of_seed in self.measures[method]]
                row.append(cell(mean(values)))
            rows.append(row)
        return rows


def measure_language(stored: Stored) -> Language:
    """Measure the recorded test dialogues, and those of every run."""
    categories = stored.vocabulary.categories[1:]  # the first stands for any unknown category
    parser = QuestionParser(categories, stored.summary["super_categories"])
    sample_size = _fewest_questions(stored)

    def measure(dialogues: Sequence[Dialogue]) -> dict[str, float]:
        questions = [question for dialogue in dialogues for question, _ in dialogue]
        if not questions:
            return measure_dialogues(dialogues, parser)
        of_questions = measure_questions(questions, parser, sample_size, stored.settings.seed)
        return of_questions | measure_dialogues(dialogues, parser)

    recorded = [list(zip(game.questions, game.answers, strict=True)) for game in stored.test]
    measures = {RECORDED: [measure(recorded)]}
    for method, runs in stored.runs.items():
        measures[method] = []
        for run in runs:
            dialogues = [game.dialogue for game in stored.played_games(run)]
            measures[method].append(measure(dialogues))
    titles = {method: stored.title(method) for method in (RECORDED, *stored.shown)}
    return Language(drawn=sample_size, measures=measures, titles=titles)


def _fewest_questions(stored: Stored) -> int:
    """Return the number of questions in the smallest corpus that has any: a run's, or the recorded one.

    Diversity falls as a corpus grows, so every corpus is measured on a sample of this size.
    """
    counts = [sum(len(game.questions) for game in stored.test)]
    counts += [round(run.questions * run.games) for run in stored.results.runs]  # mean per game * games
    return min((count for count in counts if count > 0), default=0)
