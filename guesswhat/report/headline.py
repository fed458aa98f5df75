"""What the report opens with: the result in one sentence, and a line that says what each agent is.

A *claim* is a statement such as "Dynamic-TPG beats REINFORCE", with the confidence intervals that decide its
verdict (evaluation/claims.py). The sentence rests on the *primary* claims alone, which were named before any
run. An *agent* is a row of Table 1, the main table of results. QGen is the model that asks the questions, and
the Guesser picks an object. summary.py hands these texts to the templates.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from guesswhat.config.settings import SUPERVISED, DynamicSettings, MethodSettings, temperatures
from guesswhat.config.titles import title
from guesswhat.evaluation.claims import Claim, Kind
from guesswhat.evaluation.comparisons import Verdict
from guesswhat.evaluation.controls import Control
from guesswhat.evaluation.intervals import Interval
from guesswhat.report.marks import changes, join_with_and
from guesswhat.report.study import Study

# The clause for each verdict on the claim that the methods `names` beat the method `against`.
# `s` is "s" if there is only one name, so that the verb agrees with it.
_SUCCESS_CLAUSES = {
    Verdict.HOLDS: "{names} beat{s} {against} by {least:.1f} to {most:.1f} points",
    Verdict.RULED_OUT: "{names} gain{s} at most {most:.1f} points over {against}, if anything",
    Verdict.DOES_NOT_HOLD: "{names} lose{s} to {against}",
    Verdict.CANNOT_TELL: "we cannot tell whether {names} beat{s} {against}",
}
# The clause for each verdict on a claim about the number of questions.
_QUESTIONS_CLAUSES = {
    Verdict.HOLDS: "{statement}",
    Verdict.DOES_NOT_HOLD: "it is false that {statement}",
    Verdict.CANNOT_TELL: "we cannot tell whether {statement}",
}
# What the report says of a planner, the questioner of models/planner.py.
_PLANNER = (
    "no RL, and each question chosen by its expected information gain; a belief Guesser that is taught the "
    "planner's own model of the answers"
)


def sentence(study: Study, claims: Sequence[Claim]) -> str:
    """Return the verdicts on the primary claims in a sentence.

    If no primary claim has a confidence interval, as with one seed, the sentence only states the success.
    """
    primary = [claim for claim in claims if claim.kind == Kind.PRIMARY]
    with_interval = [claim for claim in primary if claim.comparisons[0].interval.bounded]
    clauses = _success_clauses(study, with_interval, sampled=False)
    for claim in with_interval:
        # `beats` names the method to beat in success. The other primary claims compare numbers of questions.
        if not claim.beats:
            clauses.append(_QUESTIONS_CLAUSES[claim.verdict].format(statement=claim.statement))
    if not clauses:
        return _success_before_and_after_rl(study)
    tuned = " with every method tuned" if study.is_all_tuned else ""
    return f"Over {study.seeds} replicates{tuned}, {'; '.join(clauses)}."


def in_sampled_play(study: Study, claims: Sequence[Claim]) -> str:
    """Return the same sentence for play that samples its words. It is empty if no claim has an interval."""
    primary = [claim for claim in claims if claim.kind == Kind.PRIMARY and claim.beats]
    with_interval = [claim for claim in primary if claim.sampled[0].interval.bounded]
    clauses = _success_clauses(study, with_interval, sampled=True)
    return f"In sampled play, {'; '.join(clauses)}." if clauses else ""


def _success_clauses(study: Study, claims: Sequence[Claim], sampled: bool) -> list[str]:
    """Return a clause for each group of methods that has the same verdict against the same method."""
    # For each verdict and method to beat: the interval of each method's lead, by the method's title.
    groups: dict[tuple[Verdict, str], dict[str, Interval]] = defaultdict(dict)
    for claim in claims:
        if claim.method and claim.beats:
            [comparison] = claim.sampled if sampled else claim.comparisons
            verdict = comparison.verdict
            # SMALLER is a significant lead that is smaller than claimed. It needs no clause of its own,
            # because the clause for HOLDS states the size of the lead.
            if verdict == Verdict.SMALLER:
                verdict = Verdict.HOLDS
            groups[verdict, study.title(claim.beats)][study.title(claim.method)] = comparison.interval

    clauses = []
    for (verdict, against), intervals in groups.items():
        lowest = min(interval.low for interval in intervals.values())
        highest = max(interval.high for interval in intervals.values())
        clause = _SUCCESS_CLAUSES[verdict].format(
            names=join_with_and(list(intervals)),
            s="s" if len(intervals) == 1 else "",
            against=against,
            least=math.floor(10 * lowest) / 10,  # rounded outward, so that the range holds every interval
            most=math.ceil(10 * highest) / 10,
        )
        clauses.append(clause)
    return clauses


def _success_before_and_after_rl(study: Study) -> str:
    """Return a sentence that ranks no method, for a study with one seed or with no primary claim."""

    def success(method: str) -> float:
        return fmean(run.success for run in study.runs[method])

    methods = [method for method in study.paper_methods if method in study.shown_runs]
    if not methods:  # none of the paper's methods is shown, so describe the study's first method
        methods = [next(iter(study.methods))]
    lowest = f"{min(success(method) for method in methods):.1f}%"
    highest = f"{max(success(method) for method in methods):.1f}%"
    after = lowest if lowest == highest else f"{lowest} to {highest}"
    who_wins = "the paper's methods win" if len(methods) > 1 else f"{study.title(methods[0])} wins"
    caveat = "; single runs do not rank methods" if study.seeds == 1 else ""
    return (
        f"After RL {who_wins} {after} of the test games, "
        f"against {success(SUPERVISED):.1f}% before it{caveat}."
    )


def method_lines(study: Study) -> dict[str, str]:
    """Return a line that says what each agent of Table 1 is, by the agent's title."""
    return {study.title(name): _agent_line(study, name) for name in study.shown_runs}


