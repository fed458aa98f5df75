"""The result with which the report opens: which method is best, by how much, and how sure that is.

A *claim* is a statement such as "Dynamic-TPG beats REINFORCE", with the confidence interval that decides its
verdict (evaluation/claims.py). Table 1 takes its differences from the same claims, so an interval has the
same value in both places. summary.py hands these sentences to the templates.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from guesswhat.config.settings import SUPERVISED
from guesswhat.evaluation.claims import Claim, Kind
from guesswhat.evaluation.comparisons import Comparison, Evidence, Verdict
from guesswhat.report import run_warnings, verdicts
from guesswhat.report.cells import bounds, cell
from guesswhat.report.sentences import join_with_and
from guesswhat.report.study import Study

# Other ways of testing the same agents, by the measure that holds the result. A lead may vanish in them.
_OTHER_TESTS = {
    "sampled_success": "when QGen draws its words at random (sampled play)",
    "no_repeats_success": "when no agent may repeat a question (no-repeat decoding)",
    "other_oracle_success": "with a second Oracle, which no agent has trained with",
}
# The sentence for each verdict on a claim about the number of questions.
_QUESTIONS_SENTENCES = {
    Verdict.HOLDS: "{statement}.",
    Verdict.DOES_NOT_HOLD: "It is not true that {statement}.",
    Verdict.CANNOT_TELL: "We cannot tell whether {statement}.",
}


class Result(NamedTuple):
    """The sentences with which the report opens."""

    main: str  # the one sentence that the pages print in bold
    details: str  # the rest of its paragraph
    further_points: list[str]  # what else a reader must know before trusting it


def result(study: Study, evidence: Evidence, claims: Sequence[Claim]) -> Result:
    """Return the result for the paper's methods, and then for any other method that matters."""
    tempered = _tempered_claims(study, claims)
    if study.seeds == 1:
        main, *details = _result_of_one_seed(study)
    elif tempered:
        main, *details = _result_of_tempering(study, tempered)
    else:
        main, details = _success_before_and_after_rl(study), []

    points = [run_warnings.hidden_falls(study)]
    if tempered:
        points += _where_a_lead_vanishes(study, evidence, tempered[0])

    better_row = _better_row_beyond_paper(study)
    better_claim = verdicts.against_reinforce(claims).get(better_row or "")
    if better_row:
        points.append(_better_row_sentence(study, better_row, better_claim))
    if better_claim:
        points += _where_a_lead_vanishes(study, evidence, better_claim)

    # The user may have declared further primary comparisons, which are the point of such a study.
    for claim in claims:
        is_told = claim in tempered or claim is better_claim
        if claim.kind == Kind.PRIMARY and claim.comparisons[0].interval.bounded and not is_told:
            points += _declared_claim_sentences(study, evidence, claim)
    return Result(main, " ".join(details), [point for point in points if point])


def main_pair(study: Study, claims: Sequence[Claim]) -> tuple[str, str] | None:
    """Return the two methods whose comparison the result opens with, or None if it compares no methods."""
    others = [claim for claim in claims if claim.beats and claim.comparisons[0].values]
    for claim in (*_tempered_claims(study, claims), *others):
        if claim.method and claim.beats:
            return claim.method, claim.beats
    return None


def in_sampled_play(study: Study, claims: Sequence[Claim]) -> str:
    """Return the primary comparisons' verdicts in sampled play. The text is empty if none has an interval."""
    primary = [claim for claim in claims if claim.kind == Kind.PRIMARY and claim.beats]
    with_interval = [claim for claim in primary if claim.sampled[0].interval.bounded]
    clauses = verdicts.verdict_clauses(
        study, [(claim.method or "", claim.beats or "", claim.sampled[0]) for claim in with_interval]
    )
    return f"In sampled play, {'; '.join(clauses)}." if clauses else ""


