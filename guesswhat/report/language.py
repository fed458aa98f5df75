"""Measure the language of each run's test dialogues, and of the recorded ones, and make tables of it.

A run is one method trained with one seed. The *recorded* dialogues are those that the dataset holds for the
same test games. People wrote them, or for generated data the rules of data/synthetic/scripted.py did.

evaluation/language.py defines the measures. build.py shows the tables, and uses the measures to judge what
Zhao and Tresp (2018) claim about their agents' language.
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
from guesswhat.report.stored import StoredResults

# The columns of each table: a measure's name, and its heading.
_VARIETY = {
    "words": "Words per question",
    "lexical_diversity": "Distinct words %",
    "question_diversity": "Distinct questions %",
    "repeats": "Games with a repeat %",
}
# Whether a dialogue moves from broad questions to narrow ones, such as from "animal" (a super-category) to
# "cat" (an object), or from an object to its attributes. The first two columns count questions: of those that
# follow a Yes about a super-category, or about an object, the share that is narrower. The last two count
# games.
_NARROWING = {
    "after_super_category": "After a super-category %",
    "after_object": "After an object %",
    "narrows_category": "Games that narrow the category %",
    "narrows_position": "Games that narrow the position %",
}
_QUESTION_TYPES = {name: f"{name.replace('_', '-').capitalize()} %" for name in TYPES}

TABLES = {"variety": _VARIETY, "narrowing": _NARROWING, "types": _QUESTION_TYPES}
ALL_COLUMNS = _VARIETY | _NARROWING | _QUESTION_TYPES


class LanguageMeasures(NamedTuple):
    """The measures of language of all the runs. The recorded dialogues count as a method with one seed."""

    sample_size: int  # how many of each run's questions were drawn at random for `measure_questions`
    measures: dict[str, list[dict[str, float]]]  # for each method and each of its seeds, the values by name
    titles: dict[str, str]  # for each method that gets a row, the name that the row shows

    def table(self, columns: dict[str, str]) -> Table:
        """Return a row for each method, with these measures as means over its seeds."""
        rows = [["Method", *columns.values()]]
        for method, title in self.titles.items():
            row = [title]
            for name in columns:
                values = [of_seed.get(name) for of_seed in self.measures[method]]
                row.append(cell(mean(values)))  # `mean` skips a seed for which the measure is undefined
            rows.append(row)
        return rows


def measure_language(stored: StoredResults) -> LanguageMeasures:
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
    # A method that the tables do not show is measured too, since the verdicts may need it.
    for method, runs in stored.runs.items():
        measures[method] = []
        for run in runs:
            dialogues = [game.dialogue for game in stored.played_games(run)]
            measures[method].append(measure(dialogues))
    titles = {method: stored.title(method) for method in (RECORDED, *stored.shown_runs)}
    return LanguageMeasures(sample_size=sample_size, measures=measures, titles=titles)


def _fewest_questions(stored: StoredResults) -> int:
    """Return the number of questions in the smallest corpus that has any: a run's, or the recorded one.

    Diversity falls as a corpus grows, so each corpus's diversity is measured on a sample of this size.
    """
    counts = [sum(len(game.questions) for game in stored.test)]
    for run in stored.results.runs:
        questions_per_game = run.questions
        counts.append(round(questions_per_game * run.games))
    return min((count for count in counts if count > 0), default=0)
