"""Judge a study's claims, and put the verdicts and their evidence into words and tables.

The statistics are in the package `evaluation`. There, a *claim* is a statement such as "Dynamic-TPG beats
REINFORCE", and its *comparisons* are paired confidence intervals over the seeds. A claim about success is
judged in greedy play, which takes the likeliest words and decides the verdict, and again in sampled play.

A comparison may name a *gain*, which is a claimed improvement, such as the one that the paper published. If
the whole interval lies below it, that gain is ruled out. claims.csv joins that finding to the verdict, as in
"holds, but gain of 4.20 ruled out". The pages give the verdict in plain words, and the gain in a sentence of
its own.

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
from guesswhat.report.marks import value_as_written
from guesswhat.report.sentences import join_with_and, with_verb
from guesswhat.report.study import Study

# The verdicts on the difference between two methods, as the pages word them.
BETTER = "better"
WORSE = "worse"
NO_CLEAR_DIFFERENCE = "no clear difference"
# A page leaves the gain out of these two verdicts.
_WITHOUT_GAIN = {Verdict.SMALLER: Verdict.HOLDS, Verdict.RULED_OUT: Verdict.CANNOT_TELL}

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


def design_of(study: Study) -> Design:
    """Return what the study's params.yaml asks to be judged, and at which confidence levels."""
    return Design(
        methods=study.methods,
        paper_methods=study.paper_methods,
        declared=study.settings.comparisons or (),
        tempering=study.tempering,
        questioners=study.questioners,
        controls=study.controls,
    )


def judge_claims(study: Study, evidence: Evidence) -> list[Claim]:
    """Return the study's claims, without those about a method that `report.methods` hides.

    Hidden claims are dropped only after judging. The intervals of the primary claims, which were named before
    any run, get a Bonferroni correction for their number, and hiding a method must not weaken it.
    """
    # A method is *left out* if there were too few games to train it, so that it has no runs.
    all_methods = study.runs.keys() | study.results.left_out.keys()
    hidden = all_methods - study.shown_runs.keys()
    return [claim for claim in judge(evidence, design_of(study)) if claim.method not in hidden]


def measured_claims(claims: Sequence[Claim]) -> list[Claim]:
    """Return the claims that the study has any values for."""
    return [claim for claim in claims if any(comparison.values for comparison in claim.comparisons)]


def against_reinforce(claims: Sequence[Claim]) -> dict[str, Claim]:
    """Return each method's claim that it beats REINFORCE."""
    return {claim.method: claim for claim in claims if claim.method and claim.beats == "reinforce"}


# Words


def plain_verdict(difference: Comparison) -> str:
    """Say whether the confidence interval of a difference lies above zero, below zero, or around it."""
    verdict = _WITHOUT_GAIN.get(difference.verdict, difference.verdict)
    return {Verdict.HOLDS: BETTER, Verdict.DOES_NOT_HOLD: WORSE}.get(verdict, NO_CLEAR_DIFFERENCE)


def verdict_text(claim: Claim, sampled: bool = False) -> Link:
    """Return the verdict as a page words it, as a link to its evidence."""
    comparisons = claim.sampled if sampled else claim.comparisons
    if claim.beats:
        return Link(plain_verdict(comparisons[0]), claim.anchor)
    verdict = worst_verdict(comparisons)
    return Link(_WITHOUT_GAIN.get(verdict, verdict).value, claim.anchor)


def subject(study: Study, claim: Claim) -> str:
    """Return what `verdict_text` is the verdict on: a comparison of two methods, or else the claim itself."""
    if claim.method and claim.beats:
        return f"{study.title(claim.method)} compared with {study.title(claim.beats)}"
    return claim.statement


def _verdict_with_gain(comparisons: Sequence[Comparison]) -> str:
    """Return the verdict as claims.csv words it, such as "published gain of 4.65 ruled out"."""
    verdict = worst_verdict(comparisons)
    deciding = next(comparison for comparison in comparisons if comparison.verdict == verdict)
    # A `Verdict` is a string, such as "gain ruled out". Its word "gain" is replaced to give the gain's size.
    return verdict.replace("gain", gain_of(deciding)) if deciding.gain else verdict.value


def published_gains_note(study: Study, claims: Sequence[Claim]) -> str:
    """Say whether each gain over REINFORCE that the paper reports is ruled out."""
    sentences = []
    for method, claim in against_reinforce(claims).items():
        [comparison] = claim.comparisons
        if not (comparison.is_published and comparison.gain and comparison.interval.bounded):
            continue
        if comparison.interval.high < comparison.gain:
            finding = "Our interval lies below that, so a gain of that size is ruled out here."
        elif comparison.interval.low > comparison.gain:
            finding = "Our interval lies above that, so the gain is larger here."
        else:
            finding = "Our interval includes that figure, so a gain of that size is not ruled out here."
        gain = f"{comparison.gain:.2f} points more than {study.title('reinforce')}"
        sentences.append(f"The paper reports that {study.title(method)} wins {gain}. {finding}")
    return " ".join(sentences)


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