def _tempered_claims(study: Study, claims: Sequence[Claim]) -> list[Claim]:
    """Return the claims that the paper's tempered methods beat REINFORCE, the most successful first."""
    if not study.tempering or "reinforce" not in study.paper_methods:
        return []
    compared = verdicts.against_reinforce(claims)
    methods = [method for method in study.paper_methods if method in compared]
    methods.sort(key=lambda method: _success(study, method), reverse=True)
    return [compared[method] for method in methods]


def _result_of_tempering(study: Study, tempered: Sequence[Claim]) -> list[str]:
    """Name the most successful of the paper's methods, and compare each tempered method with REINFORCE."""
    best_claim, *other_claims = tempered
    method = best_claim.method or ""
    title = study.title(method)
    reinforce = study.title("reinforce")
    highest = f"has the highest success of {_papers_methods(study)}"
    on_average = f"On average over {study.seeds} seeds"
    lead = _lead(study, best_claim)
    is_clear = verdicts.plain_verdict(best_claim.comparisons[0]) != verdicts.NO_CLEAR_DIFFERENCE

    if _success(study, method) > _success(study, "reinforce"):
        certainty = "and is better" if is_clear else "but is not clearly better"
        sentences = [
            f"{title} {highest}, {certainty} than {reinforce}.",
            f"{on_average}, it wins {_percent(study, method)} of the test games, which is {lead}.",
        ]
    else:
        certainty = "worse" if is_clear else "not clearly worse"
        sentences = [
            f"{reinforce} {highest}.",
            f"{on_average}, it wins {_percent(study, 'reinforce')} of the test games.",
            f"The best of the paper's tempered methods, {title}, is {certainty}: it wins {lead}.",
        ]
    return sentences + [_verdict_with_lead(study, claim) for claim in other_claims]


def _result_of_one_seed(study: Study) -> list[str]:
    """Say how far RL has raised the success, and which method's only run is the best."""
    sentences = [_success_before_and_after_rl(study)]
    methods = _methods_to_describe(study)
    if len(methods) > 1:
        best = max(methods, key=lambda method: _success(study, method))
        sentences.append(f"{study.title(best)} has the highest success of these.")
    sentences.append("Each method was trained only once, so a difference between two methods may be chance.")
    return sentences


def _success_before_and_after_rl(study: Study) -> str:
    """Return a sentence that gives the range of the methods' success, and ranks none of them."""
    methods = sorted(_methods_to_describe(study), key=lambda method: _success(study, method))
    lowest = _percent(study, methods[0])
    highest = _percent(study, methods[-1])
    after = lowest if lowest == highest else f"{lowest} to {highest}"
    who_wins = f"{_papers_methods(study)} win" if len(methods) > 1 else f"{study.title(methods[0])} wins"
    return f"After RL, {who_wins} {after} of the test games, against {_percent(study, SUPERVISED)} before RL."


def _methods_to_describe(study: Study) -> list[str]:
    """Return those of the paper's methods that are shown, or the study's first method if there is none."""
    methods = [method for method in study.paper_methods if method in study.shown_runs]
    return methods or [next(iter(study.methods))]


def _papers_methods(study: Study) -> str:
    is_any_hidden = any(method not in study.shown_runs for method in study.paper_methods)
    return "the paper's methods that are shown" if is_any_hidden else "the paper's methods"


def _better_row_beyond_paper(study: Study) -> str | None:
    """Return the most successful row that is not from the paper, if it beats all the paper's methods."""
    described = _methods_to_describe(study)
    rows = [name for name in study.shown_runs if not study.is_row_of_paper(name) and name not in described]
    best = max(rows, key=lambda name: _success(study, name), default=None)
    if best and all(_success(study, best) > _success(study, method) for method in described):
        return best
    return None


