"""Write the whole report from stored results. The pipeline's stages/pages.py calls `write_report`.

A page is a Jinja template in templates/, and the *context* is the dict of all the values that the templates
may use. A *claim* is a statement such as "Dynamic-TPG beats REINFORCE", with a verdict on it, and the
*evidence* is every measure of every run that a claim can rest on. A *run* is one method trained with one
seed. __init__.py has a map of this folder.
"""

import base64
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from guesswhat.evaluation.comparisons import Evidence
from guesswhat.report import (
    about,
    breakdown,
    disagreements,
    headline,
    language,
    marks,
    methods_paragraph,
    samples,
    tables,
    verdicts,
)
from guesswhat.report.cells import Table, with_numbers, without_empty_columns
from guesswhat.report.differences import differences_panel
from guesswhat.report.files import WRITTEN_BY_REPORT
from guesswhat.report.markup import csv_frame, csv_table, render
from guesswhat.report.plots import Plots, rl_curves
from guesswhat.report.stored import StoredResults
from guesswhat.report.summary import result_tables, summary_context
from guesswhat.storage.formats import write_text

_PAGES_WITHOUT_DIALOGUES = (
    "summary.md",
    "table1.md",
    "claims.md",
    "breakdown.md",
    "language.md",
    "about.md",
    "table1.tex",
    "claims.tex",
    "figures.tex",
    "methods.md",
    "methods.tex",
    "methods.bib",
)
_PAGES_WITH_DIALOGUES = ("index.html", "samples.md", "samples.tex")
# Other programs read runs.csv, so its older columns keep their positions. These newer ones
# therefore come last, in this order.
_LAST_COLUMNS_OF_RUNS = (
    "idle_questions",
    "cut_turns",
    "unknown_word_questions",
    "commonest_unknown_words",
    "last_valid_success",
    "lost_to_ambiguity",
    "lost_by_guesser",
)
_ABOUT_PRIVATE = """\
Unless the scenes are generated or `report.publish` is true, the pictures and the recorded dialogues are
kept in reports/private/, which git ignores and `dvc push` does not upload. Its index.html is then the whole
report.
"""


def write_report(stored: StoredResults, folder: Path) -> None:
    """Write every file of the report into `folder`. Each file's name must also be listed in files.py."""
    # 1. The raw numbers, for other programs.
    _write_runs(stored, folder)
    _write_curves(stored, folder)

    # 2. Measure the dialogues, and judge the claims.
    language_measures = language.measure_language(stored)
    evidence = gather_evidence(stored, language_measures)
    claims = verdicts.judge_claims(stored, evidence)
    breakdowns = breakdown.tables(stored)
    pairs = disagreements.compared_pairs(stored, claims)

    # 3. The tables as CSV.
    results = result_tables(stored, evidence)
    csv_tables = results | {
        "table1": tables.table1_for_programs(stored, claims),
        "disagreements": disagreements.table(stored, pairs),
        "claims": verdicts.claims_for_programs(claims),
        "breakdown": breakdown.as_one_table(breakdowns),
        "language": language_measures.table(language.ALL_COLUMNS),
    }
    for name, table in csv_tables.items():
        _write_csv_table(stored, name, table, folder)

    # 4. The plots.
    plots = Plots(stored).write(folder, differences_panel(stored, claims))

    # 5. The pages, and the tables as LaTeX.
    # A page shows each breakdown's heading row and its first groups. The CSV file has all the groups.
    short_breakdowns = {name: table[: 1 + breakdown.MOST_GROUPS_SHOWN] for name, table in breakdowns.items()}
    context: dict[str, Any] = summary_context(stored, evidence, claims, results) | {
        # The other pages exist, so summary.md may link to them. `guesswhat summarize` sets this to False.
        "is_whole": True,
        "about": about,  # the module, whose functions the templates call
        "pretraining": tables.pretraining(stored),
        "claims_table": without_empty_columns(verdicts.claims_for_paper(stored, claims)),
        "language": {name: language_measures.table(columns) for name, columns in language.TABLES.items()},
        "breakdown": short_breakdowns,
        "disagreements": csv_tables["disagreements"],
        "methods_paragraph": methods_paragraph.paragraph(stored, claims),
        "citations": methods_paragraph.CITATIONS,
        "written_by_report": WRITTEN_BY_REPORT,
        "plots": plots,
        "questions_drawn": language_measures.sample_size,
        "outcomes": samples.OUTCOMES,
        "games_by_outcome": samples.games_by_outcome(stored),
    }
    for page in _PAGES_WITHOUT_DIALOGUES:
        write_text(folder / page, render(page, context))
    for name, table in (context["checks"] | context["language"]).items():
        latex = render("table.tex", context | {"name": name, "rows": table})
        write_text(folder / "tables" / f"{name}.tex", latex)

    # 6. The pages that show dialogues. If the data is private, they are written twice: in full into private/,
    # which git ignores, and into `folder` without the pictures and the dataset's own (recorded) dialogues.
    chosen = samples.choose_samples(stored)
    context["examples"] = []
    if pairs:
        main_pair = headline.main_pair(stored, claims)
        pair = main_pair if main_pair and main_pair in pairs else pairs[0]
        context["examples"] = samples.examples_of_difference(stored, pair, [sample.game for sample in chosen])
    write_text(folder / "private/README.md", _ABOUT_PRIVATE)
    if stored.settings.is_private(stored.source):
        public = [sample.without_recorded() for sample in chosen]
        _write_samples(stored, context, public, report=folder, into=folder, with_pictures=False)
        write_text(folder / "samples/README.md", _ABOUT_PRIVATE)
        _write_samples(stored, context, chosen, report=folder, into=folder / "private", with_pictures=True)
    else:
        _write_samples(stored, context, chosen, report=folder, into=folder, with_pictures=True)