def _agent_line(study: Study, name: str) -> str:
    """Describe an agent by its role in the study, or else by how it learns."""
    if name == SUPERVISED:
        return "learned from the recorded games alone; RL starts from it"
    if name in study.questioners:
        return _questioner_line(study, name)
    if name in study.reruns:
        return f"{study.title('reinforce')} again from the same pretraining, with other random numbers"
    for control in study.controls:
        if control.name == name and name not in study.paper_methods:
            return _control_line(study, control)
    return _learning_line(study, name)


def _questioner_line(study: Study, name: str) -> str:
    """Describe an entry of `questioners` in params.yaml: a planner, or the user's own way of asking."""
    if not study.questioners[name].is_planner:
        return f"a questioner that needs no RL, with {changes(study, name)}; the supervised Guesser guesses"
    if name in study.given_detections:
        return f"{_PLANNER}; detections as candidates"
    return _PLANNER


def _control_line(study: Study, control: Control) -> str:
    """Describe a control: a method that is run to rule out another cause of some other method's gain."""
    if control.is_guesser_alone:
        return "a control: QGen is frozen, and only the Guesser learns"
    if control.is_reinforce_with_as_many_games:
        return f"a control: {study.title('reinforce')} with as many games as {study.title(control.method)}"
    return f"a control for {study.title(control.method)}: {_learning_line(study, control.name)}"


def _learning_line(study: Study, name: str) -> str:
    """Say how a method draws its words in training, and what it adds to the paper's update."""
    method = study.methods[name]
    if not temperatures(method):  # the temperatures are chosen by a plug-in, which is the user's own code
        return f"a plug-in, with {changes(study, name)}"
    algorithm = "policy gradient"
    if method.learner:
        algorithm = "PPO" if method.learner == "ppo" else f"the learner {method.learner}"
    phrases = [f"{algorithm}, with {_tempering(method, study.tempering)}", *_additions(method)]
    if method.start_from:
        source = study.title(method.start_from)
        phrases.append(f"a QGen that was first fine-tuned on the dialogues of {source}")
    return "; ".join(phrases)


def _tempering(method: MethodSettings, is_tempering_on: bool) -> str:
    """Say at which temperatures the method draws its words."""
    # There is one temperature for each play of a game. Dynamic-TPG, which varies it, lists its highest.
    taus = [f"{tau:g}" if is_tempering_on else "1" for tau in temperatures(method)]
    is_untempered = set(taus) == {"1"}
    if isinstance(method, DynamicSettings) and is_tempering_on:
        return f"a temperature for each word, from {method.tau_min:g} for rare to {taus[0]} for common words"
    if len(taus) > 1:
        how = "and no tempering" if is_untempered else f"at the temperatures {join_with_and(taus)}"
        return f"each game played {len(taus)} times, {how}"
    if is_untempered:
        return "words drawn from the policy itself"
    return f"words drawn at the temperature {taus[0]}"


def _additions(method: MethodSettings) -> list[str]:
    """Return a phrase for each setting by which the method departs from the paper's update."""
    phrases = []
    if method.guesser:
        phrases.append("a Guesser that keeps a belief and is taught the target")
    if method.entropy_bonus:
        phrases.append("a bonus for entropy")
    if method.kl:
        phrases.append("a penalty for leaving the pretrained QGen")
    if method.importance_weight:
        phrases.append("importance weights, which correct the gradient for the temperature")
    if method.tempered_gradient:
        phrases.append("the gradient of the tempered policy")
    if method.decoding and method.decoding.no_repeats:
        phrases.append("a rule against repeats")
    if method.decoding and method.decoding.stop_at:
        phrases.append(f"an end to the dialogue once the Guesser is {100 * method.decoding.stop_at:g}% sure")
    if method.freeze:
        phrases.append(f"a frozen {title(method.freeze)}")
    if method.guesser_steps > 1:
        phrases.append(f"{method.guesser_steps} updates of the Guesser a batch")
    if method.reseed:
        phrases.append("other random numbers")
    if method.loss:
        phrases.append(f"the loss {method.loss}")
    if method.reward:
        phrases.append(f"the reward {method.reward}")
    if method.question_cost:
        phrases.append(f"a cost of {method.question_cost:g} for each question")
    if method.information_gain:
        phrases.append(f"a weight of {method.information_gain:g} on information gain")
    if method.oracle_noise is not None:
        phrases.append(f"a noise of {method.oracle_noise:g} in training")
    if method.baseline != "running":
        phrases.append(f"the {method.baseline} baseline")
    return phrases
