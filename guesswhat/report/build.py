"""Write the whole report from stored results."""

import base64
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from guesswhat.evaluation.comparisons import Evidence
from guesswhat.report import about, breakdown, language, marks, samples, tables, verdicts
from guesswhat.report.cells import Table, with_numbers
from guesswhat.report.differences import differences_panel
from guesswhat.report.markup import csv_table, render
from guesswhat.report.plots import Plots, curves
from guesswhat.report.stored import Stored
from guesswhat.report.summary import result_tables, summary_context
from guesswhat.storage.formats import write_text

_PAGES = (
    *(f"{name}.md" for name in ("summary", "table1", "claims", "breakdown", "language", "about")),
    *(f"{name}.tex" for name in ("table1", "claims", "figures")),
)
_ABOUT_PRIVATE = """\
Unless the scenes are generated or `report.publish` is true, the pictures and the recorded dialogues are
kept in reports/private/, which git ignores and `dvc push` does not upload. Its index.html is then the whole
report.
"""


def write_report(stored: Stored, folder: Path) -> None:
    _write_for_programs(stored, folder)
    spoken = language.measure_language(stored)
    evidence = gather(stored, spoken)
    judged, groups = verdicts.judged(stored, evidence), breakdown.tables(stored)
    exported = result_tables(stored, evidence, judged) | {
        "claims": verdicts.claims_for_programs(judged),
        "breakdown": breakdown.as_one(groups),
        "language": spoken.table(language.VARIETY | language.NARROWING | language.KINDS),
    }
    for name, table in exported.items():
        write_text(folder / "tables" / f"{name}.csv", csv_table(_for_csv(name, table, stored)))

    context: dict[str, Any] = summary_context(stored, evidence, judged) | {
        "is_whole": True,
        "about": about,
        "pretraining": tables.pretraining(stored),
        "claims_table": verdicts.claims_for_paper(judged),
        "language": {name: spoken.table(columns) for name, columns in language.TABLES.items()},
        "breakdown": {name: table[: 1 + breakdown.CATEGORIES] for name, table in groups.items()},
        "plots": Plots(stored).write(folder, differences_panel(stored, judged)),
        "questions_drawn": spoken.drawn,
        "outcomes": samples.OUTCOMES,
        "games_by_outcome": samples.by_outcome(stored),
    }
    for page in _PAGES:
        write_text(folder / page, render(page, context))
    for name, rows in (context["checks"] | context["language"]).items():
        write_text(
            folder / "tables" / f"{name}.tex", render("table.tex", context | {"name": name, "rows": rows})
        )

    chosen = samples.choose_samples(stored)
    write_text(folder / "private/README.md", _ABOUT_PRIVATE)
    if stored.settings.is_private(stored.source):
        _write_samples(stored, context, [each.without_recorded() for each in chosen], folder, folder, False)
        write_text(folder / "samples/README.md", _ABOUT_PRIVATE)
        _write_samples(stored, context, chosen, folder, folder / "private", True)
    else:
        _write_samples(stored, context, chosen, folder, folder, True)


def gather(stored: Stored, spoken: language.Language) -> Evidence:
    """Add the measures of language, and the times, to the scores."""
    more: dict[str, dict[str, list[float]]] = defaultdict(dict)
    # Times can be compared only if each is one run's own, and one seed's runs had the same kind of machine.
    machines = {(seed, timing.device) for (_, seed), timing in stored.rl_timings.items()}
    for method in stored.runs:
        timings = [timing for (own, _), timing in stored.rl_timings.items() if own == method]
        if len(machines) == len(dict(machines)) and timings and all(timing.alone for timing in timings):
            more["seconds"][method] = [timing.seconds for timing in timings]
        seeds = spoken.measures[method]
        for name in set.intersection(*map(set, seeds)):
            more[name][method] = [own[name] for own in seeds]
    return verdicts.gather(stored, more)


def _write_samples(
    stored: Stored,
    context: dict[str, Any],
    chosen: list[samples.Sample],
    folder: Path,
    into: Path,
    with_pictures: bool,
) -> None:
    """Write all that shows a dialogue. The plots are in `folder`."""

    def embed(name: str) -> str:
        kind, within = ("png", folder) if name.endswith(".png") else ("jpeg", into)
        return f"data:image/{kind};base64,{base64.b64encode((within / name).read_bytes()).decode()}"

    context = context | {"samples": chosen, "embed": embed, "is_withheld": not with_pictures}
    for sample in chosen:
        own = context | {"sample": sample, "label": f"game-{sample.game}"}
        write_text(into / f"samples/{sample.game}.tex", render("samples.tex", own))
        if with_pictures:
            sample.picture.save(into / f"samples/{sample.game}.jpg", quality=85, subsampling=0)
    for page in ("index.html", "samples.md", "samples.tex"):
        write_text(
            into / page, render(page, context | {"sample": samples.featured(chosen), "label": "samples"})
        )
    write_text(
        into / "tables/samples.csv", csv_table(_for_csv("samples", samples.samples_table(chosen), stored))
    )


def _for_csv(name: str, table: Table, stored: Stored) -> Table:
    table = [[*table[0], "data"], *([*row, stored.data] for row in table[1:])]
    return with_numbers(marks.with_column(table, stored) if name == "table1" else table)


def _write_for_programs(stored: Stored, folder: Path) -> None:
    runs = pd.DataFrame(map(asdict, stored.results.runs)).drop(columns=["after_questions", "at_noise"])
    runs["entropy"] = [stored.entropy(run) for run in stored.results.runs]
    for level in stored.noise_levels if stored.noise_levels[1:] else ():
        runs[f"success_at_noise_{level:g}"] = [stored.by_noise(run)[level] for run in stored.results.runs]
    for column in ("idle_questions", "cut_turns", "unknown_word_questions", "commonest_unknown_words"):
        runs[column] = runs.pop(column)  # new columns go at the end
    frames = {f"curves/{name}": pd.DataFrame(curve.epochs) for name, curve in stored.pretraining.items()}
    for name, frame in (frames | {"curves/rl": curves(stored), "runs": runs}).items():
        write_text(
            folder / f"{name}.csv", frame.to_csv(index=False, float_format="%.4f", lineterminator="\n")
        )
