"""The report's Table 1, which mirrors the paper's main table, and the other tables of scores.

Those show why games are lost, success in other kinds of play and with a noisy Oracle, and the pretraining.

A table is a list of rows of text, with the heading first (see cells.py). *Success* is the percentage of games
in which the Guesser picks the target. A cell such as "89.26 ± 2.46" has the mean and the standard deviation
over the seeds. The scores come from a `Study` (study.py), in which a *run* is one method with one seed.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from guesswhat.config.settings import SUPERVISED
from guesswhat.data import published
from guesswhat.evaluation.claims import Claim
from guesswhat.evaluation.intervals import mean, mean_interval
from guesswhat.report.cells import Numbers, Table, abbreviated, bounds, cell, spread, without
from guesswhat.report.marks import marked_title, tuned_to
from guesswhat.report.run_warnings import with_warnings
from guesswhat.report.study import Study
from guesswhat.report.verdicts import against_reinforce, level, verdict_text, with_interval

# The heading of the interval of one method's mean. Only the CSV file shows this column: the methods are
# paired by seed, so two such intervals can overlap although the difference between the methods is
# significant.
INTERVAL = "95% interval"
_QUESTIONS_INTERVAL = "Questions, 95% interval"
_LAST_EPOCH = "Validation % at the last epoch"
_NO_VERDICT = "no verdict: a rerun"


def table1(study: Study, claims: Sequence[Claim]) -> Table:
    """Return Table 1 as the pages and the LaTeX show it, with a row for each method.

    A *claim* is a statement that the report tests, such as "Dynamic-TPG beats REINFORCE", and its *verdict*
    says whether the runs support it (verdicts.py). The table takes its differences and verdicts from the
    claims, so it cannot disagree with the report's page about them.
    """
    difference = f"Difference from {study.title('reinforce')}"
    columns = ["Method", "Test %", difference, "Confidence interval", "Verdict", "Questions"]
    if study.is_real_set:  # published results are comparable only on the full GuessWhat?! dataset
        columns.append("Published %")
    table = abbreviated(_as_table(columns, _rows_of_table1(study, claims)))
    table[0][1] = "Test success %"
    return table


def table1_for_programs(study: Study, claims: Sequence[Claim]) -> Table:
    """Return the rows of Table 1 with all their scores, tuned values and warnings, for table1.csv."""
    columns = ["Method", "Seeds", "Test %", INTERVAL, f"Minus {study.title('reinforce')}", "Verdict"]
    columns += ["Sampled %", "Validation %", "Questions"]
    if study.seeds > 1:
        columns.append(_QUESTIONS_INTERVAL)
    columns.append("Entropy")
    if study.tuning:
        columns.append("Tuned to")
    if study.is_real_set:
        columns += ["Published %", "Difference"]
    return with_warnings(_as_table(columns, _rows_of_table1(study, claims)), study)


def _rows_of_table1(study: Study, claims: Sequence[Claim]) -> list[dict[str, str]]:
    """Return each row's cells by column. The pages show some of these columns, and the CSV file others."""
    reinforce = study.title("reinforce")
    compared = against_reinforce(claims)
    rows = _reference_rows(study)
    for method in study.shown_runs:  # all the methods, unless `report.methods` chooses some
        row = _scores_of(method, study) | {"Verdict": _verdict(method, study, compared)}
        if method in compared:
            [difference] = compared[method].comparisons
            estimate, low, high = difference.interval
            row[f"Minus {reinforce}"] = with_interval(difference)
            row[f"Difference from {reinforce}"] = f"{estimate:+z.2f}"
            if difference.interval.bounded:
                row["Confidence interval"] = f"{bounds(low, high)} ({level(difference)}%)"
        rows.append(row)
    return rows


def more_scores(study: Study) -> Table:
    """Return the scores of each row of Table 1 for which that table has no room."""
    columns = ["Method", "Test %", "Sampled %", "Validation %", _LAST_EPOCH, "Entropy"]
    return _as_table(columns, [_scores_of(method, study) for method in study.shown_runs])


def _as_table(columns: list[str], rows: Sequence[dict[str, str]]) -> Table:
    return [columns, *([row.get(column, "") for column in columns] for row in rows)]


def _verdict(method: str, study: Study, compared: dict[str, Claim]) -> str:
    """Return the verdict on the method against REINFORCE. One seed gives none."""
    if study.seeds == 1:
        return ""
    if method in compared:
        return verdict_text(compared[method])
    # `rl.tempering: false` makes a tempered method REINFORCE again.
    return _NO_VERDICT if method in study.untempered_reruns else ""


def _reference_rows(study: Study) -> list[dict[str, str]]:
    """Return the rows of Table 1 that are not our runs: a random guess, and earlier papers' results."""
    rows = []
    if study.chance:
        test = spread([study.chance["test"]])
        rows.append({"Method": "Chance", "Test %": test, "Validation %": cell(study.chance["valid"])})
    if study.is_real_set:
        for name, success in published.EARLIER_WORK.items():
            rows.append({"Method": name, "Published %": cell(success)})
    return rows