def _write_runs(stored: StoredResults, folder: Path) -> None:
    """Write runs.csv, which has a row for each method and seed."""
    runs = stored.results.runs
    frame = pd.DataFrame([asdict(run) for run in runs])
    frame = frame.drop(columns=["after_questions", "at_noise"])  # these hold lists
    frame["entropy"] = [stored.entropy(run) for run in runs]
    if len(stored.noise_levels) > 1:
        for level in stored.noise_levels:
            frame[f"success_at_noise_{level:g}"] = [stored.by_noise(run)[level] for run in runs]
    frame["last_valid_success"] = [stored.last_valid_success(run) for run in runs]
    for column in _LAST_COLUMNS_OF_RUNS:
        frame[column] = frame.pop(column)  # moves the column to the end
    write_text(folder / "runs.csv", csv_frame(frame))


def _write_curves(stored: StoredResults, folder: Path) -> None:
    """Write the learning curves: a file for each pretrained model, and one for all the RL runs."""
    for model, curve in stored.pretraining.items():
        write_text(folder / "curves" / f"{model}.csv", csv_frame(pd.DataFrame(curve.epochs)))
    write_text(folder / "curves/rl.csv", csv_frame(rl_curves(stored)))


def gather_evidence(stored: StoredResults, language_measures: language.LanguageMeasures) -> Evidence:
    """Return the evidence for the claims: the scores, the measures of language, and the training times."""
    measures: dict[str, dict[str, list[float]]] = defaultdict(dict)  # [measure][method]: a value per seed
    for method in stored.runs:
        seconds = _comparable_seconds(stored, method)
        if seconds:
            measures["seconds"][method] = seconds
        # A measure counts only if every seed has it. A run that asked no question lacks some measures.
        values_of_each_seed = language_measures.measures[method]
        for name in values_of_each_seed[0]:
            if all(name in values for values in values_of_each_seed):
                measures[name][method] = [values[name] for values in values_of_each_seed]
    return verdicts.gather(stored, measures)


def _comparable_seconds(stored: StoredResults, method: str) -> list[float]:
    """Return the method's training time for each seed, or [] if it cannot be compared with other methods'.

    Times are compared seed by seed, so all methods of a seed must have run on the same kind of device. Also,
    none of this method's runs may have shared its GPU with another job, whose steps would count in its time.
    """
    devices_by_seed = defaultdict(set)
    timings = []
    for (run_method, seed), timing in stored.rl_timings.items():
        devices_by_seed[seed].add(timing.device)
        if run_method == method:
            timings.append(timing)
    if any(len(devices) > 1 for devices in devices_by_seed.values()):
        return []
    if not all(timing.alone for timing in timings):
        return []
    return [timing.seconds for timing in timings]


def _write_csv_table(stored: StoredResults, name: str, table: Table, folder: Path) -> None:
    """Write tables/NAME.csv. A column names the data, so that rows from several studies can be joined."""
    headings, *rows = table
    table = [[*headings, "data"]] + [[*row, stored.data] for row in rows]
    if name == "table1":
        table = marks.with_changes_column(table, stored)  # adds the column "differs from the paper"
    write_text(folder / "tables" / f"{name}.csv", csv_table(with_numbers(table)))


def _write_samples(
    stored: StoredResults,
    context: dict[str, Any],
    chosen: list[samples.Sample],
    *,
    report: Path,
    into: Path,
    with_pictures: bool,
) -> None:
    """Write every file that shows a dialogue into the folder `into`. The plots are in the folder `report`."""

    def embed(name: str) -> str:
        """Return a plot or a game's picture as a data URL, so that index.html needs no other file."""
        if name.endswith(".png"):
            return _data_url(report / name, "image/png")
        return _data_url(into / name, "image/jpeg")

    context = context | {"samples": chosen, "embed": embed, "is_withheld": not with_pictures}
    # A LaTeX table and a picture for each sample. `label` names the table for LaTeX's \ref.
    for sample in (*chosen, *context["examples"]):
        latex = render("samples.tex", context | {"sample": sample, "label": f"game-{sample.game}"})
        write_text(into / f"samples/{sample.game}.tex", latex)
        if with_pictures:
            sample.picture.save(into / f"samples/{sample.game}.jpg", quality=85, subsampling=0)

    # The pages. index.html also shows one sample near its top, and samples.tex shows only that sample.
    context = context | {"sample": samples.front_page_sample(chosen), "label": "samples"}
    for page in _PAGES_WITH_DIALOGUES:
        write_text(into / page, render(page, context))
    _write_csv_table(stored, "samples", samples.samples_table(chosen), into)


def _data_url(file: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.read_bytes()).decode()}"
