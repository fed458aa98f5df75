"""What marks a method's row: settings that are not the paper's, and entropy that ran away."""

import json
from collections import defaultdict
from dataclasses import asdict
from typing import Any

from guesswhat.analysis.entropy import Runaway, find_runaway, likely_cause
from guesswhat.analysis.published import title
from guesswhat.config.settings import PAPER_METHODS, SUPERVISED, MethodSettings, PluginSettings
from guesswhat.report.cells import Table
from guesswhat.report.stored import Stored

NOT_THE_PAPERS, OWN_SETTINGS = " (not from the paper)", " (own settings)"
RERUN, NOT_TEMPERED = " (rerun of REINFORCE)", " (not tempered)"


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


def changes(stored: Stored, name: str) -> str:
    """List the keys that the paper's method has otherwise, or all that are set if the paper lacks it."""
    own: dict[str, Any] = {}
    if player := stored.questioners.get(name):
        own = (
            {"ask": player.ask}
            | player.arguments
            | ({"detections": True} if name in stored.given_detections else {})
        )
    elif name in stored.methods:
        usual = _flat(PAPER_METHODS.get(name, PluginSettings("")))
        own = {key: value for key, value in _flat(stored.methods[name]).items() if value != usual.get(key)}
    return ", ".join(
        f"{key} {value if isinstance(value, str) else json.dumps(value)}" for key, value in own.items()
    )


def marked(stored: Stored, name: str) -> str:
    """Return the method's title, with a mark if it is not as the paper has it."""
    if name in stored.untempered_reruns:
        return title(name) + RERUN
    if name != SUPERVISED and name not in stored.papers:
        return title(name) + NOT_THE_PAPERS
    if not stored.tempering and name in stored.papers and name != "reinforce":
        return title(name) + NOT_TEMPERED
    return title(name) + OWN_SETTINGS * bool(changes(stored, name))


def with_column(table: Table, stored: Stored) -> Table:
    """Add the changes to a table whose last rows are the methods."""
    own = [changes(stored, name) for name in stored.runs]
    column = ["differs from the paper", *[""] * (len(table) - 1 - len(own)), *own]
    return [[*row, cell] for row, cell in zip(table, column, strict=True)]


def changes_note(stored: Stored, names: list[str]) -> str:
    """Return a sentence for each of these methods that has a mark."""
    return " ".join(f"{title(name)} has {own}." for name in names if (own := changes(stored, name)))


def untempered_note(stored: Stored) -> str:
    """Return what a run with no tempering must say. It is empty for any other."""
    if stored.tempering:
        return ""
    reruns = [title(name) for name in stored.untempered_reruns]
    rows = f" The rows of {listed(reruns)} are reruns of one method, REINFORCE." if reruns else ""
    return (
        "rl.tempering is false, as in the authors' released code, so every word is drawn at temperature 1, "
        f"and this report gives no verdict on tempering.{rows} The list of agents says what else differs."
    )


def detector_note(stored: Stored) -> str:
    """Say who was given detections, and whether the detector has seen the test pictures."""
    of_qgen, detected = stored.results.detector, stored.detected
    if not (users := ["QGen"] * bool(of_qgen) + stored.given_detections):
        return ""
    note = f"The detections of {of_qgen.get('detector', detected.detector)} are given to {listed(users)}."
    if not (of_qgen.get("knows_coco") or detected.knows_coco):
        return note
    if stored.has_coco_pictures:
        return (
            f"{note} That detector was trained on COCO, and the test pictures are COCO's, so it has seen "
            "most of them. On new photos these agents may win less often."
        )
    return (
        f"{note} That detector was trained on COCO. If the test pictures come from there, it has seen them."
    )


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _runaways(stored: Stored) -> dict[str, list[Runaway]]:
    found = defaultdict(list)
    for (method, _), curve in stored.rl.items():
        if runaway := find_runaway(curve.epochs):
            found[method].append(runaway)
    return dict(found)


def _counts(stored: Stored) -> dict[str, str]:
    return {
        method: f"{len(runaways)} of {len(stored.runs[method])} runs"
        for method, runaways in _runaways(stored).items()
    }


def with_warnings(table: Table, methods: list[str], stored: Stored) -> Table:
    """Add a column of warnings, if any is due. The table's last rows are those of `methods`."""
    counts = _counts(stored)
    if not counts.keys() & set(methods):
        return table
    warnings = [f"entropy ran away in {counts[method]}" if method in counts else "" for method in methods]
    column = ["Warning", *[""] * (len(table) - 1 - len(methods)), *warnings]
    return [[*row, cell] for row, cell in zip(table, column, strict=True)]


def runaway_sentences(stored: Stored) -> list[str]:
    """Return the warning that the report opens with, if one is due."""
    methods = " and ".join(f"{title(method)} ({count})" for method, count in _counts(stored).items())
    return [f"QGen's entropy ran away in {methods}. Table 1 gives the likely cause."] if methods else []


def runaway_note(stored: Stored) -> str:
    """Return the paragraph that explains the warnings. It is empty if there are none."""
    by_cause = defaultdict(list)
    for method, runaways in _runaways(stored).items():
        worst = max(runaways, key=lambda runaway: runaway.peak)
        which = "at worst " if len(runaways) > 1 else ""
        by_cause[likely_cause(stored.methods[method], stored.tempering)].append(
            f"{title(method)} ({which}from {worst.start:.1f} to {worst.peak:.1f} nats a word)"
        )
    return " ".join(
        f"QGen's entropy ran away in {' and '.join(methods)}. {cause}" for cause, methods in by_cause.items()
    )