def evidence_sentences(study: Study, claim: Claim) -> list[str]:
    """Return the sentences that stand under a verdict."""
    sentences = []
    for comparison in claim.comparisons:
        sentence = f"{comparison.description}: {_estimate(comparison)}."
        if not claim.beats:
            sentence += f" The claim needs this to be {_needs(comparison)}."
        if comparison.gain and comparison.interval.high < comparison.gain:
            article = "The" if comparison.is_published else "A"
            sentence += f" {article} {gain_of(comparison)} points is ruled out."
        sentences.append(sentence)
    seeds = _seeds_to_settle(claim)
    if seeds:
        sentences.append(f"A new study would need {seeds} seeds to settle this.")
    if any(comparison.values for comparison in claim.sampled):
        estimates = join_with_and([_estimate(comparison) for comparison in claim.sampled])
        verdict = verdict_text(claim, sampled=True)
        figures = "these figures are" if len(claim.sampled) > 1 else "this figure is"
        sentences.append(f"In sampled play, {figures} {estimates}, and the verdict is “{verdict}”.")
    sentences += [claim.remark, differences_from_control(study, claim)]
    return [sentence for sentence in sentences if sentence]


def verdict_clauses(study: Study, comparisons: Sequence[tuple[str, str, Comparison]]) -> list[str]:
    """Return clauses such as "A and B are worse than REINFORCE", which group the methods by their verdict.

    Each of `comparisons` is a method, the method that it is compared with, and their difference.
    """
    phrases = {  # the verb for one method, the verb for several, and what follows
        BETTER: ("is", "are", "better than"),
        WORSE: ("is", "are", "worse than"),
        NO_CLEAR_DIFFERENCE: ("shows", "show", "no clear difference from"),
    }
    groups = defaultdict(list)
    for method, against, difference in comparisons:
        groups[plain_verdict(difference), against].append(study.title(method))

    clauses = []
    for (verdict, against), titles in groups.items():
        singular, plural, relation = phrases[verdict]
        clauses.append(f"{with_verb(titles, singular, plural)} {relation} {study.title(against)}")
    return clauses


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
    """Return how many seeds a new study needs for 80% power to settle an undecided claim.

    The text is empty unless the verdict is "cannot tell". It is also empty for a rerun, which compares
    REINFORCE with itself, so that the true difference is known to be zero.
    """
    comparisons = claim.sampled if sampled else claim.comparisons
    if worst_verdict(comparisons) != Verdict.CANNOT_TELL or claim.kind == Kind.RERUN:
        return ""
    # A claim holds only if all its comparisons do, but a single comparison that fails settles it too.
    undecided = [comparison for comparison in comparisons if comparison.seeds_to_settle]
    failing = [each for each in undecided if not each.above < each.interval.estimate < each.below]
    if failing:
        seeds = min(comparison.seeds_to_settle or 0 for comparison in failing)
    else:
        seeds = max((comparison.seeds_to_settle or 0 for comparison in undecided), default=0)
    if not seeds:  # no comparison has an interval to plan with
        return ""
    text = f"about {seeds}" if seeds <= MOST_SEEDS else f"over {MOST_SEEDS:,}"
    return Numbers(text, seeds=seeds)  # a string that also carries the bare number, for claims.csv


# Tables


def claims_for_paper(study: Study, claims: Sequence[Claim]) -> Table:
    """Return the table of claims.tex: a row for each comparison, except those of REINFORCE with itself."""
    table = [["Claim", "Verdict", "Measured", "Estimate"]]
    for claim in measured_claims(claims):
        if claim.kind == Kind.RERUN:
            continue
        for number, comparison in enumerate(claim.comparisons):
            subject_and_verdict = [subject(study, claim), verdict_text(claim)] if number == 0 else ["", ""]
            description = comparison.description
            if claim.control and claim.control.differences:
                description += f". The two differ in {join_with_and(claim.control.unequal_keys)}"
            table.append([*subject_and_verdict, description, _estimate(comparison)])
    if study.seeds == 1:
        for row in table[1:]:
            row[1] = ""  # one seed gives no verdict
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
        "Verdict": _verdict_with_gain(claim.comparisons),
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
            "Sampled verdict": _verdict_with_gain(claim.sampled),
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
