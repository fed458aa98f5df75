"""How the order of the methods depends on the length of training.

Table 1 shows each run at its best epoch. For a study with long runs, the table and the plots that come from
this module also show what a shorter study would have found, and what became of a run after its best epoch.
Length is counted in *updates*: the batches of games that a run has learned from. Success is that on the
validation games, because only the best epoch plays the test games.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from guesswhat.evaluation.comparisons import Evidence
from guesswhat.report.cells import Numbers, Table, cell
from guesswhat.report.marks import marked_title
from guesswhat.report.study import Study
from guesswhat.report.verdicts import NO_CLEAR_DIFFERENCE, plain_verdict, verdict_clauses, with_interval
from guesswhat.storage.curve import Curve, merit

# Shorter runs get neither the table nor the plots, since the plot of success by epoch says enough about them.
LONG_RUN = 2000  # updates
# The table shows the whole length of training, and these shares of it.
_SHARES_OF_LENGTH = (1 / 64, 1 / 16, 1 / 4, 1)


def is_long(study: Study) -> bool:
    """Tell whether the study has a run of REINFORCE that is long enough to be shown by its length."""
    return _reference_length(study) >= LONG_RUN


def full_length_sentence(study: Study) -> str:
    """Give the length of a long study's runs in both units. The text is empty for a short study."""
    if not is_long(study):
        return ""
    epochs = int(_curves(study, "reinforce")[0].epochs[-1]["epoch"])
    updates = _reference_length(study)
    return f"A whole run of {study.title('reinforce')} has {epochs:,} epochs, which is {updates:,} updates."


def best_so_far(curve: Curve) -> list[float]:
    """Return, for each row of the curve, the success of the epoch that a run ending there would keep.

    Row 0 describes the players before RL. No run keeps those, so its value is NaN.
    """
    successes = []
    best = None
    for row in curve.epochs:
        if row["epoch"] > 0 and (best is None or merit(row) > merit(best)):
            best = row
        successes.append(best["valid_success"] if best else math.nan)
    return successes


def length_table(study: Study, evidence: Evidence) -> Table:
    """Return each method's success after four numbers of updates: at its best epoch so far, and at its last.

    A method has no row for a length that its runs did not reach. A short study has no rows at all.
    """
    minus = f"minus {study.title('reinforce')}"
    heading = ["Method", "Updates", "Best epoch so far %", f"Best, {minus}", "Last epoch %", f"Last, {minus}"]
    table = [heading]
    if not is_long(study):
        return table

    for length in _lengths(study):
        updates, at_length = _evidence_after(study, evidence, length)
        for method in study.shown_runs:
            if method not in updates:
                continue
            row = [marked_title(study, method), Numbers(f"{updates[method]:,}", all=updates[method])]
            for measure in ("best", "last"):
                success = fmean(at_length.measures[measure][method])
                lead = at_length.difference(measure, method, "reinforce")
                row += [cell(success), "" if method == "reinforce" else with_interval(lead)]
            table.append(row)
    return table


def verdicts_by_length(study: Study, evidence: Evidence) -> list[str]:
    """Return a sentence for each length in the table, on the methods that then differ from REINFORCE.

    The comparisons are those of the best epoch so far. One seed gives no verdict, and so no sentence.
    """
    if not is_long(study) or study.seeds == 1:
        return []
    sentences = []
    for length in _lengths(study):
        updates, at_length = _evidence_after(study, evidence, length)
        clear = []
        for method in study.shown_runs:
            if method in updates and method != "reinforce":
                difference = at_length.difference("best", method, "reinforce")
                if plain_verdict(difference) != NO_CLEAR_DIFFERENCE:
                    clear.append((method, "reinforce", difference))
        finding = "; ".join(verdict_clauses(study, clear))
        nothing = f"no method clearly differs from {study.title('reinforce')}"
        sentences.append(f"After {length:,} updates, {finding or nothing}.")
    return sentences


def _curves(study: Study, method: str) -> list[Curve]:
    """Return the method's learning curves, in the order of the seeds. They all have the same epochs."""
    return [study.rl[method, run.seed] for run in study.runs[method]]


def _reference_length(study: Study) -> int:
    """Return REINFORCE's number of updates. It is 0 without REINFORCE, or if its curves do not count them."""
    if "reinforce" not in study.methods:
        return 0
    return int(_curves(study, "reinforce")[0].epochs[-1].get("updates", 0))


def _lengths(study: Study) -> list[int]:
    """Return the numbers of updates to show: those of REINFORCE's validations that are nearest the shares."""
    validated = [int(row["updates"]) for row in _curves(study, "reinforce")[0].epochs[1:]]
    return sorted({_nearest(validated, share * validated[-1]) for share in _SHARES_OF_LENGTH})


def _nearest(values: Sequence[int], wanted: float) -> int:
    return min(values, key=lambda value: abs(value - wanted))


def _evidence_after(study: Study, evidence: Evidence, length: int) -> tuple[dict[str, int], Evidence]:
    """Describe each method as it was at its last validation within `length` updates.

    Return each method's updates until that validation, and the evidence with two more measures: "best" is the
    success of the best epoch so far, and "last" is the success in that validation.
    """
    updates = {}
    best = {}
    last = {}
    for method in study.methods:
        curves = _curves(study, method)
        rows = curves[0].epochs
        index = max(number for number, row in enumerate(rows) if row["updates"] <= length)
        if index == 0 or rows[-1]["updates"] < length:
            continue
        updates[method] = int(rows[index]["updates"])
        best[method] = [best_so_far(curve)[index] for curve in curves]
        last[method] = [curve.epochs[index]["valid_success"] for curve in curves]
    return updates, replace(evidence, measures={**evidence.measures, "best": best, "last": last})
