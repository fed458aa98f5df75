"""Judge a study's claims, and put the verdicts and their evidence into words and tables.

The statistics are in the package `evaluation`. There, a *claim* is a statement such as "Dynamic-TPG beats
REINFORCE", and its *comparisons* are paired confidence intervals over the seeds. A claim about success is
judged in greedy play, which takes the likeliest words and decides the verdict, and again in sampled play.

A comparison may name a *gain*, which is a claimed improvement, such as the one that the paper published. If
the whole interval lies below it, that gain is ruled out. The verdicts run from "does not hold" through
"cannot tell" to "holds", and a claim gets the worst verdict of its comparisons. The report calls each seed a
*replicate*, since it repeats the whole training.

build.py calls `gather` and `judge_claims` with a `Study` (study.py), which holds the scores of each method
and seed. The templates call the functions that return words.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import stdev
from typing import Any

from guesswhat.evaluation.claims import Claim, Design, Kind, judge, worst_verdict
from guesswhat.evaluation.comparisons import Comparison, Evidence, Measures, Verdict
from guesswhat.evaluation.intervals import MOST_SEEDS
from guesswhat.report.cells import Link, Numbers, Table, bounds, cell, with_bounds
from guesswhat.report.marks import join_with_and, value_as_written
from guesswhat.report.study import Study

# The fields of `Run` (storage/results.py) by which methods are compared.
_SCORES = "success", "sampled_success", "other_oracle_success", "no_repeats_success", "questions"
_CSV_COLUMNS = (
    "Claim",
    "Verdict",
    "Evidence",
    "Estimate",
    "Interval",
    "Needs",
    "Kind",
    "Level %",
    "Gain to rule out",
    "Seeds",
    "Deviation",
    "To settle",
    "Sampled verdict",
    "Sampled estimate",
    "Sampled interval",
    "Sampled deviation",
    "Sampled to settle",
    "Differences from the control",
)


def gather(study: Study, more: Measures | None = None) -> Evidence:
    """Return the runs' scores, together with `more` measures. A score that some seed lacks is left out."""
    measures: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for method, runs in study.runs.items():
        for measure in _SCORES:
            scores = [getattr(run, measure) for run in runs]
            if None not in scores:
                measures[measure][method] = scores
    # An interval is clipped at the highest value that its measure can have, which is 100 for a percentage.
    # "words" is the length of a question, and is among the `more` measures.
    highest = {"words": study.max_words, "questions": study.max_questions}
    return Evidence({**measures, **(more or {})}, highest, study.settings.labels)


def judge_claims(study: Study, evidence: Evidence) -> list[Claim]:
    """Return the study's claims, without those about a method that `report.methods` hides.

    Hidden claims are dropped only after judging. The intervals of the primary claims, which were named before
    any run, get a Bonferroni correction for their number, and hiding a method must not weaken it.
    """
    design = Design(
        methods=study.methods,
        paper_methods=study.paper_methods,
        declared=study.settings.comparisons or (),
        tempering=study.tempering,
        questioners=study.questioners,
        controls=study.controls,
    )
    # A method is *left out* if there were too few games to train it, so that it has no runs.
    all_methods = study.runs.keys() | study.results.left_out.keys()
    hidden = all_methods - study.shown_runs.keys()
    return [claim for claim in judge(evidence, design) if claim.method not in hidden]


def measured_claims(claims: Sequence[Claim]) -> list[Claim]:
    """Return the claims that the study has any values for."""
    return [claim for claim in claims if any(comparison.values for comparison in claim.comparisons)]


def against_reinforce(claims: Sequence[Claim]) -> dict[str, Claim]:
    """Return each method's claim that it beats REINFORCE."""
    return {claim.method: claim for claim in claims if claim.method and claim.beats == "reinforce"}


# Words


def verdict_text(claim: Claim, sampled: bool = False) -> Link:
    """Return the verdict as a link to its evidence, such as "published gain of 4.65 ruled out"."""
    comparisons = claim.sampled if sampled else claim.comparisons
    verdict = worst_verdict(comparisons)
    deciding = next(comparison for comparison in comparisons if comparison.verdict == verdict)
    # A `Verdict` is a string, such as "gain ruled out". Its word "gain" is replaced to give the gain's size.
    text = verdict.replace("gain", gain_of(deciding)) if deciding.gain else verdict.value
    return Link(text, claim.anchor)


def gain_of(comparison: Comparison) -> str:
    """Name the comparison's gain, such as "published gain of 4.65"."""
    gain = f"gain of {comparison.gain:.2f}"
    return f"published {gain}" if comparison.is_published else gain


def level(comparison: Comparison) -> str:
    """Return the confidence level in percent: "95", or "98.3" for one of three primary comparisons."""
    # `tail` is the probability beyond each of the interval's two ends.
    return f"{round(100 - 200 * comparison.tail, 1):g}"


def with_interval(comparison: Comparison) -> Numbers:
    """Return the estimate with its interval, such as "0.57 (98.3% CI -0.65 to 1.79)"."""
    estimate, low, high = comparison.interval
    return with_bounds(estimate, low, high, level(comparison))