def _better_row_sentence(study: Study, name: str, claim: Claim | None) -> str:
    """Give the success of a row that is not from the paper, with its `claim` against REINFORCE, if any."""
    sentence = (
        f"An agent that is not from the paper, named {study.title(name)}, has the highest success of all."
    )
    sentence += f" It wins {_percent(study, name)} of the test games"
    if not claim:
        return f"{sentence}."
    sentence += f", which is {_lead(study, claim)}."
    [comparison] = claim.comparisons
    if comparison.interval.bounded and verdicts.plain_verdict(comparison) == verdicts.NO_CLEAR_DIFFERENCE:
        sentence += " That is no clear difference."
    return sentence


def _declared_claim_sentences(study: Study, evidence: Evidence, claim: Claim) -> list[str]:
    """Give the result of a primary comparison from `report.comparisons`."""
    if not claim.beats:  # the claim is about the number of questions
        return [_QUESTIONS_SENTENCES[claim.verdict].format(statement=claim.statement)]
    return [_verdict_with_lead(study, claim), *_where_a_lead_vanishes(study, evidence, claim)]


def _verdict_with_lead(study: Study, claim: Claim) -> str:
    """Give a verdict with its figures. Without them, "no clear difference" would read as "about equal"."""
    [comparison] = claim.comparisons
    verdict = verdicts.plain_verdict(comparison)
    if verdict == verdicts.NO_CLEAR_DIFFERENCE:
        verdict = "not clearly better" if comparison.interval.estimate >= 0 else "not clearly worse"
    return f"{study.title(claim.method or '')} is {verdict}: it wins {_lead(study, claim)}."


def _where_a_lead_vanishes(study: Study, evidence: Evidence, claim: Claim) -> list[str]:
    """Return one point, or none, on the other tests in which a clear difference vanishes or is halved."""
    [comparison] = claim.comparisons
    verdict = verdicts.plain_verdict(comparison)
    if not claim.method or not claim.beats or verdict == verdicts.NO_CLEAR_DIFFERENCE:
        return []

    findings = []
    for measure, condition in _OTHER_TESTS.items():
        if measure == "sampled_success":
            [other] = claim.sampled  # this has the claim's own confidence level
        else:
            other = evidence.difference(measure, claim.method, claim.beats)
        change = _change(comparison, other)
        if change:
            findings.append(
                f"{change} {condition}: it is then {cell(other.interval.estimate)} points{_interval(other)}."
            )
    if not findings:
        return []
    pair = join_with_and([study.title(claim.method), study.title(claim.beats)])
    return [f"The difference between {pair} " + " It ".join(findings)]


def _change(difference: Comparison, in_other_test: Comparison) -> str:
    """Say what has become of a clear difference in another test. The text is empty if most of it is left."""
    if not in_other_test.interval.bounded:
        return ""
    verdict = verdicts.plain_verdict(in_other_test)
    if verdict == verdicts.NO_CLEAR_DIFFERENCE:
        return "is no longer clear"
    if verdict != verdicts.plain_verdict(difference):
        return "is reversed"
    if abs(in_other_test.interval.estimate) < abs(difference.interval.estimate) / 2:
        return "is less than half as large"
    return ""


def _lead(study: Study, claim: Claim) -> str:
    """Return a phrase such as "1.97 points more than REINFORCE (98.3% confidence interval: 0.03 to 3.92)"."""
    [comparison] = claim.comparisons
    estimate = comparison.interval.estimate
    against = study.title(claim.beats or "")
    if estimate >= 0:
        return f"{cell(estimate)} points more than {against}{_interval(comparison)}"
    return f"{cell(-estimate)} points less than {against}{_interval(comparison, ' of the difference')}"


def _interval(comparison: Comparison, of_what: str = "") -> str:
    """Return the confidence interval in parentheses, after a space. The text is empty if there is none."""
    _, low, high = comparison.interval
    if not comparison.interval.bounded:
        return ""
    return f" ({verdicts.level(comparison)}% confidence interval{of_what}: {bounds(low, high)})"


def _success(study: Study, method: str) -> float:
    return fmean(run.success for run in study.runs[method])


def _percent(study: Study, method: str) -> str:
    return f"{cell(_success(study, method))}%"
