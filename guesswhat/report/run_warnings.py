"""Warn the reader of runs in which something went wrong that their test success does not show.

A *warning* is a cell in a method's row of a table. For the first two kinds below, a note under Table 1 gives
the details and the likely cause. QGen is the model that asks the questions.

- A *runaway*: QGen's entropy kept rising until its words were nearly random (training/runaway.py).
- A *collapse*: QGen became almost deterministic, and its success fell far (training/collapse.py).
- A run's last epoch was far below its best epoch, which is the one that is tested.
- A questioner that writes free text used words unknown to the Oracle, or asked several things at once.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from guesswhat.report.cells import Table
from guesswhat.report.marks import join_with_and, with_last_column
from guesswhat.report.study import Study
from guesswhat.training import collapse, runaway

Finding = TypeVar("Finding")

_UNKNOWN_WORDS_SHOWN = 3


def with_warnings(table: Table, methods: list[str], study: Study) -> Table:
    """Add a column of warnings, if there is any warning. The table's last rows are those of `methods`."""
    warnings = [_training_warnings(study, method) + _text_warnings(study, method) for method in methods]
    if not any(warnings):
        return table
    return with_last_column(table, "Warning", ["; ".join(of_one_row) for of_one_row in warnings])


def runaway_note(study: Study) -> str:
    """Say how far the entropy rose in each method whose entropy ran away, and give the likely cause."""
    methods_by_cause = defaultdict(list)
    for method in study.shown_runs:
        runaways = _find_in_runs(study, method, runaway.find_runaway)
        if not runaways:
            continue
        worst = max(runaways, key=lambda found: found.peak)
        rise = f"from {worst.start:.1f} to {worst.peak:.1f} nats a word"
        if len(runaways) > 1:
            rise = f"at worst {rise}"
        cause = runaway.likely_cause(study.methods[method], study.tempering)
        methods_by_cause[cause].append(f"{study.title(method)} ({rise})")
    return " ".join(
        f"QGen's entropy ran away in {' and '.join(methods)}. {cause}"
        for cause, methods in methods_by_cause.items()
    )


def collapse_note(study: Study) -> str:
    """Say what a collapse is, when each method that collapsed did so, and give the likely cause."""
    methods_by_cause = defaultdict(list)
    for method in study.shown_runs:
        epochs = sorted({fall.epoch for fall in _find_in_runs(study, method, collapse.find_collapse)})
        if not epochs:
            continue
        when = f"by epoch {epochs[0]}" if len(epochs) == 1 else f"between epochs {epochs[0]} and {epochs[-1]}"
        cause = collapse.likely_cause(study.methods[method], study.tempering)
        methods_by_cause[cause].append(f"{study.title(method)} collapsed {when}")
    if not methods_by_cause:
        return ""
    sentences = [
        "In a collapse, QGen becomes almost deterministic, and its validation success falls at least "
        f"{collapse.FAR_BELOW:g} points below its best. Test % does not show that, since it is measured at "
        "the best epoch."
    ]
    sentences += [f"{join_with_and(methods)}. {cause}" for cause, methods in methods_by_cause.items()]
    return " ".join(sentences)


def collapse_sentence(study: Study) -> str:
    """Return a sentence for the report's opening on the methods that collapsed. It is empty if none did."""
    clauses = []
    for method, runs in study.shown_runs.items():
        collapses = _find_in_runs(study, method, collapse.find_collapse)
        if collapses:
            how_many = f" in {len(collapses)} of {len(runs)} runs" if len(runs) > 1 else ""
            clauses.append(f"{study.title(method)} collapsed{how_many}")
    return f"During training, {join_with_and(clauses)}." if clauses else ""


def _find_in_runs(
    study: Study, method: str, find: Callable[[Sequence[Mapping[str, float]]], Finding | None]
) -> list[Finding]:
    """Apply `find` to the learning curve of each of the method's runs, and return what it has found."""
    findings = [find(curve.epochs) for (name, _), curve in study.rl.items() if name == method]
    return [finding for finding in findings if finding is not None]


def _training_warnings(study: Study, method: str) -> list[str]:
    """Return the warnings that come from the method's learning curves."""
    of_all_runs = f"of {len(study.runs[method])} runs"
    warnings = []
    runaways = _find_in_runs(study, method, runaway.find_runaway)
    if runaways:
        warnings.append(f"entropy ran away in {len(runaways)} {of_all_runs}")
    collapses = _find_in_runs(study, method, collapse.find_collapse)
    if collapses:
        warnings.append(f"collapsed in {len(collapses)} {of_all_runs}")
    falls = _find_in_runs(study, method, collapse.find_final_fall)
    if falls:
        last = fmean(fall.success for fall in falls)
        best = fmean(fall.best_success for fall in falls)
        warnings.append(
            f"{len(falls)} {of_all_runs} ended at {last:.0f}% on validation, down from {best:.0f}%"
        )
    return warnings


def _text_warnings(study: Study, method: str) -> list[str]:
    """Return the warnings for a questioner that writes free text. Other runs have None in these fields."""
    runs = study.runs[method]
    warnings = []
    unknown_percent = fmean(run.unknown_word_questions or 0 for run in runs)
    if unknown_percent:
        words = Counter(word for run in runs for word in run.commonest_unknown_words.split())
        commonest = ", ".join(word for word, _ in words.most_common(_UNKNOWN_WORDS_SHOWN))
        warnings.append(
            f"{_percent(unknown_percent)} of its questions have a word unknown to the Oracle: {commonest}"
        )
    cut_percent = fmean(run.cut_turns or 0 for run in runs)
    if cut_percent:
        warnings.append(f"{_percent(cut_percent)} of its turns were cut to their first question")
    return warnings


def _percent(value: float) -> str:
    return "under 1%" if value < 1 else f"{value:.0f}%"
