"""What marks a method's row: settings that are not the paper's, and warnings about its runs."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict
from statistics import fmean
from typing import Any

from guesswhat.config.settings import PAPER_METHODS, SUPERVISED, MethodSettings, PluginSettings
from guesswhat.report.cells import Table
from guesswhat.report.study import Study
from guesswhat.storage.results import left_out_sentence
from guesswhat.training.runaway import Runaway, find_runaway, likely_cause

NOT_THE_PAPERS, OWN_SETTINGS = " (not from the paper)", " (own settings)"
NOT_TEMPERED = " (not tempered)"
_WORDS_SHOWN = 3


def _flat(method: MethodSettings) -> dict[str, Any]:
    """Return the keys as params.yaml has them, the schedule first."""
    values = {"schedule": method.schedule} | method.arguments
    for key, value in asdict(method).items():
        if not isinstance(value, dict):
            values[key] = value
        elif key != "arguments":
            values |= {
                f"{key}.{inner}": own for inner, own in value.items() if own is not None and own is not False
            }
    return values


def changes(study: Study, name: str, but_tuned: bool = False) -> str:
    """List the keys that the paper's method has otherwise, or all that are set if the paper lacks it."""
    own: dict[str, Any] = {}
    if player := study.questioners.get(name):
        own = (
            {"ask": player.ask}
            | player.arguments
            | ({"detections": True} if name in study.given_detections else {})
        )
    elif name in study.methods:
        usual = _flat(PAPER_METHODS.get(name, PluginSettings("")))
        own = {key: value for key, value in _flat(study.methods[name]).items() if value != usual.get(key)}
    return ", ".join(
        f"{key} {value if isinstance(value, str) else json.dumps(value)}"
        for key, value in own.items()
        if not (but_tuned and name in study.tuned and _is_tuned(study, name, key, value))
    )


def _is_tuned(study: Study, name: str, key: str, value: Any) -> bool:
    """Whether tuning alone gives one of the paper's methods this value."""
    if key == "taus" and value[:-1] == [1]:
        key, value = "tau", value[-1]
    return key == f"rl.{study.tuning[name].rate_key}" or (
        key in ("tau", "tau_max") and value > 1 and study.tempering and name != "reinforce"
    )


def marked(study: Study, name: str) -> str:
    """Return the method's title, with a mark if it is not as the paper has it. A label gets no mark."""
    if name in (study.settings.labels or {}):
        return study.title(name)
    if name in (*study.untempered_reruns, *study.reruns):
        return f"{study.title(name)} (rerun of {study.title('reinforce')})"
    if name != SUPERVISED and name not in study.papers:
        return study.title(name) + NOT_THE_PAPERS
    if not study.tempering and name in study.papers and name != "reinforce":
        return study.title(name) + NOT_TEMPERED
    return study.title(name) + OWN_SETTINGS * bool(changes(study, name, but_tuned=True))


def with_column(table: Table, study: Study) -> Table:
    """Add the changes to a table whose last rows are the methods."""
    own = [changes(study, name) for name in study.shown]
    column = ["differs from the paper", *[""] * (len(table) - 1 - len(own)), *own]
    return [[*row, cell] for row, cell in zip(table, column, strict=True)]


def changes_note(study: Study, of_papers: bool) -> str:
    """Return a sentence for each row with settings of its own: among the paper's methods, or the others."""
    names = (name for name in study.shown if (name in study.papers) == of_papers)
    return " ".join(
        f"{study.title(name)} has {own}." for name in names if (own := changes(study, name, of_papers))
    )


def tuned_to(study: Study, name: str) -> str:
    """Return the row's cell on tuning. It is empty in a study with none."""
    if not (own := study.tuning.get(name)):
        return "not tuned" if study.tuning and name in study.methods else ""
    if not own.holds:
        return "not tuned with these settings"
    return own.choice + " (at the grid's edge)" * own.record.at_edge


