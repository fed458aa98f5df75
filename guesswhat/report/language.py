"""The language measures of each run and of the recorded dialogues, and their tables."""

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

VARIETY = {
    "words": "Words a question",
    "lexical_diversity": "Distinct words %",
    "question_diversity": "Distinct questions %",
    "repeats": "Games with a repeat %",
}
NARROWING = {
    "after_super_category": "After a super-category %",
    "after_object": "After an object %",
    "narrows_category": "Games that narrow the category %",
    "narrows_position": "Games that narrow the position %",
}
KINDS = {kind: f"{kind.replace('_', '-').capitalize()} %" for kind in TYPES}
TABLES = {"variety": VARIETY, "narrowing": NARROWING, "types": KINDS}


class Language(NamedTuple):
    drawn: int  # the questions from each run
    measures: dict[str, list[dict[str, float]]]  # by method, for each seed
    titles: dict[str, str]  # of the rows

    def table(self, columns: dict[str, str]) -> Table:
        rows = [["Method", *columns.values()]]
        for method, shown in self.titles.items():
            seeds = self.measures[method]
            rows.append([shown, *(cell(mean([own.get(name) for own in seeds])) for name in columns)])
        return rows


def measure_language(stored: Stored) -> Language:
    read = QuestionParser(stored.vocabulary.categories[1:], stored.summary["super_categories"])
    recorded = [list(zip(game.questions, game.answers, strict=True)) for game in stored.test]
    sizes = [sum(map(len, recorded)), *(round(run.questions * run.games) for run in stored.results.runs)]
    count = min(filter(None, sizes), default=0)  # an agent that asks nothing has no measures of its questions

    def measure(dialogues: Sequence[Dialogue]) -> dict[str, float]:
        questions = [question for dialogue in dialogues for question, _ in dialogue]
        drawn = measure_questions(questions, read, count, stored.settings.seed) if questions else {}
        return drawn | measure_dialogues(dialogues, read)

    measures = {RECORDED: [measure(recorded)]}
    for method, runs in stored.runs.items():
        measures[method] = [measure([play.dialogue for play in stored.plays(run)]) for run in runs]
    return Language(count, measures, {name: stored.title(name) for name in (RECORDED, *stored.shown)})