def _scores_of(method: str, study: Study) -> dict[str, str]:
    """Return a method's cells in Table 1 by column, except its comparison with REINFORCE."""
    runs = study.runs[method]
    success = [run.success for run in runs]
    questions = [run.questions for run in runs]
    row = {
        "Method": marked_title(study, method),
        "Seeds": str(len(runs)),
        "Test %": spread(success),
        INTERVAL: interval(success),
        "Sampled %": spread([run.sampled_success for run in runs]),
        "Validation %": cell(fmean(run.valid_success for run in runs)),
        _LAST_EPOCH: cell(mean([study.last_valid_success(run) for run in runs])),
        "Questions": cell(fmean(questions)),
        _QUESTIONS_INTERVAL: interval(questions, highest=study.max_questions),
        # Unlike `fmean`, `mean` skips None. A questioner has no entropy.
        "Entropy": cell(mean([study.entropy(run) for run in runs])),
        "Tuned to": tuned_to(study, method),
    }
    if method == SUPERVISED or method in study.paper_methods:
        row["Published %"] = cell(published.SUCCESS[method])
        row["Difference"] = cell(fmean(success) - published.SUCCESS[method])
    return row


def losses(study: Study) -> Table:
    """Split each agent's lost games by their cause. A saved study from an older release gets no rows."""
    table = [["Method", "Lost %", "The answers fit another object too %", "The Guesser missed the target %"]]
    for method, runs in study.shown_runs.items():
        to_ambiguity = mean([run.lost_to_ambiguity for run in runs])
        by_guesser = mean([run.lost_by_guesser for run in runs])
        if by_guesser is not None:
            lost = 100 - fmean(run.success for run in runs)
            table.append([marked_title(study, method), cell(lost), cell(to_ambiguity), cell(by_guesser)])
    return table


def success_by_kind_of_play(study: Study) -> Table:
    """Return the success on new pictures and on new objects, each in greedy and in sampled play.

    New pictures are the test games. New objects are games on training pictures, about a target that no
    training game has. Greedy play takes the likeliest words, and sampled play draws them.
    """
    search = "greedy" if study.results.beam == 1 else f"beam {study.results.beam}"
    heading = ["Method", f"New pictures, {search}", "New pictures, sampled"]
    heading += [f"New objects, {search}", "New objects, sampled"]
    table = [heading]
    if study.chance:
        on_new_pictures = spread([study.chance.get("test")])
        on_new_objects = spread([study.results.new_objects.get("chance")])
        table.append(["Chance", on_new_pictures, on_new_pictures, on_new_objects, on_new_objects])
    for method, runs in study.shown_runs.items():
        row = [
            marked_title(study, method),
            _spread_and_interval([run.success for run in runs]),
            _spread_and_interval([run.sampled_success for run in runs]),
            _spread_and_interval([run.new_objects_success for run in runs]),
            _spread_and_interval([run.new_objects_sampled_success for run in runs]),
        ]
        table.append(row)
    return table


def noise(study: Study) -> Table:
    """Return the test success at each level of noise: the share of the Oracle's answers that is flipped."""
    table = [["Method", *(f"Noise {share:g}" for share in study.noise_levels)]]
    for method, runs in study.shown_runs.items():
        row: list[str] = [marked_title(study, method)]
        for share in study.noise_levels:
            row.append(_spread_and_interval([study.by_noise(run)[share] for run in runs]))
        table.append(row)
    return table


def pretraining(study: Study) -> Table:
    """Return the test scores of the first seed's pretrained models, and the published ones if comparable."""
    models = study.results.models
    perplexity = math.exp(models["qgen"]["loss"]) if "loss" in models["qgen"] else None
    table = [
        ["Model", "Test", "Published"],
        ["Oracle, accuracy %", cell(models["oracle"].get("accuracy")), cell(published.ORACLE_ACCURACY)],
        ["Guesser, accuracy %", cell(models["guesser"].get("accuracy")), cell(published.GUESSER_ACCURACY)],
        ["QGen, perplexity", cell(perplexity), ""],
        ["QGen, next-word accuracy %", cell(models["qgen"].get("accuracy")), ""],
    ]
    return table if study.is_real_set else without(table, ["Published"])


def interval(values: Sequence[float | None], highest: float = 100) -> Numbers:
    """Return the 95% t interval for the mean of the values that are not None, clipped to [0, `highest`]."""
    measured = [value for value in values if value is not None]
    if not measured:
        return Numbers("")
    _, low, high = mean_interval(measured, limits=(0, highest))
    return bounds(low, high)


def _spread_and_interval(values: Sequence[float | None]) -> Numbers:
    """Return a cell such as "40.00 ± 1.00 (95% CI 37.52 to 42.48)", with all four numbers for a CSV file."""
    mean_and_deviation = spread(values)
    limits = interval(values)
    # A `Numbers` is a cell's text that also keeps its numbers in a dict, by name, for the CSV file.
    joined = Numbers(f"{mean_and_deviation} (95% CI {limits})" if limits else mean_and_deviation)
    joined.numbers = mean_and_deviation.numbers | limits.numbers
    return joined