def evidence_sentences(claim: Claim) -> list[str]:
    """Return the sentences that stand under a verdict."""
    sentences = []
    for comparison in claim.comparisons:
        gain = f", and is held against a {gain_of(comparison)}" if comparison.gain else ""
        sentences.append(
            f"{comparison.description}: {_estimate(comparison)}. It needs to be {_needs(comparison)}{gain}."
        )
    seeds = _seeds_to_settle(claim)
    if seeds:
        sentences.append(f"It would take {seeds} replicates to settle it.")
    if any(comparison.values for comparison in claim.sampled):
        estimates = ", ".join(_estimate(comparison) for comparison in claim.sampled)
        seeds = _seeds_to_settle(claim, sampled=True)
        settling = f"; {seeds} replicates would settle it" if seeds else ""
        sentences.append(f"In sampled play, {verdict_text(claim, sampled=True)}: {estimates}{settling}.")
    if claim.remark:
        sentences.append(claim.remark)
    return sentences


def differences_from_control(study: Study, claim: Claim) -> str:
    """Return a sentence with every setting in which the claim's method differs from its control.

    A *control* is a method that is trained only to be compared with another. The sentence is empty for a
    claim that is not about a control.
    """
    if not claim.control:
        return ""
    method = study.title(claim.control.method)
    control = study.title(claim.control.name)
    if not claim.control.differences:
        return f"{method} and {control} have the same settings."
    differences = [
        f"{key} ({_setting(of_method)} against {_setting(of_control)})"
        for key, of_method, of_control in claim.control.differences
    ]
    return f"{method} differs from {control} in {join_with_and(differences)}."


def _setting(value: Any) -> str:
    return "none" if value is None else value_as_written(value)


def _estimate(comparison: Comparison) -> str:
    """Return the estimate with its interval, or with the reason why it has none."""
    reason = comparison.why_no_interval
    if not reason:
        return with_interval(comparison)
    estimate = cell(comparison.interval.estimate)
    return f"{estimate} ({reason})" if estimate else reason


def _needs(comparison: Comparison) -> str:
    """Return the range in which the true mean must lie, such as "above -2 and below 2"."""
    limits = {"above": comparison.above, "below": comparison.below}
    return " and ".join(f"{side} {limit:g}" for side, limit in limits.items() if math.isfinite(limit))


def _seeds_to_settle(claim: Claim, sampled: bool = False) -> str:
    """Return how many seeds a new study needs for 80% power in all comparisons of an undecided claim.

    The text is empty unless the verdict is "cannot tell". It is also empty for a rerun, which compares
    REINFORCE with itself, so that the true difference is known to be zero.
    """
    comparisons = claim.sampled if sampled else claim.comparisons
    if worst_verdict(comparisons) != Verdict.CANNOT_TELL or claim.kind == Kind.RERUN:
        return ""
    seeds = max(comparison.seeds_to_settle or 0 for comparison in comparisons)
    if not seeds:  # no comparison has an interval to plan with
        return ""
    text = f"about {seeds}" if seeds <= MOST_SEEDS else f"over {MOST_SEEDS:,}"
    return Numbers(text, seeds=seeds)  # a string that also carries the bare number, for claims.csv


# Tables


def claims_for_paper(claims: Sequence[Claim]) -> Table:
    """Return the table of claims.tex: a row for each comparison, except those of REINFORCE with itself."""
    table = [["Claim", "Verdict", "Measured", "Estimate"]]
    for claim in measured_claims(claims):
        if claim.kind == Kind.RERUN:
            continue
        for number, comparison in enumerate(claim.comparisons):
            statement_and_verdict = [claim.statement, verdict_text(claim)] if number == 0 else ["", ""]
            description = comparison.description
            if claim.control and claim.control.differences:
                description += f". The two differ in {join_with_and(claim.control.unequal_keys)}"
            table.append([*statement_and_verdict, description, _estimate(comparison)])
    return table


def claims_for_programs(claims: Sequence[Claim]) -> Table:
    """Return the table of claims.csv: a row for each comparison, also for those that have no values."""
    table = [list(_CSV_COLUMNS)]
    for claim in claims:
        for number in range(len(claim.comparisons)):
            row = _csv_row(claim, number)
            table.append([row.get(column, "") for column in _CSV_COLUMNS])
    return table


def _csv_row(claim: Claim, number: int) -> dict[str, str]:
    """Return the cells of one of the claim's comparisons, by column."""
    greedy = claim.comparisons[number]
    row = {
        "Claim": f"Our control: {claim.statement}" if claim.kind == Kind.CONTROL else claim.statement,
        "Verdict": verdict_text(claim),
        "Evidence": greedy.description,
        "Estimate": cell(greedy.interval.estimate),
        "Interval": _interval(greedy),
        "Needs": _needs(greedy),
        "Kind": claim.kind.value,
        "Level %": level(greedy),
        "Gain to rule out": cell(greedy.gain),
        "Seeds": str(len(greedy.values)),
        "Deviation": _standard_deviation(greedy),
        "To settle": _seeds_to_settle(claim),
    }
    if claim.sampled:
        sampled = claim.sampled[number]
        row |= {
            "Sampled verdict": verdict_text(claim, sampled=True),
            "Sampled estimate": cell(sampled.interval.estimate),
            "Sampled interval": _interval(sampled),
            "Sampled deviation": _standard_deviation(sampled),
            "Sampled to settle": _seeds_to_settle(claim, sampled=True),
        }
    if claim.control:
        row["Differences from the control"] = ", ".join(claim.control.unequal_keys)
    return row


def _interval(comparison: Comparison) -> str:
    return comparison.why_no_interval or bounds(comparison.interval.low, comparison.interval.high)


def _standard_deviation(comparison: Comparison) -> str:
    """Return the standard deviation over the seeds. A ratio gets none, as its values are logarithms."""
    if len(comparison.values) < 2 or comparison.is_ratio:
        return ""
    return cell(stdev(comparison.values))