def tuning_note(study: Study) -> str:
    groups = defaultdict(list)
    for name in (name for name in study.tuned if name in study.shown):
        own = study.tuning[name]
        groups[own.record.trials, len(own.record.seeds), own.shares_seeds].append(study.title(name))
    sentences = []
    for (trials, seeds, is_shared), names in groups.items():
        who = "Each method" if len(names) == len(study.shown.keys() & study.methods.keys()) else listed(names)
        which = "seeds, which this study uses too" if is_shared else f"other seed{'s' * (seeds > 1)}"
        sentences.append(f"{who} got {trials} trials of tuning, on validation and with {seeds} {which}.")
    return " ".join(sentences)


def untempered_note(study: Study) -> str:
    """Return what a run with no tempering must say. It is empty for any other."""
    if study.tempering:
        return ""
    reruns = [study.title(name) for name in study.untempered_reruns]
    plain = study.title("reinforce")
    rows = f" The rows of {listed(reruns)} are reruns of one method, {plain}." if reruns else ""
    return (
        "rl.tempering is false, as in the authors' released code, so every word is drawn at temperature 1, "
        f"and this report gives no verdict on tempering.{rows}"
    )


def left_out_note(study: Study) -> str:
    """Return a sentence for each row that is left out, with the reason."""
    return " ".join(
        left_out_sentence(study.title(name), reason) for name, reason in study.results.left_out.items()
    )


def detector_note(study: Study) -> str:
    """Say who was given detections, and whether the detector has seen the test pictures."""
    of_qgen, detected = study.results.detector, study.detected
    if not (
        users := ["QGen"] * bool(of_qgen)
        + [study.title(own) for own in study.given_detections if own in study.shown]
    ):
        return ""
    note = f"The detections of {of_qgen.get('detector', detected.detector)} are given to {listed(users)}."
    if not (of_qgen.get("knows_coco") or detected.knows_coco):
        return note
    if study.has_coco_pictures:
        return (
            f"{note} That detector was trained on COCO, and the test pictures are COCO's, so it has seen "
            "most of them. On new photos these agents may win less often."
        )
    return (
        f"{note} That detector was trained on COCO. If the test pictures come from there, it has seen them."
    )


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _runaways(study: Study) -> dict[str, list[Runaway]]:
    found, shown = defaultdict(list), study.shown
    for (method, _), curve in study.rl.items():
        if method in shown and (runaway := find_runaway(curve.epochs)):
            found[method].append(runaway)
    return dict(found)


def _warning(study: Study, method: str, runaways: list[Runaway]) -> str:
    """Return what a reader must know before trusting this row's success."""
    runs = study.runs[method]
    warnings = []
    if runaways:
        warnings.append(f"entropy ran away in {len(runaways)} of {len(runs)} runs")
    if unknown := fmean(run.unknown_word_questions or 0 for run in runs):
        words = Counter(word for run in runs for word in run.commonest_unknown_words.split())
        commonest = ", ".join(word for word, _ in words.most_common(_WORDS_SHOWN))
        warnings.append(
            f"{_percent(unknown)} of its questions have a word unknown to the Oracle: {commonest}"
        )
    if cut := fmean(run.cut_turns or 0 for run in runs):
        warnings.append(f"{_percent(cut)} of its turns were cut to their first question")
    return "; ".join(warnings)


def _percent(value: float) -> str:
    return "under 1%" if value < 1 else f"{value:.0f}%"


def with_warnings(table: Table, methods: list[str], study: Study) -> Table:
    """Add a column of warnings, if any is due. The table's last rows are those of `methods`."""
    runaways = _runaways(study)
    warnings = [_warning(study, method, runaways.get(method, [])) for method in methods]
    if not any(warnings):
        return table
    column = ["Warning", *[""] * (len(table) - 1 - len(methods)), *warnings]
    return [[*row, cell] for row, cell in zip(table, column, strict=True)]


def runaway_note(study: Study) -> str:
    """Return the paragraph that explains the warnings. It is empty if there are none."""
    by_cause = defaultdict(list)
    for method, runaways in _runaways(study).items():
        worst = max(runaways, key=lambda runaway: runaway.peak)
        which = "at worst " if len(runaways) > 1 else ""
        by_cause[likely_cause(study.methods[method], study.tempering)].append(
            f"{study.title(method)} ({which}from {worst.start:.1f} to {worst.peak:.1f} nats a word)"
        )
    return " ".join(
        f"QGen's entropy ran away in {' and '.join(methods)}. {cause}" for cause, methods in by_cause.items()
    )
