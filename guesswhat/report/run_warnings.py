"""Warn the reader of runs in which something went wrong that their test success does not show.

A method with a *warning* gets a mark in the tables, and the warning stands under Table 1. For the first two
kinds below, further notes explain the term and give the likely cause. QGen asks the questions.

- A *runaway*: QGen's entropy kept rising until its words were nearly random (training/runaway.py).
- A *collapse*: QGen became almost deterministic, and its success fell far (training/collapse.py).
- A questioner that writes free text used words unknown to the Oracle, or asked several things at once.

A further note names the runs whose last epoch was far below the best, which is the epoch that is tested. That
gives no mark, because greedy success can swing so far in a sound run too.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from guesswhat.report.cells import Table, with_last_column
from guesswhat.report.sentences import counted, join_with_and
from guesswhat.report.study import Study
from guesswhat.training import collapse, runaway
from guesswhat.training.likely_cause import likely_cause

Finding = TypeVar("Finding")

_UNKNOWN_WORDS_SHOWN = 3


def warnings_of(study: Study, method: str) -> list[str]:
    """Return the method's warnings, each as a clause such as "it collapsed in 2 of 3 runs"."""
    return _training_warnings(study, method) + _text_warnings(study, method)


def warning_sentences(study: Study) -> list[str]:
    """Return a sentence for each shown method that has warnings."""
    warnings = {method: warnings_of(study, method) for method in study.shown_runs}
    return [f"{study.title(method)}: {'; '.join(found)}." for method, found in warnings.items() if found]


def with_warnings(table: Table, study: Study) -> Table:
    """Add a column of warnings to Table 1's CSV file, if there is any warning."""
    warnings = ["; ".join(warnings_of(study, method)) for method in study.shown_runs]
    return with_last_column(table, "Warning", warnings) if any(warnings) else table


def runaway_note(study: Study) -> str:
    """Say what a runaway is, and how far the entropy rose in each method whose entropy ran away."""
    methods = []
    for method in study.shown_runs:
        runaways = _find_in_runs(study, method, runaway.find_runaway)
        if not runaways:
            continue
        worst = max(runaways, key=lambda found: found.peak)
        rise = f"from {worst.start:.1f} to {worst.peak:.1f} nats per word"
        if len(runaways) > 1:
            rise = f"at worst {rise}"
        methods.append(f"{study.title(method)} ({rise})")
    if not methods:
        return ""
    return (
        "When the entropy runs away, QGen's choice of words becomes more and more random. "
        f"QGen's entropy ran away in {join_with_and(methods)}."
    )


def collapse_note(study: Study) -> str:
    """Say what a collapse is, and when each method that collapsed did so."""
    clauses = []
    for method in study.shown_runs:
        epochs = sorted({fall.epoch for fall in _find_in_runs(study, method, collapse.find_collapse)})
        if not epochs:
            continue
        when = f"by epoch {epochs[0]}" if len(epochs) == 1 else f"between epochs {epochs[0]} and {epochs[-1]}"
        clauses.append(f"{study.title(method)} collapsed {when}")
    if not clauses:
        return ""
    return (
        "In a collapse, QGen becomes almost deterministic, and its validation success falls at least "
        f"{collapse.FAR_BELOW:g} points below its best. The test success does not show that, since it is "
        f"measured at the best epoch. {join_with_and(clauses)}."
    )


def cause_note(study: Study) -> str:
    """Give the likely cause of the runaways and collapses, once for all the methods that share a cause."""
    titles_by_cause = defaultdict(list)
    for method in study.shown_runs:
        causes = set()
        if _find_in_runs(study, method, runaway.find_runaway):
            causes.add(likely_cause(study.methods[method], study.tempering, is_runaway=True))
        if _find_in_runs(study, method, collapse.find_collapse):
            causes.add(likely_cause(study.methods[method], study.tempering, is_runaway=False))
        for cause in sorted(causes):
            titles_by_cause[cause].append(study.title(method))
    return " ".join(f"{join_with_and(titles)}: {cause}" for cause, titles in titles_by_cause.items())


def final_fall_note(study: Study) -> str:
    """Give the last epoch's validation success for the runs in which it is far below the best epoch's."""
    sentences = []
    for method, runs in study.shown_runs.items():
        falls = _find_in_runs(study, method, collapse.find_final_fall)
        if falls:
            last = fmean(fall.success for fall in falls)
            best = fmean(fall.best_success for fall in falls)
            which = f"{len(falls)} of {len(runs)} runs" if len(runs) > 1 else "The run"
            average = " on average" if len(falls) > 1 else ""
            fall = f"ended at {last:.0f}%{average}, down from {best:.0f}%"
            sentences.append(f"{which} of {study.title(method)} {fall}.")
    if not sentences:
        return ""
    return " ".join(["Some runs ended far below their best success on the validation games.", *sentences])


def hidden_falls(study: Study) -> str:
    """Return the opening's sentences on the methods that collapsed, or that ran away and ended far lower."""
    sentences = []
    has_any_collapsed = False
    for method, runs in study.shown_runs.items():
        collapses = _find_in_runs(study, method, collapse.find_collapse)
        falls = _find_in_runs(study, method, collapse.find_final_fall)
        runaways = _find_in_runs(study, method, runaway.find_runaway)
        failures = []
        if collapses:
            has_any_collapsed = True
            failures.append(f"collapsed{_in_how_many(len(collapses), len(runs))}")
        if falls and (collapses or runaways):
            failures.append(f"ended far below its best success{_in_how_many(len(falls), len(runs))}")
        if failures:
            sentences.append(f"{study.title(method)} {', and '.join(failures)}.")
    if not sentences:
        return ""
    if has_any_collapsed:
        sentences.append("In a collapse, QGen becomes almost deterministic, and its success falls steeply.")
    sentences.append("Table 1 does not show these falls, because it tests each run at its best epoch.")
    return f"During training, {' '.join(sentences)}"


def _in_how_many(count: int, run_count: int) -> str:
    """Return a phrase such as " in 2 of 3 runs". It is empty if the method has only one run."""
    return f" in {count} of {run_count} runs" if run_count > 1 else ""


def _find_in_runs(
    study: Study, method: str, find: Callable[[Sequence[Mapping[str, float]]], Finding | None]
) -> list[Finding]:
    """Apply `find` to the learning curve of each of the method's runs, and return what it has found."""
    findings = [find(curve.epochs) for (name, _), curve in study.rl.items() if name == method]
    return [finding for finding in findings if finding is not None]


def _training_warnings(study: Study, method: str) -> list[str]:
    """Return the warnings that come from the method's learning curves."""
    of_all_runs = f"of {counted(len(study.runs[method]), 'run')}"
    warnings = []
    runaways = _find_in_runs(study, method, runaway.find_runaway)
    if runaways:
        warnings.append(f"its entropy ran away in {len(runaways)} {of_all_runs}")
    collapses = _find_in_runs(study, method, collapse.find_collapse)
    if collapses:
        warnings.append(f"it collapsed in {len(collapses)} {of_all_runs}")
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
